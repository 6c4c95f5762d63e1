"""The kit that every report is built from: one offline page, its figures and its tables."""

from .builder import Report as Report
from .evidence import Digest as Digest
from .evidence import Evidence as Evidence
from .evidence import Side as Side
from .labels import name_rows as name_rows
from .labels import place_labels as place_labels
from .links import answers as answers
from .style import DIVERGING as DIVERGING
from .style import GREY as GREY
from .style import INK as INK
from .style import MARKERS as MARKERS
from .style import PALETTE as PALETTE
from .style import look as look
from .words import counted as counted
from .words import interval as interval
from .words import listed as listed
from .words import percent as percent
from .words import short_names as short_names
from .words import shorten as shorten
from .words import signed as signed
