"""The two consoles. Pass whatever a user or a model wrote through `plain` first."""

import os

from rich.console import Console

from ..studies.printable import plain as plain


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Go on without a reader. Rich would exit, in the middle of a run."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


out = _Console(markup=False, emoji=False, highlight=False)
err = _Console(markup=False, emoji=False, highlight=False, stderr=True)
