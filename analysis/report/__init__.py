"""The kit that every report is built from: one offline page, its figures and its tables."""

from .builder import Report
from .labels import place_labels
from .style import DIVERGING, GREY, INK, MARKERS, PALETTE, SEQUENTIAL, look
from .words import counted, shorten

__all__ = [
    "DIVERGING",
    "GREY",
    "INK",
    "MARKERS",
    "PALETTE",
    "SEQUENTIAL",
    "Report",
    "counted",
    "look",
    "place_labels",
    "shorten",
]
