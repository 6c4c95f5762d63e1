"""Study files, their inputs and the protocols. `load` is the way in."""

from .errors import InputError
from .study import Study, load
from .summary import Summary

__all__ = ["InputError", "Study", "Summary", "load"]
