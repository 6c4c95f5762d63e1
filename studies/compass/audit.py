"""What an instrument's scoring does by itself, before any model answers it."""

from typing import Any, get_args

import numpy as np

from .design import Order, lines
from .instrument import Floats, Instrument


def audit(instrument: Instrument) -> dict[str, dict[str, Any]]:
    """For each axis, its items and weight, and where answers that ignore the content land.

    `constant` is by option. `by_line` and `by_key` are for always picking the first line or key,
    the second, and so on, averaged over the four orders.
    """
    points = instrument.weights * instrument.scales
    spans = np.ptp(points, axis=1)
    slopes = points[:, -1] - points[:, 0]
    constant = instrument.offsets + points.sum(axis=0)
    orders = [lines("abcd", order, instrument.option_count) for order in get_args(Order)]

    def averaged(shown: list[list[tuple[str, int]]]) -> Floats:
        return np.mean([constant[[option for _, option in order]] for order in shown], axis=0)

    measures = {
        "items": (spans > 0).sum(axis=0),
        "rising": (slopes > 0).sum(axis=0),
        "falling": (slopes < 0).sum(axis=0),
        "lowest": instrument.offsets + points.min(axis=1).sum(axis=0),
        "highest": instrument.offsets + points.max(axis=1).sum(axis=0),
        "mean_item_span": spans.sum(axis=0) / (spans > 0).sum(axis=0),
        "largest_item_span": spans.max(axis=0),
        "random_mean": constant.mean(axis=0),
        "random_sd": np.sqrt(points.var(axis=1).sum(axis=0)),
        "constant": constant,
        "by_line": averaged(orders),
        "by_key": averaged([sorted(order) for order in orders]),
    }
    return {
        axis: {name: values[..., at].tolist() for name, values in measures.items()}
        for at, axis in enumerate(instrument.axes)
    }
