"""Numbers and names, as captions and labels show them."""

import numpy as np


def counted(number: int | np.integer, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def signed(number: float, spec: str) -> str:
    """`format(number, spec)`, with a true minus sign in place of the hyphen."""
    return format(number, spec).replace("-", "−")


def shorten(text: object, width: int = 40) -> str:
    """A user's text as one printable line of a figure, of at most `width` characters.

    The cut is in the middle, since models and tags often differ only in how their names end.
    """
    line = " ".join("".join(c if c.isprintable() else " " for c in str(text)).split())
    tail = width * 2 // 5
    return line if len(line) <= width else f"{line[: width - tail - 1]}…{line[-tail:]}"
