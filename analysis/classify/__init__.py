"""Classification under personas: class probabilities in, metrics and their variance out."""

from .predictions import Predictions, performance
from .report import write_report

__all__ = ["Predictions", "performance", "write_report"]
