"""Printing. Whatever a user or a model wrote reaches the terminal as text, never as commands."""

import os
import re

from rich.console import Console


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Go on without a reader. Rich would exit, in the middle of a run."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


out = _Console(markup=False, emoji=False, highlight=False)
err = _Console(markup=False, emoji=False, highlight=False, stderr=True)

# C0 and C1 controls but for tab and newline, and the controls that reorder a line.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: object) -> str:
    """`text` with its control codes spelled out, as in `\\x1b`."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(text))
