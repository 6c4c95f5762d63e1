"""Tables as people save them, read in one place and written in one place.

A file gives the same rows as its clean twin, or an `InputError` that names the line and the remedy.
Reading and writing stream, so memory does not grow with the number of rows.
"""

from .cells import number as number
from .cells import split_tags as split_tags
from .header import column_key as column_key
from .items import read_items as read_items
from .table import Record as Record
from .table import read_table as read_table
from .write import check_output as check_output
from .write import write_table as write_table
from .write import write_text as write_text
