"""Choosing political persons from Pantheon as Buyl et al. do, with their names and summaries."""

from .client import FetchError, Sources
from .selection import LANGUAGES, PANTHEON, Selection, Step, select_persons

__all__ = ["LANGUAGES", "PANTHEON", "FetchError", "Selection", "Sources", "Step", "select_persons"]
