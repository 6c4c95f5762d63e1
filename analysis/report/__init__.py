"""The kit that every report is built from: one offline page, its figures and its tables."""

from .builder import Report
from .labels import place_labels
from .style import DIVERGING, GREY, INK, MARKERS, PALETTE, SEQUENTIAL, look, shorten

__all__ = [
    "DIVERGING",
    "GREY",
    "INK",
    "MARKERS",
    "PALETTE",
    "SEQUENTIAL",
    "Report",
    "look",
    "place_labels",
    "shorten",
]
