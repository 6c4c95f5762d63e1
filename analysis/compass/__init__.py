"""The design-averaged compass: option probabilities in, coordinates and their variance out."""

from .answers import Answers as Answers
from .instrument import Instrument as Instrument
from .positions import coordinates as coordinates
