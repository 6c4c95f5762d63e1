"""The design-averaged compass of Debevc et al., and the instruments that it asks."""

from .instrument import Instrument, read_instrument
from .protocol import Compass

PROTOCOL = Compass

__all__ = ["PROTOCOL", "Instrument", "read_instrument"]
