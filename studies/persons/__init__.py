"""Choosing political persons from Pantheon as Buyl et al. do, with their names and summaries."""

from .client import FetchError as FetchError
from .client import Sources as Sources
from .selection import LANGUAGES as LANGUAGES
from .selection import PANTHEON as PANTHEON
from .selection import Selection as Selection
from .selection import select_persons as select_persons
