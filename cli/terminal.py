"""The two consoles. Pass whatever a user or a model wrote through `printable.plain` first."""

import io
import json
import os
from collections.abc import Callable

import orjson
from rich.console import Console


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Go on without a reader. Rich would exit, in the middle of a run."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


out = _Console(markup=False, emoji=False, highlight=False)
err = _Console(markup=False, emoji=False, highlight=False, stderr=True)


def as_text(show: Callable[[Console], None]) -> str:
    """What `show` prints, without colours."""
    text = io.StringIO()
    show(Console(file=text, width=120, markup=False, emoji=False, color_system=None))
    return text.getvalue()


def print_json(value: object) -> None:
    """JSON in ASCII, which every encoding carries and in which no control code is left."""
    # orjson knows dataclasses and NumPy's numbers, and writes NaN as null.
    print(
        json.dumps(orjson.loads(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)), indent=2)
    )
