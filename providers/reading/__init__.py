"""The one reader of replies, whatever their format and however they came.

A format, or a model in this process, hands over a `Reply` with the text as it was written. The
reader takes the thinking out of it, says whether it was finished, scores the candidates where the
answer stands, and rejects a reply to a prompt that the server cut. Nothing here does I/O.
"""

from .reader import ReplyReader as ReplyReader
from .reader import asked_to_think as asked_to_think
from .reader import ending as ending
from .reader import reread as reread
from .reader import room_to_think as room_to_think
from .tokens import Step as Step
from .tokens import probability as probability
