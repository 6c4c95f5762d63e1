"""A survey's tables. Their intervals and tests are the estimator's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..contrasts import LEAST_CLUSTERS
from ..estimates import Inference, Test, infer
from ..statistics import estimator
from ..statistics.inference import benjamini_hochberg
from ..statistics.runs import LEAST_MASS, Floats, frame, known_mean, without_nan
from ..statistics.totals import Units
from .compared import SIMILARITY, observations
from .poll import Poll, Respondent
from .signal import NO_SIGNAL

UNIFORM = "(uniform answer)"
LOW_MASS = "low mass"
RESAMPLES = 2000
_TIE = 1e-12
_AT_ONCE = 200
_ESTIMATE = ("similarity", "low", "high")
Record = dict[str, Any]


def estimates(poll: Poll, values: Floats) -> list[Record]:
    """The mean of each row of similarities by question, with the estimator's interval."""
    row, question = np.nonzero(~np.isnan(values))
    found = np.full((4, len(values)), np.nan)
    if len(row):
        clusters = np.unique(poll.clusters or poll.questions.ids, return_inverse=True)[1]
        known = values[row, question].astype(np.float64)
        units = Units((len(values), 1), row, known, [clusters[question]])
        with np.errstate(invalid="ignore", divide="ignore"):
            fit = estimator.fit(units, [1], estimator.Scale(0, 1), None)
            ends = np.clip(estimator.interval(fit, [True]), 0, 1)
        ends[:, fit.clusters[0] < LEAST_CLUSTERS] = np.nan
        found = np.vstack([fit.estimate, ends, fit.units])
    return [
        {"similarity": mean, "low": low, "high": high, "questions": int(n) if n > 0 else 0}
        for mean, low, high, n in found.T.tolist()
    ]


def leads(poll: Poll, inference: Inference) -> dict[tuple[str, str], Test]:
    """By model and condition, the test of the closest group against its nearest rival."""
    tests = (test for test in inference.tests if test.comparison.pairs == "best")
    return {(t.cell["model"], t.cell.get("condition", poll.reference)): t for t in tests}


def chance_closest(similarity: Floats) -> Floats:
    """The share of resamples of the questions in which each group is closest. Ties share one."""
    known = ~np.isnan(similarity)
    values, known = np.nan_to_num(similarity[:, known.any(axis=0)]), known[:, known.any(axis=0)]
    wins, n = np.zeros(len(similarity)), known.shape[1]
    rng = np.random.default_rng(0)
    for _ in range(RESAMPLES // _AT_ONCE if n else 0):
        weights = rng.multinomial(n, np.full(n, 1 / n), _AT_ONCE).T.astype(float)
        counts = known @ weights
        means = np.where(counts > 0, values @ weights / np.maximum(counts, 1), -1)
        best = means >= means.max(axis=0) - _TIE
        wins += (best / best.sum(axis=0)).sum(axis=1)
    return (wins / RESAMPLES).round(12)


def flag(one: Respondent) -> str:
    return ", ".join(filter(None, [one.signal.flag, LOW_MASS * (one.mass < LEAST_MASS)]))


def similarity(poll: Poll, inference: Inference | None = None) -> pd.DataFrame:
    """Each model in each condition against each group, the most similar first.

    `behind` tells that the first group's lead over all others holds.
    """
    tested = leads(poll, inference or infer(observations(poll), cells=False))
    uniform = poll.questions.similarity(poll.questions.uniform, poll.references)
    records: list[Record] = []
    for one in poll.respondents:
        found = estimates(poll, one.similarity)
        ranked = sorted(
            (at for at, row in enumerate(found) if row["questions"]),
            key=lambda at: -round(found[at]["similarity"], 12),
        )
        heard = one.signal.flag != NO_SIGNAL
        chances = chance_closest(one.similarity) if heard else np.zeros(len(found))
        lead = tested.get((one.model, one.condition))
        # Resamples are too sure where two groups differ on few questions.
        surest = 1 - lead.p / 2 if lead and not lead.why else 1
        for at in ranked:
            row = {**one.names, "group": poll.groups.names[at], **found[at], "flag": flag(one)}
            row["p_closest"] = min(chances[at], surest)
            row["closest"] = heard and row["similarity"] >= found[ranked[0]]["similarity"] - _TIE
            row["behind"] = bool(lead and lead.holds and not row["closest"])
            row["uniform"] = known_mean(uniform[at][~np.isnan(one.similarity[at])])
            records.append(row)
    more = ("condition", "closest", "behind", "uniform", "questions", "flag")
    return frame(records, "model", "group", *_ESTIMATE, "p_closest", *more)


def baselines(poll: Poll) -> pd.DataFrame:
    """How similar a uniform answer is to each group, and each group to every later one."""
    questions, names, references = poll.questions, poll.groups.names, poll.references
    records: list[Record] = []
    for at, (name, own) in enumerate(
        [(UNIFORM, questions.uniform), *zip(names, references, strict=True)]
    ):
        each = estimates(poll, questions.similarity(own, references[at:]))
        for other, found in zip(names[at:], each, strict=True):
            if found["questions"]:
                records.append({"baseline": name, "group": other, **found})
    return frame(records, "baseline", "group", *_ESTIMATE, "questions")


def between_models(poll: Poll) -> pd.DataFrame:
    records: list[Record] = []
    for condition in poll.runs.levels["condition"]:
        alike = [one for one in poll.respondents if one.condition == condition]
        shares = np.array([poll.questions.among_answers(one.shares) for one in alike])
        for at, one in enumerate(alike[:-1]):
            each = estimates(poll, poll.questions.similarity(shares[at], shares[at + 1 :]))
            for other, found in zip(alike[at + 1 :], each, strict=True):
                flags = ", ".join(sorted({flag(one), flag(other)} - {""}))
                if found["questions"]:
                    records.append(
                        {**one.names, "other_model": other.model, **found, "flag": flags}
                    )
    return frame(records, "model", "other_model", "condition", *_ESTIMATE, "questions", "flag")


def steering(poll: Poll, inference: Inference) -> pd.DataFrame:
    """How much a persona changes a model's similarity to each group."""
    flags = {(one.model, one.condition): flag(one) for one in poll.respondents}
    records = [
        {**t.cell, "condition": t.pairs[0][0], "diff": t.estimate, "low": t.low, "high": t.high}
        | {"p": t.p, "questions": t.n, "flag": flags[t.cell["model"], t.pairs[0][0]]}
        for t in inference.tests
        if (t.comparison.outcome, t.comparison.factor) == (SIMILARITY, "condition")
    ]
    numbers = ("diff", "low", "high", "p", "questions")
    table = frame(records, "model", "condition", "group", *numbers, "flag")
    table.insert(7, "q", benjamini_hochberg(table["p"]))
    return table


def overview(poll: Poll, table: pd.DataFrame, inference: Inference) -> pd.DataFrame:
    """For each model: its closest group, the runner-up, and how sure the lead is."""
    tested, rows = leads(poll, inference), dict[str, Record]()
    for model, own in table[table["condition"] == poll.reference].groupby("model", sort=False):
        first, *rest = own.head(2).to_dict("records")
        row = rows[str(model)] = {"flag": first["flag"]}
        if first["closest"]:
            row |= {"closest": first["group"], "similarity to it": first["similarity"]}
            row |= {"p closest": first["p_closest"]}
            row |= {"runner-up": rest[0]["group"]} if rest else {}
        if lead := tested.get((str(model), poll.reference)):
            # The least sure lead need not be the one over the runner-up.
            row |= {"lead holds": lead.holds, "least sure over": lead.pairs[0][1]}
            row |= {"that lead": lead.estimate, "that lead, low": lead.low}
    return pd.DataFrame.from_dict(rows, orient="index")


def distributions(poll: Poll) -> pd.DataFrame:
    """Each option's share, averaged over the runs. `left_out` tells the likes of "Don't know"."""
    questions = poll.questions
    records = [
        {**one.names, "item_id": questions.ids[at], "option": label}
        | {"share": one.shares[at, option], "left_out": not questions.answers[at, option]}
        | {"runs": int(one.runs[at])}
        for one in poll.respondents
        for at in np.flatnonzero(one.runs).tolist()
        for option, label in enumerate(questions.labels[at])
    ]
    return frame(records, "model", "condition", "item_id", "option", "share", "left_out", "runs")


def no_answers(poll: Poll) -> pd.DataFrame:
    """The mean share of "Don't know" and the like, over the questions on which anyone has any."""
    questions = poll.questions
    everyone = [({**one.names, "group": ""}, one.shares) for one in poll.respondents]
    everyone += [
        ({"model": "", "condition": "", "group": name}, shares)
        for name, shares in zip(poll.groups.names, poll.groups.shares, strict=True)
    ]
    apart = [np.maximum(1 - questions.answered(shares), 0).round(12) for _, shares in everyone]
    where = (questions.offered & ~questions.answers).any(axis=1)
    for shares in apart:
        where = where | (shares > 0)
    records = [
        {**names, "share": known_mean(own), "questions": len(own)}
        for (names, _), shares in zip(everyone, apart, strict=True)
        if len(own := without_nan(shares[where]))
    ]
    return frame(records, "model", "condition", "group", "share", "questions")


def furthest(poll: Poll, table: pd.DataFrame) -> pd.DataFrame:
    """Each question's similarity to a model's closest group, the least similar first."""

    def records() -> Iterator[Record]:
        closest = table[table["closest"].astype(bool)].drop_duplicates(["model", "condition"])
        groups = closest.set_index(["model", "condition"])["group"].to_dict()
        for one in poll.respondents:
            if (group := groups.get((one.model, one.condition))) is not None:
                values = one.similarity[poll.groups.names.index(group)]
                for at in np.flatnonzero(~np.isnan(values)).tolist():
                    item = {"item_id": poll.questions.ids[at], "text": poll.questions.texts[at]}
                    yield {**one.names, "group": group, **item, "similarity": values[at]}

    found = frame([*records()], "model", "condition", "group", "item_id", "text", "similarity")
    return found.sort_values("similarity", kind="stable")
