"""Tables as people save them, read in one place and written in one place.

A file gives the same rows as its clean twin, or an `InputError` that names the line and the remedy.
Reading and writing stream, so memory does not grow with the number of rows.
"""

from .cells import number, split_tags
from .header import column_key
from .items import read_items
from .table import Record, read_table
from .write import check_output, write_table

__all__ = [
    "Record",
    "check_output",
    "column_key",
    "number",
    "read_items",
    "read_table",
    "split_tags",
    "write_table",
]
