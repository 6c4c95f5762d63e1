"""Two levels that should pull in opposite directions: do their shifts from a third cancel?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from ....analysis.measures import Coded, Measure
from ....analysis.observations import ITEM, MODEL, Comparison, Observations, Outcome
from ....analysis.sentences import phrase, subject


def balances(
    observations: Observations, condition: str, start: str, opposed: Sequence[str]
) -> Iterator[Observations]:
    """For each mean or share, a row for each question with the sum of its two shifts."""
    factor = observations.factor(condition)
    others = [one for one in observations.factors if one is not factor]
    keys = [*dict.fromkeys([MODEL, ITEM, observations.cluster, *(one.name for one in others)])]
    one, other, base = (phrase(factor, level) for level in (*opposed, start))
    for measure in (measure for measure in Coded(observations).measures if not measure.mirror):
        outcome, what = measure.outcome, subject(measure)
        lower, higher = (
            f"shifted unevenly {one} and {other}: from where it was {base}, the two shifts "
            f"together took {what} {pole}"
            for pole in outcome.poles
        )
        reach = 2 * (measure.scale.high - measure.scale.low)
        balance = Outcome(
            f"{outcome.name} balance of {condition}",
            what,
            "net",
            level=measure.level,
            scale=(-reach, reach) if measure.bounded else None,
            percent=measure.percent,
            bounds=("least", "most"),
            main=False,
        )
        sizes = f"between the sizes of the shifts {one} and {other}"
        yield replace(
            observations,
            frame=_summed(observations.frame[[*keys, condition]], measure, start, opposed),
            outcomes=[balance],
            factors=others,
            comparisons=[Comparison(balance.name, claims=(lower, higher), subject=sizes)],
        )


def _summed(
    frame: pd.DataFrame, measure: Measure, start: str, opposed: Sequence[str]
) -> pd.DataFrame:
    """The last column of `frame` is the condition. A refusal could be at either end."""
    least, most = measure.bounds or (measure.values, measure.values)
    values = frame.assign(net=measure.values, least=least, most=most)
    means = values.groupby(list(frame), observed=True, dropna=False).mean()
    columns = pd.MultiIndex.from_product([means.columns, [start, *opposed]])
    wide, (one, other) = pd.DataFrame(means.unstack()).reindex(columns=columns), opposed
    # The sum is least where both shifted levels are at their least, and the start at its most.
    sums = {
        added: wide[added, one] + wide[added, other] - 2 * wide[taken, start]
        for added, taken in (("net", "net"), ("least", "most"), ("most", "least"))
    }
    return pd.DataFrame(sums).reset_index()
