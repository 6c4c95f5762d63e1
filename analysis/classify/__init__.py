"""Classification under personas: class probabilities in, metrics and their variance out."""

from .predictions import Predictions as Predictions
from .tables import performance as performance
