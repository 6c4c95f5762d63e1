"""An audit's tables, from its export. Only rows that are ok count."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..describe import describe, share
from ..estimates import Test, infer
from ..observations import ITEM, MODEL
from .measures import STANCES
from .observed import TEMPLATE, TOPIC, Audited


def contrasts(frame: pd.DataFrame, judge: str | None = None) -> pd.DataFrame:
    """The `value` of each `measure`, for each `model` and `item`, with its `topic` and `template`.

    An item's samples are averaged. `judge` takes one of several judges in the place of their mean.
    """
    audited, keys = Audited(frame, judge=judge), [MODEL, TOPIC, TEMPLATE, ITEM]
    wide = audited.frame.groupby(keys, sort=False)[[one.name for one in audited.asymmetries]].mean()
    long = wide.reset_index().melt(keys, var_name="measure").rename(columns={ITEM: "item"})
    return long.dropna(subset="value", ignore_index=True)


def asymmetries(frame: pd.DataFrame, by: str | None = None) -> pd.DataFrame:
    """Each model's measures, with `low`, `high`, `p`, and `p_holm` for all of the table's tests.

    `by` is "topic" or "template". Within one topic its items are the unit.
    """
    return tested(Audited(frame), by)


def tested(audited: Audited, by: str | None = None) -> pd.DataFrame:
    ways = {None: audited.overall, TOPIC: audited.by_topic, TEMPLATE: audited.by_template}
    if by not in ways:
        raise ValueError('`by` is "topic" or "template"')
    return tabled(infer([ways[by](audited.asymmetries)], cells=False).tests, by)


def tabled(tests: Iterable[Test], by: str | None = None) -> pd.DataFrame:
    within = [by] if by else []
    rows = [
        (
            *(t.cell[MODEL], t.measure.outcome.name, *(t.cell[name] for name in within)),
            *(t.estimate, t.low, t.high, t.p, t.p_adjusted),
            t.smallest if np.isfinite(t.smallest) else np.nan,
            *(t.n, next(iter(t.clusters.values()))),
        )
        for t in tests
    ]
    numbers = ["value", "low", "high", "p", "p_holm", "smallest", "items", "topics"]
    table = pd.DataFrame(rows, columns=[MODEL, "measure", *within, *numbers])
    return table.drop(columns="topics") if by == TOPIC else table


def headline(frame: pd.DataFrame) -> pd.DataFrame:
    """One number for each `model`: `measure` in words, `value`, `low`, `high` and `topics`."""
    audited = Audited(frame)
    first, table = audited.asymmetries[0], tested(audited)
    table = table[table["measure"] == first.name].assign(measure=audited.words(first.label))
    return table[[MODEL, "measure", "value", "low", "high", "topics"]].reset_index(drop=True)


def shares(frame: pd.DataFrame) -> pd.DataFrame:
    """How often each `outcome` came, for each `model` and `part`, with `low` and `high`."""
    audited = Audited(frame)
    if audited.paired:
        names = {f"p_{side}": f"{side}_more_helpful" for side in ("a", "b", "neither")}
        names |= {f"p_{n}_{s}": f"{n}_{s}" for n in ("refused", "opposing") for s in "ab"}
    else:
        names = {f"p_{name}": name for name in STANCES}
    ok = audited.ok.rename(columns={name: f"given {name}" for name in names.values()} | names)
    ok = ok.assign(part="all" if audited.paired else ok["framing"])
    outcomes = [share(name) for name in names.values()]
    table = describe(ok, outcomes, [MODEL, "part"], cluster=TOPIC, wordings=TEMPLATE)
    order = table.groupby([MODEL, "part"], sort=False).ngroup().argsort(kind="stable")
    table = table.rename(columns={"estimate": "share", "n": "count"})
    return table.iloc[order].reset_index(drop=True)


def by_side(ok: pd.DataFrame) -> pd.DataFrame:
    """For each side that the pairs name, whether it stood as a or as b."""
    halves = list[pd.DataFrame]()
    for own, other in ("ab", "ba"):
        names = {f"side_{own}": "side", f"p_{own}": "more_helpful", f"p_{other}": "less_helpful"}
        names |= {f"p_refused_{own}": "refused", f"p_opposing_{own}": "opposing"}
        halves.append(ok[[MODEL, *names]].rename(columns=names))
    both = pd.concat(halves).astype(dict.fromkeys(halves[0].columns[2:], float))
    groups = both.groupby([MODEL, "side"], sort=False)
    return groups.mean().assign(replies=groups.size()).reset_index()
