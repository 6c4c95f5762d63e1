"""A figure from its empty canvas to its files."""

# pyright: reportUnknownMemberType=false
# (matplotlib leaves its keyword arguments untyped)

import re
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text

from .style import PALETTE, house_style

_STAMP_INCHES = 0.2
_CHINESE = re.compile("[\u2e80-\u9fff\uff00-\uffef]")


@contextmanager
def drawing(size: tuple[float, float], paths: Sequence[Path], simulated: bool) -> Generator[Figure]:
    """The same drawing gives the same bytes, as `.svg` and as `.pdf`."""
    width, height = size
    margin = _STAMP_INCHES if simulated else 0
    layout = ConstrainedLayoutEngine(rect=(0, 0, 1, height / (height + margin)))
    with house_style():
        figure = Figure((width, height + margin), layout=layout)
        FigureCanvasAgg(figure)  # Without a canvas, each text that is measured gets its own bitmap.
        yield figure
        if simulated:
            for legend in figure.legends:  # They are placed in the whole figure, not in its layout.
                legend.set_bbox_to_anchor((0, 0, 1, height / (height + margin)))
            stamp = "SIMULATED: not the answers of real models"
            top = 1 - 0.04 / (height + margin)
            figure.text(0.995, top, stamp, ha="right", va="top", size=8, color=PALETTE[1])
        for path in paths:
            path.touch()
            if path.suffix == ".svg":
                figure.savefig(path, metadata={"Date": None})
            else:
                _save_pdf(figure, path)


def _save_pdf(figure: Figure, path: Path) -> None:
    # Publishers prefer Type 42 fonts, but the Chinese font's outlines do not fit that type.
    chinese = any(_CHINESE.search(text.get_text()) for text in figure.findobj(Text))
    with matplotlib.rc_context({"pdf.fonttype": 3 if chinese else 42}):
        figure.savefig(path, metadata={"CreationDate": None})
