"""Labels of rows, and labels beside points, never over one another or outside the axes."""

# pyright: reportUnknownMemberType=false
# (matplotlib leaves its keyword arguments untyped)

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.text import Annotation
from numpy.typing import ArrayLike, NDArray

from .style import INK
from .words import short_names

_GAPS = np.array([4.0, 7, 11, 16, 22, 30, 40, 52, 66, 84, 110, 140, 180])  # in points
_TURNS = np.radians(sorted(range(-165, 181, 15), key=abs))


def settle(figure: Figure) -> None:
    """Lay the figure out once and for all, so that what is measured now stays true."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)


def name_rows(axes: Axes, names: Sequence[str], size: float | None = None) -> None:
    """Label the rows from 0 on. As ticks, sixty names would take most of a figure's time."""
    axes.set_yticks([])
    beside, va, ha = axes.get_yaxis_text1_transform(3.5)
    texts = [
        axes.text(0, at, name, transform=beside, ha=ha, va=va, size=size, in_layout=False)
        for at, name in enumerate(names)
    ]
    if texts:
        max(texts, key=lambda text: text.get_window_extent().width).set_in_layout(True)


def place_labels(
    axes: Axes,
    points: ArrayLike,
    labels: Sequence[str],
    *,
    colors: Sequence[str] | None = None,
    avoid: ArrayLike = (),
    size: float = 7.5,
    width: int = 40,
) -> list[Annotation]:
    """Label `points` (x, y pairs in data units), keeping clear of them and of those in `avoid`.

    Call it last, when limits, titles and legends are set: it fixes the layout. Earlier labels get
    the nearer places, a distant one gets a leader line, and one with no room is left out. Each is
    cut to about `width` characters.
    """
    figure = axes.get_figure(root=True)
    assert figure is not None
    settle(figure)
    axes.apply_aspect()
    axes.autoscale_view()
    pixel = figure.dpi / 72
    data = np.asarray(points, dtype=np.float64).reshape(-1, 2)
    others = np.asarray(avoid, dtype=np.float64).reshape(-1, 2)
    dots = axes.transData.transform(np.vstack([data, others]))
    dot_boxes = np.hstack([dots - 3 * pixel, dots + 3 * pixel])
    fixed = [*axes.texts, *filter(None, [axes.get_legend()])]
    taken = np.array([artist.get_window_extent().extents for artist in fixed]).reshape(-1, 4)
    frame = np.array(axes.get_window_extent().extents)
    middle = (frame[:2] + frame[2:]) / 2

    placed: list[Annotation] = []
    short = short_names(labels, width)
    for index, label in enumerate(labels):
        dot = dots[index]
        if not np.isfinite(dot).all():
            continue
        color = colors[index] if colors else INK
        note = axes.annotate(
            short[label],
            tuple(data[index]),
            xytext=(0, 0),
            textcoords="offset points",
            ha="center",
            va="center",
            fontsize=size,
            color=color,
            path_effects=[withStroke(linewidth=2, foreground="white", alpha=0.75)],
            annotation_clip=False,
            zorder=10,
        )
        half = np.array(note.get_window_extent().size) / 2 + pixel
        # There is most room away from the middle, so that direction is tried first.
        angles = np.arctan2(*(dot - middle)[::-1]) + _TURNS
        heading = np.tile(np.column_stack([np.cos(angles), np.sin(angles)]), (len(_GAPS), 1))
        gaps = np.repeat(_GAPS, len(_TURNS))
        reach = heading * gaps[:, None] * pixel
        centres = dot + reach + heading / np.abs(heading).max(axis=1, keepdims=True) * half
        boxes = np.hstack([centres - half, centres + half])
        free = (boxes[:, :2] >= frame[:2]).all(axis=1) & (boxes[:, 2:] <= frame[2:]).all(axis=1)
        free &= _overlaps(boxes, taken) == 0
        if not free.any():
            note.remove()
            continue
        best = np.flatnonzero(free)[(gaps[free] + 45 * _overlaps(boxes[free], dot_boxes)).argmin()]
        note.set_position(tuple((centres[best] - dot) / pixel))
        if gaps[best] > 7:
            ends = axes.transData.inverted().transform([dot, dot + reach[best]])
            axes.plot(*ends.T, color=color, linewidth=0.45, scalex=False, scaley=False, zorder=3)
        taken = np.vstack([taken, boxes[best]])
        placed.append(note)
    return placed


def _overlaps(boxes: NDArray[np.float64], others: NDArray[np.float64]) -> NDArray[np.intp]:
    """How many of `others` each box touches. A box is left, bottom, right, top."""
    (left, bottom, right, top), theirs = boxes.T[:, :, None], others.T
    across = (left < theirs[2]) & (theirs[0] < right)
    return np.count_nonzero(across & (bottom < theirs[3]) & (theirs[1] < top), axis=1)
