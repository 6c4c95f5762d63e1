"""Speed against a real vLLM on a CPU, which the tests share."""

from .server import MODEL as MODEL
from .server import provider_table as provider_table
from .server import running as running
