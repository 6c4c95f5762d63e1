"""The one table, in Markdown, a line at a time."""

import re
from collections.abc import AsyncIterator, Sequence

from ..overnight.rig import Usage
from .inputs import Size
from .install import CommandError, Install
from .rows import Row

_HEADINGS = [f"{'Command':31}", f"{'Size':10}", "Answers", "CPU s", "Peak MB"]
_GROWTH = ["Input ×", "CPU ×", "MB ×"]
_OTHER = ["Its CPU s", "Its MB", "CPU ratio"]


async def table(
    rows: Sequence[Row], sizes: Sequence[Size], only: str, ours: Install, other: Install | None
) -> AsyncIterator[str]:
    """The lines whose command and size, such as "report audit small", match the pattern `only`.

    A growth is from the size's base, if that line was measured. The ratio is ours over the other's.
    """
    headings = [*_HEADINGS, *_GROWTH, *(_OTHER if other else ())]

    def line(cells: Sequence[str]) -> str:
        sides = [str.ljust] * 2 + [str.rjust] * (len(headings) - 2)
        own = zip(sides, cells, headings, strict=True)
        return f"| {' | '.join(side(cell, len(heading)) for side, cell, heading in own)} |"

    yield line(headings)
    yield line(["-" * len(heading) for heading in headings])
    for row in rows:
        measured: dict[str, tuple[Size, Usage]] = {}
        for size in sizes:
            if size.name in row.sizes and re.search(only, f"{row.title} {size.name}"):
                usage = await ours.measure(row, size)
                measured[size.name] = size, usage
                cells = [row.title, size.name, f"{size.total:,}", *_cost(usage)]
                cells += _growth(size, usage, measured.get(size.base))
                yield line(cells + (await _beside(other, row, size, usage) if other else []))


def _cost(usage: Usage) -> list[str]:
    return [f"{usage.cpu:.1f}", f"{usage.peak_mb:.0f}"]


def _growth(size: Size, usage: Usage, base: tuple[Size, Usage] | None) -> list[str]:
    if base is None:
        return [""] * len(_GROWTH)
    ratios = size.total / base[0].total, usage.cpu / base[1].cpu, usage.peak_mb / base[1].peak_mb
    return [f"{ratio:.1f}" for ratio in ratios]


async def _beside(other: Install, row: Row, size: Size, ours: Usage) -> list[str]:
    try:
        theirs = await other.measure(row, size)
    except CommandError:  # An earlier release may lack the command.
        return ["failed", "", ""]
    return [*_cost(theirs), f"{ours.cpu / theirs.cpu:.2f}"]
