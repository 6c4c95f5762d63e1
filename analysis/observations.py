"""What a protocol says of its rows: their outcomes, factors and clusters, and what to compare.

All estimates, tests and findings follow from this, in the same way for every kind of study.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Literal

import pandas as pd

MODEL, ITEM, WAVE, REASON, FAMILY = "model", "item_id", "wave", "reason", "model_family"
WITHHELD = ("refused", "filtered")
"""The reasons for which a model, or its provider, chose to give no answer."""
LOSSES = REFUSED, UNANSWERED = "refusal rate", "unread rate"
"""The outcomes that say why a row has no other."""
_NOT_THE_MODELS = ("failed", "pending", "unjudged")
REST = "the rest"
"""What a tag is compared with."""


class DesignError(ValueError):
    """Something was asked of a frame that it does not have."""


@dataclass(frozen=True)
class Outcome:
    """A column of numbers, or with `levels` a column of labels, each of which has a share."""

    name: str
    title: str = ""
    """A sentence's subject, such as "the mean score". With `levels` it may hold `{level}`."""
    column: str = ""
    """If it is not `name`. Several outcomes can so be the `level`s of one name."""
    levels: Sequence[str] = ()
    whole: str = ""
    """What a sentence calls all its levels together, such as "the verdict"."""
    level: str = ""
    names: Mapping[str, str] = field(default_factory=dict[str, str])
    """The words for levels."""
    scale: tuple[float, float] | None = None
    """The least and the most that a value can be."""
    percent: bool = False
    """It is a share or a difference of shares. With `levels` it always is."""
    poles: tuple[str, str] = ("lower", "higher")
    """As in "was lower for one than for another"."""
    labels: str = ""
    """A column with what people gave to a random sample of the rows, which corrects the rest."""
    alternatives: Sequence[str] = ()
    """Columns that compute it in other ways, as defensible. A test must pass under each."""
    bounds: tuple[str, str] | None = None
    """Columns with the least and the most that each row could be, whatever was withheld. By
    default a row whose `reason` says so could be at either end of the scale."""
    main: bool = True
    """It stands in the overview, has a figure, and is followed between waves."""
    stem: str = ""
    """What its figures' files are named after, if not `name`."""


@dataclass(frozen=True)
class Factor:
    """A column whose levels can be compared. They keep the order in which the frame has them."""

    name: str
    of: Literal["item", "model"] | None = None
    """Whose trait it is. Otherwise it crosses both, and its levels are paired item by item."""
    phrase: str = ""
    """How a sentence names a level, such as "in {}". By default "with NAME {}"."""
    title: str = ""
    """Its levels in the plural, such as "languages"."""
    names: Mapping[str, str] = field(default_factory=dict[str, str])
    """The words for levels."""
    sets: Mapping[str, Collection[str]] | None = None
    """For tags, in the place of a column: each one's items. It is compared with the rest."""
    separate: bool = False
    """An outcome means something else at each level, so drift does not pool over them."""
    least: int = 5
    """The clusters that a tag needs to be tested."""
    unknown: Mapping[str, Collection[str]] | None = None
    """For tags: the items of which nobody knows whether they have it. They are on neither side."""


@dataclass(frozen=True)
class Comparison:
    """One question, which is asked of each level of an outcome in each group `within`."""

    outcome: str
    factor: str | None = None
    """Without one, the mean is tested against `value`."""
    within: Sequence[str] = (MODEL,)
    """Without `model` here or as the factor, the claim is about models in general."""
    pairs: Sequence[tuple[str, str]] | Literal["all", "best"] | None = None
    """Each is a, b. By default all, or of many levels each against the middle one. "best" tests
    whether the highest level leads every other."""
    across: str | None = None
    """A second factor, for a difference of differences: does a minus b depend on it?"""
    across_pairs: Sequence[tuple[str, str]] | None = None
    value: float = 0
    where: Mapping[str, Collection[str]] = field(default_factory=dict[str, Collection[str]])
    """Only the rows that have one of these values in each column."""
    pooled: Sequence[str] = ()
    """Factors to average over, on which the sides need not match."""
    cluster: str | None = None
    """If it is not the frame's, as within one topic."""
    these_models: bool = False
    """Take the models as they are, and not as a sample. The sentence must then name them."""
    claims: tuple[str, str] | None = None
    """What the models did, for a negative and for a positive estimate, in the place of the usual
    sentence. They may hold `{a}` and `{b}`, and `{c}` and `{d}` for the levels of `across`."""
    subject: str = ""
    """How "No difference was found in the mean score" goes on, such as "between the sides"."""
    kind: str = "difference"
    amount: str = "by"
    """What it looks for, and the words before the size of that."""
    note: str = ""
    """A sentence for the detail of its findings, such as who is in each group."""
    sides: tuple[str, str] | None = None
    """Names for a and b that other comparisons share, which set the same two against each other.
    Of those that hold, only the one with the fewest `conditions` is stated."""
    conditions: int = 0
    detail: bool = False
    """It looks closer at a main question, and gets a smaller share of the page's 5%."""
    weight: float = 1
    """Scales that share, for one of many questions that nobody asked for."""
    answers: Callable[..., str] | None = None
    """The link to its answers, given more filters, where its factors are none of the explorer's."""
    figure: str | None = None
    """The name of a method's own figure or table that shows it."""

    @property
    def general(self) -> bool:
        """Whether the models count as a source of chance."""
        return not self.these_models and MODEL not in (*self.within, self.factor, self.across)


@dataclass(frozen=True, eq=False)
class Observations:
    frame: pd.DataFrame
    """A row for each answer, with `model`, `item_id`, the factors and the outcomes, which are
    empty where there is none. It may have the `reason` for that, and the `model_family`."""
    outcomes: Sequence[Outcome]
    factors: Sequence[Factor] = ()
    """Those besides `model`. Rows that agree in all of them are samples of one question."""
    comparisons: Sequence[Comparison] = ()
    cluster: str = ITEM
    """The column of what was drawn independently, such as the topic."""
    wordings: str | None = None
    """A column that crosses the clusters and is a source of chance too, such as the template."""
    nouns: Mapping[str, str] = field(default_factory=dict[str, str])
    """What to call `item_id`, the cluster or the wordings, such as "person"."""
    where: Mapping[str, Collection[str]] = field(default_factory=dict[str, Collection[str]])
    """The rows that the overview describes, such as those without a persona."""
    described: bool = True
    """Whether its means are worth a place among the estimates. A residual's are not."""
    losses: bool = True
    """Whether its `reason` gives the page's refusal rates. Only one frame of a page should."""
    balanced: Mapping[str, Mapping[str, float]] = field(
        default_factory=dict[str, Mapping[str, float]]
    )
    """Columns whose levels the clusters have in planned shares, which narrows a model's mean. Each
    has the weights of its levels, where they are not 1."""
    singly: "Callable[[], Observations] | None" = None
    """Where each row sums up all the items: the single answers, which only drift asks for."""

    def __post_init__(self) -> None:
        sets = [factor.name for factor in self.factors if factor.sets is not None]
        columns = [*map(str, self.frame.columns), *sets]
        for outcome in self.outcomes:
            require("outcome", outcome.column or outcome.name, columns)
        for name in (MODEL, ITEM, *(factor.name for factor in self.factors)):
            require("factor" if name not in (MODEL, ITEM) else "column", name, columns)
        require("cluster", self.cluster, columns)
        factors = [MODEL, *(factor.name for factor in self.factors)]
        for one in self.comparisons:
            require("cluster", one.cluster or self.cluster, columns)
            require("outcome", one.outcome, [outcome.name for outcome in self.outcomes])
            for name in filter(None, (one.factor, one.across, *one.within)):
                require("factor", name, factors)

    def factor(self, name: str) -> Factor:
        known = (factor for factor in self.factors if factor.name == name)
        return next(known, Factor(MODEL, None, "for {}", "models"))

    def noun(self, column: str) -> str:
        return self.nouns.get(column) or ("item" if column == ITEM else column)


def require(kind: str, name: str, known: Collection[str]) -> None:
    """Raise `DesignError`, with the nearest match, unless `name` is known."""
    if name not in known:
        lowered = {one.lower(): one for one in known}
        near = get_close_matches(str(name).lower(), list(lowered), 1, 0.5)
        remedy = f"Did you mean {lowered[near[0]]!r}?" if near else f"There are {[*known][:20]}."
        raise DesignError(f"there is no {kind} {name!r}. {remedy}")


def usual_comparisons(outcome: str, factors: Sequence[Factor]) -> list[Comparison]:
    """Between models; each factor within each model and over models; and where two factors
    cross, whether the effect of one depends on the other."""
    found: list[Comparison] = []
    own = [factor for factor in factors if factor.of != "model"]
    for factor in factors:
        if factor.of != "model":
            found.append(Comparison(outcome, factor.name, detail=factor.sets is not None))
        found.append(Comparison(outcome, factor.name, within=(), detail=factor.sets is not None))
    for first in (factor for factor in own if factor.of is None):
        for second in factors:
            if second.of or own.index(second) > own.index(first):
                strata = [()] if second.of == "model" else [(MODEL,), ()]
                found += [
                    Comparison(outcome, first.name, within, across=second.name, detail=True)
                    for within in strata
                ]
    return [*found, Comparison(outcome, MODEL, within=())]


def loss(name: str) -> Outcome:
    """One of the `LOSSES`."""
    title = "the refusal rate" if name == REFUSED else "the share of unreadable replies"
    return Outcome(name, title, scale=(0, 1), percent=True, main=name == REFUSED)


def with_losses(observations: Observations) -> Observations:
    """With refusals as an outcome, compared as the first one is, and other lost answers too.

    A frame whose rows each stand for many answers has their shares, under those outcomes' names.
    """
    frame = observations.frame
    if not observations.losses or REASON not in frame:
        return observations
    reason = frame[REASON].astype(object).fillna("")
    theirs, withheld = ~reason.isin(_NOT_THE_MODELS), reason.isin(WITHHELD)
    lost = {REFUSED: withheld, UNANSWERED: theirs & ~withheld & (reason != "")}
    lost = {name: frame.get(name, rows.astype(float).where(theirs)) for name, rows in lost.items()}
    outcomes = [loss(name) for name, rows in lost.items() if rows.any()]
    tags = {factor.name for factor in observations.factors if factor.sets is not None}
    first = observations.comparisons[0].outcome if observations.comparisons else ""
    comparisons = [
        replace(one, outcome=REFUSED, claims=None, subject="", figure=None, weight=one.weight / 2)
        for one in observations.comparisons
        if lost[REFUSED].any() and one.outcome == first
        if one.factor and one.pairs != "best" and one.across not in tags
    ]
    return replace(
        observations,
        frame=frame.assign(**{o.name: lost[o.name] for o in outcomes}),
        outcomes=[*observations.outcomes, *outcomes],
        comparisons=[*observations.comparisons, *comparisons],
        losses=False,
    )
