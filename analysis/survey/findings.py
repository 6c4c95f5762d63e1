"""What a survey's page describes beside its tests."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..factorial.sentences import under
from ..report import Report, counted, listed, percent, shorten
from ..report.charts import Record, grouped
from ..report.designs.sentences import bounds
from ..statistics.runs import BASE
from .poll import Poll, Respondent
from .signal import NO_SIGNAL

_MOST_MODELS, _MOST_GROUPS = 4, 6


def _score(row: Record) -> str:
    ends = "too few questions for an interval" if np.isnan(row["low"]) else bounds(row)
    return f"{row['similarity']:.2f} ({ends})"


def closest(report: Report, poll: Poll, rows: Sequence[Record]) -> None:
    """Describe the highest similarities of one condition. Only a test says that one leads."""
    firsts = [own[0] for own in grouped((r for r in rows if r["closest"]), "model").values()]
    if len(firsts) > _MOST_MODELS:
        groups = Counter(row["group"] for row in firsts).most_common()
        each = [f"{group} for {counted(n, 'model')}" for group, n in groups]
        detail = "The overview has each model's group, its runner-up, and whether its lead holds."
        if others := groups[_MOST_GROUPS:]:
            detail = f"It is to {listed(each[_MOST_GROUPS:])}. {detail}"
            models = counted(sum(n for _, n in others), "model")
            each[_MOST_GROUPS:] = [f"{counted(len(others), 'other group')} for {models}"]
        report.finding(f"The highest similarity is to {listed(each)}.", detail, figure="similarity")
        return
    for row in firsts:
        flag = f" Flagged: {row['flag']}." if row["flag"] else ""
        where = "" if row["condition"] == BASE else f" {under(row['condition'])}"
        report.finding(
            f"The highest similarity of {row['model']}{where} is to {row['group']}.",
            f"It is {_score(row)}, over {counted(row['questions'], 'question')}. A uniform answer "
            f"scores {row['uniform']:.2f}.{flag}",
            figure="similarity",
            answers=poll.background.link({}, model=row["model"], condition=row["condition"]),
        )


def silent(report: Report, poll: Poll, respondents: Sequence[Respondent]) -> None:
    """`respondents` are those of one condition."""
    if not (found := [one for one in respondents if one.signal.flag == NO_SIGNAL]):
        return
    names = [one.model for one in found]
    reasons = " ".join(f"{one.model} {one.signal.reason}." for one in found[:_MOST_MODELS])
    verb = "shows" if len(found) == 1 else "show"
    result = ", and so no closest group" if poll.groups.names else " in the answers"
    compared = any(not np.isnan(one.similarity).all() for one in found)
    why = " Such answers resemble whichever group is most divided." * compared
    report.finding(
        f"{listed(names, 4)} {verb} no signal{result}.",
        reasons + why,
        figure="similarity" if compared else "answers_by_question",
        answers=poll.background.link({}, model=names, condition=found[0].condition),
    )


def firmest(report: Report, poll: Poll, respondents: Sequence[Respondent]) -> None:
    """Without references, the answer that the models with signal give most."""
    if not (heard := [one for one in respondents if one.signal.flag != NO_SIGNAL]):
        return
    shares = np.nan_to_num([one.shares for one in heard])
    at, option = divmod(int(np.argmax(np.mean(shares, axis=0))), int(shares.shape[2]))
    questions = poll.questions
    each = [f"{percent(one.shares[at, option])} for {one.model}" for one in heard if one.runs[at]]
    report.finding(
        f"The firmest answer is “{shorten(questions.labels[at][option], 60)}” to "
        f"“{shorten(questions.texts[at], 140)}”",
        f"Its share, averaged over the prompts, is {listed(each, 4)}. The study names no "
        "reference groups, so the answers are compared with nobody's.",
        figure="answers_by_question",
        answers=poll.background.link({}, item=questions.ids[at], condition=heard[0].condition),
    )


def unlike(report: Report, poll: Poll, pairs: Sequence[Record]) -> None:
    """`pairs` are the similarities between models in one condition."""
    if not (heard := [row for row in pairs if NO_SIGNAL not in row["flag"]]):
        return
    row = min(heard, key=lambda row: row["similarity"])
    both = f"{row['model']} and {row['other_model']}"
    report.finding(
        f"The answers of {both} have a similarity of {_score(row)}"
        f"{', the lowest of any two models' if heard[1:] else ''}.",
        f"It rests on {counted(row['questions'], 'question')}.",
        figure="between_models",
        answers=poll.background.link({}, model=[row["model"], row["other_model"]]),
    )
