"""A tagging study's page: how often each tag applies, and how far the models agree."""

# pyright: reportUnknownMemberType=false
# (matplotlib leaves its keyword arguments untyped)

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from .describe import describe, share
from .estimates import Inference
from .observations import ITEM, MODEL, REASON, Comparison, Factor, Observations, Outcome
from .report import PALETTE, Report, answers, counted, listed, name_rows, percent, short_names
from .skeleton import Analysis
from .statistics.totals import Floats, Mask

_DRAWN = 70
_STATUSES = ["ok", "partial", "invalid", "refused", "no_summary", "failed", "pending"]


class Tagged(NamedTuple):
    tags: Mapping[str, str]
    """Each name's code."""
    conversations: pd.DataFrame
    """`model`, `item_id`, `status`, `reason` and `repairs`: person by person, with every model."""
    said: Floats
    """Person × model × tag: 1 or 0, and NaN without an answer."""
    voted: Floats
    """Person × tag, likewise."""
    statuses: Counter[str]
    """Of the persons, after the vote."""

    @property
    def answered(self) -> Mask:
        return ~np.isnan(self.said)

    @property
    def disputed(self) -> Mask:
        """Person × tag."""
        return (self.said == 1).any(axis=1) & (self.said == 0).any(axis=1)


def analysis(tagged: Tagged, method: str) -> Analysis:
    persons, models, tags = tagged.said.shape

    def section(report: Report, _: Inference) -> None:
        frequencies = _frequencies(report, tagged)
        _validity(report, tagged)
        if tagged.answered.any():
            _findings(report, tagged, frequencies)
        report.section("Methods")
        credit = f"Tagging persons by their summaries follows {report.cite('buyl')}."
        report.paragraph(f"{method} {credit}")

    sizes = [counted(persons, "person"), counted(tags, "tag"), counted(models, "model")]
    return Analysis("Model-labelled tags", [observations(tagged)], " · ".join(sizes), [section])


def observations(tagged: Tagged) -> Observations:
    """Each model's own answers, before the vote. A row is one tag of one person."""
    rows, names = tagged.conversations, list(tagged.tags)
    frame = rows[[MODEL, ITEM, REASON]].astype("category").loc[rows.index.repeat(len(names))]
    tag = pd.Categorical.from_codes(np.tile(np.arange(len(names)), len(rows)), pd.Index(names))
    frame = frame.assign(tag=tag, tagged=tagged.said.ravel()).reset_index(drop=True)
    frame[REASON] = frame[REASON].where(frame["tagged"].isna())
    asked = ~rows["status"].isin(["pending", "no_summary"]).to_numpy().repeat(len(names))
    return Observations(
        frame[asked],
        [Outcome("tagged", "the share of persons tagged", scale=(0, 1), percent=True)],
        [Factor("tag", None, "for the tag “{}”", "tags", separate=True)],
        [
            Comparison("tagged", MODEL, (), subject="between models over all tags"),
            Comparison("tagged", MODEL, ("tag",), subject="for any one tag"),
        ],
        nouns={ITEM: "person"},
    )


def agreement(tagged: Tagged) -> pd.DataFrame:
    """Over the pairs of a person and a tag that several models answered. Empty if there is none."""
    shared = tagged.answered.sum(axis=1) > 1
    pairs = pd.DataFrame({ITEM: np.nonzero(shared)[0], "agreed": ~tagged.disputed[shared]})
    return describe(pairs, [share("agreed")])


def _frequencies(report: Report, tagged: Tagged) -> pd.DataFrame:
    report.section("Frequencies")
    table = pd.DataFrame({"tag": list(tagged.tags), "code": list(tagged.tags.values())}).assign(
        persons=(tagged.voted == 1).sum(axis=0),
        answered=(~np.isnan(tagged.voted)).sum(axis=0),
        disputed=tagged.disputed.sum(axis=0),
    )
    table = table.sort_values("persons", ascending=False, kind="stable")
    if len(used := table[table["persons"] > 0]):
        _draw(report, used.head(_DRAWN), len(table))
    else:
        report.too_little("the chart of frequencies", "nobody has a tag yet")
    caption = (
        "For each tag: the persons who have it, those for whom a model answered on it, and those "
        "on whom the models disagree."
    )
    report.table("tag_frequencies", table, caption)
    return table


def _validity(report: Report, tagged: Tagged) -> None:
    report.section("Validity")
    rows = tagged.conversations
    counts = rows[[MODEL]].assign(**{one: rows["status"] == one for one in _STATUSES})
    table = counts.assign(repairs=rows["repairs"]).groupby(MODEL, sort=False).sum().reset_index()
    caption = (
        "Persons by each model's outcome, and the repair requests that it was sent. Partial means "
        "that some groups of tags never checked out, and invalid that none did."
    )
    report.table("validity", table, caption)


def _findings(report: Report, tagged: Tagged, frequencies: pd.DataFrame) -> None:
    persons, names = tagged.statuses, tagged.conversations[MODEL].unique().tolist()
    models = listed(names, 4)
    why = [f"{count:,} {status}" for status, count in persons.most_common() if status != "ok"]
    report.finding(
        f"{persons['ok']:,} of {counted(persons.total(), 'person')} "
        f"({percent(persons['ok'] / persons.total())}) got an answer on every tag.",
        f"Labelled by {models}." + (f" The others: {listed(why)}." if why else ""),
        figure="validity",
        answers=answers(),
    )
    top = frequencies.to_dict("records")[0]
    if hits := top["persons"]:
        # It has no interval: the largest of many shares is too large by chance.
        unused = int(((frequencies["persons"] == 0) & (frequencies["answered"] > 0)).sum())
        tied = (frequencies["persons"] == hits).sum() > 1
        rank = "one of the commonest tags" if tied else "the commonest tag"
        report.finding(
            f"“{top['tag']}” is {rank}: {percent(hits / top['answered'])} of the persons have it.",
            f"That is {hits:,} of {top['answered']:,}."
            + (f" {counted(unused, 'tag')} went to nobody." if unused else ""),
            figure="tag_frequencies",
            answers=answers(tag=top["tag"]),
        )
    for row in agreement(tagged).to_dict("records"):
        worst = frequencies.nlargest(1, "disputed").to_dict("records")[0]
        detail = f"They are {models}."
        if row["high"] >= row["low"]:
            detail = f"95% interval {percent(row['low'])} to {percent(row['high'])}. {detail}"
        if worst["disputed"]:
            detail += (
                f" They split most on “{worst['tag']}”, for {counted(worst['disputed'], 'person')}."
                " Agreeing that a rare tag does not apply is easy, and counts here too."
            )
        report.finding(
            f"The models agreed on {percent(row['estimate'])} of {counted(row['n'], 'pair')} of a "
            "person and a tag.",
            detail,
            figure="tag_frequencies",
            answers=answers(disputed=worst["tag"]) if worst["disputed"] else answers(),
        )
    alone = "" if names[1:] else " One model gave them all, so no agreement is measured."
    report.weakness(f"The tags are model-labelled.{alone}")


def _draw(report: Report, shown: pd.DataFrame, tags: int) -> None:
    which = f"the {len(shown)} most frequent of {tags:,} tags" if len(shown) < tags else "the tags"
    caption = f"Persons with each of {which}."
    with report.figure("tag_frequencies", caption, size=(7, 0.9 + 0.19 * len(shown))) as figure:
        axes = figure.subplots()
        places = range(len(shown))
        axes.bar_label(axes.barh(places, shown["persons"], color=PALETTE[0]), padding=3)
        name_rows(axes, list(short_names(shown["tag"].tolist(), 40).values()))
        axes.set_ylim(len(shown) - 0.4, -0.6)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_xlabel("Persons")
