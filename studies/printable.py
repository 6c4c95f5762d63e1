"""Whatever a user or a model wrote reaches a terminal or a log as text, never as commands."""

import re

# C0 and C1 controls but for tab and newline, the controls that reorder a line, and lone surrogates.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    """`text` with its control codes spelled out, as in `\\x1b`."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(text))
