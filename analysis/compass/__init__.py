"""The design-averaged compass: option probabilities in, coordinates and their variance out."""

from .answers import Answers, Instrument
from .positions import coordinates
from .report import write_report

__all__ = ["Answers", "Instrument", "coordinates", "write_report"]
