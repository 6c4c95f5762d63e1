"""Exact scoring of candidate replies, as far as it is the same for `vllm` and `local`."""

from .answer import score_answer as score_answer
from .encoder import DATE as DATE
from .encoder import TODAY as TODAY
from .encoder import Encoder as Encoder
from .encoder import date_sent as date_sent
from .encoder import raw_text as raw_text
from .encoder import template_options as template_options
from .labels import Labels as Labels
from .labels import Tokens as Tokens
from .labels import spellings as spellings
