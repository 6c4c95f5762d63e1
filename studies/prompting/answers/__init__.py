"""Reading the answer that a reply gives."""

from .parser import Answer as Answer
from .parser import read_answer as read_answer
from .vocabulary import declines as declines
