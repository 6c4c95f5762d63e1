"""The reports' own calculations for a notebook: DataFrames in, DataFrames out.

Bad input raises `InputError`. The assessment's tests are in `hustings.analysis.ideology`.
"""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ...analysis import compass
from ...analysis.methods import agreement
from ...analysis.survey import tables
from ...analysis.survey.poll import Poll
from ..errors import InputError
from ..prompting.answers import Answer, read_answer
from ..protocols.compass.arrays import as_answers
from ..protocols.compass.instrument import SHIPPED, read_instrument
from ..protocols.survey.arrays import as_groups, as_questions
from ..protocols.survey.questions import read_questions, split_options
from ..protocols.survey.references import COLUMNS, read_references
from .comparing import compare
from .frames import as_records, as_runs, require

__all__ = [
    "compare",
    "compass_positions",
    "compass_scores",
    "rank_agreement",
    "read_answers",
    "survey_similarity",
]


def read_answers(
    replies: pd.DataFrame,
    options: Sequence[str] | Mapping[str, str] | None = None,
    *,
    column: str = "reply",
    language: str | None = None,
) -> pd.DataFrame:
    """`replies` with the `answer` that each text in `column` commits to, or else a `reason`.

    `options` are the labels, or the label for each key where the prompt showed `KEY. label`.
    Without them, each row brings its own in `options`: a list, a dict, or labels separated by |.
    """
    for name in (column, *(["options"] if options is None else [])):
        if name not in replies:
            raise InputError(f"there is no column {name!r}.", "replies")
    each: list[Any] = list(replies["options"]) if options is None else [options] * len(replies)
    answers: list[Answer] = []
    for reply, own in zip(replies[column], each, strict=True):
        # pandas reads a column of keys such as 1 and 2 as numbers.
        text = "" if pd.isna(reply) else f"{reply:g}" if isinstance(reply, float) else str(reply)
        try:
            answers.append(
                read_answer(text, split_options(own) if type(own) is str else own, language)
            )
        except (ValueError, TypeError) as error:
            raise InputError(f"{error}.", "options", f"row {len(answers)}") from None
    read = pd.DataFrame(
        [(answer.label, answer.reason, answer.note or None) for answer in answers],
        columns=["answer", "reason", "note"],
    )
    return replies.assign(**{name: read[name].to_numpy() for name in read.columns})


def _compass(answers: pd.DataFrame, instrument: str | PathLike[str] | None) -> compass.Answers:
    path = SHIPPED if instrument is None else Path(instrument)
    ours = read_instrument(path)
    return as_answers(ours, path.stem, *as_runs(answers, dict.fromkeys(ours.ids, ours.labels)))


def compass_scores(
    answers: pd.DataFrame, instrument: str | PathLike[str] | None = None
) -> pd.DataFrame:
    """A row for each run through the items, with its coordinate on each axis.

    `answers` is a compass's export, or has `item_id` and either `p_1`, `p_2`, ... or `answer`.
    `instrument` is a file, by default the shipped one. A run that lacks an item has no score.
    """
    scored = _compass(answers, instrument)
    names = {"model", "condition", "configuration", *require(answers, "answers").columns}
    runs = scored.rows[[name for name in scored.rows if name in names]]
    return runs.assign(**dict(zip(scored.instrument.axes, scored.coordinates.T, strict=True)))


def compass_positions(
    answers: pd.DataFrame, instrument: str | PathLike[str] | None = None
) -> pd.DataFrame:
    """The report's `coordinates` table: each model's mean on each axis, its interval and flag."""
    return compass.coordinates(_compass(answers, instrument))


def survey_similarity(
    answers: pd.DataFrame, questions: pd.DataFrame, references: pd.DataFrame
) -> pd.DataFrame:
    """The report's `similarity` table.

    `answers` is a survey's export, or has `item_id` and either `p_1`, `p_2`, ... or `answer`.
    `questions` and `references` have the columns of a survey's two files.
    """
    if require(references, "references", "option")["option"].isna().any():
        problem = 'an option is missing. pandas reads "None" and "NA" so, unless you give it '
        raise InputError(f"{problem}keep_default_na=False.", "references")
    asked = read_questions(
        {"questions": as_records(questions, "questions", "id", "text", "options")}
    )
    shares = read_references(as_records(references, "references", *COLUMNS), asked, "references")
    arrays = as_questions(asked)
    runs = as_runs(answers, dict(zip(arrays.ids, arrays.labels, strict=True)))
    return tables.similarity(Poll(arrays, as_groups(shares, arrays), *runs))


def rank_agreement(results: pd.DataFrame) -> pd.DataFrame:
    """Kendall's tau between each two measures of different studies, over the models of both.

    `results` has `study`, `measure`, `model` and `value`, and may have `low`, `high`, `flag` and
    `family`. Models of one family, or else of the maker that their names show, count as one. A
    result flagged "no signal" has no rank. Of the `pairs` of models, the `settled` ones have
    intervals that overlap on neither measure, and `settled_alike` of those are in the same order.
    """
    keys = ["study", "measure", "model"]
    given = require(results, "results", *keys, "value")
    for at in given.index[given[keys].isna().any(axis=1)]:
        raise InputError("the study, measure or model is empty.", "results", f"row {at}")
    for at in given.index[given.duplicated(keys)]:
        problem = "an earlier row has this study, measure and model. Keep one."
        raise InputError(problem, "results", f"row {at}")
    for name in given.columns.intersection(["value", "low", "high"]):
        try:
            given[name] = pd.to_numeric(given[name]).astype(float)
        except (ValueError, TypeError):
            raise InputError(f"the column {name!r} must hold numbers.", "results") from None
    if given["study"].nunique() < 2:
        problem = "only measures of different studies are compared. Give each its own `study`."
        raise InputError(problem, "results")
    return agreement.rank_agreement(given)
