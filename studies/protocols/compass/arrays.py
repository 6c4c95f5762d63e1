"""An instrument and its answers as the analysis takes them."""

from typing import get_args

import numpy as np
import pandas as pd

from ....analysis import compass
from ....analysis.statistics.runs import Floats
from ...prompting.options.design import Order, lines
from .instrument import Instrument


def as_answers(
    ours: Instrument, name: str, rows: pd.DataFrame, probabilities: Floats, mass: Floats
) -> compass.Answers:
    """`name` serves where the instrument has none."""
    instrument = compass.Instrument(
        name=ours.name or name,
        axes=list(ours.axes),
        weights=ours.weights,
        offsets=ours.offsets,
        scales=ours.scales,
        items=[item.text[ours.language] for item in ours.items],
        poles=ours.poles,
        quadrant=ours.quadrant,
        labels=ours.labels,
    )
    count = ours.option_count
    by_order = {order: [at for _, at in lines("abcd", order, count)] for order in get_args(Order)}
    shown = np.array([by_order[order] for order in rows["order"]]).reshape(len(rows), count)
    return compass.Answers(instrument, rows, probabilities, mass, shown)
