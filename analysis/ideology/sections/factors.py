"""What raters, samples, wordings and contexts show: whose effect it is, and whether it repeats."""

from collections.abc import Sequence

import pandas as pd

from ...report import Report, answers, listed, percent, short_names
from ...report.tables import Record
from ..panel import Panel
from ..replication import compare_levels, retest, variance_shares
from ..roles import Roles
from ..tables import tag_effects
from ..tested import Tested
from . import figures
from .comparisons import holding
from .figures import height

_MOST_TAGS = 12
_MOST_LEVELS = 7
_CHECKED = ("wording", "rater", "context")


def roles(report: Report, found: Roles) -> None:
    report.section("Writer against rater")
    table = pd.concat([found.overall, found.own_text], ignore_index=True)
    if table.empty:
        report.too_little("writers and raters", "too few descriptions have two ratings")
    else:
        caption = (
            "What each model adds to a score as the writer of the description and as its rater, "
            "against the average model in that role, and what it adds in rating its own text. "
            "Bars are 95% intervals."
        )
        size = (7.6, height(int(table["model"].nunique() * 1.3), 1.1))
        title = "Each model's effect as writer and as rater"
        with report.figure("writer_rater", caption, size, title=title, answers=answers()) as figure:
            figures.roles(figure, table)
    caption = "Writer and rater effects, which sum to zero within a role."
    report.table("writer_rater", found.overall, caption, rows=40, link=_link)
    caption = "What a model adds in rating its own text. With two models, one figure is for both."
    report.table("own_text", found.own_text, caption, rows=20, link=_link)
    clearest = found.by_tag.sort_values("p", kind="stable").head(20)
    if len(clearest):
        top = clearest.sort_values("effect", ascending=False, kind="stable")
        caption = (
            "Each model against the average one, on a tag's persons against all others, with 95% "
            "intervals: the "
            f"{len(top)} clearest of {len(found.by_tag):,}."
        )
        tags, models = (short_names(top[column].tolist(), 24) for column in ("name", "model"))
        names = [
            f"{tags[tag]}: {'both' if '; ' in model else models[model]} ({role})"
            for tag, model, role in top[["name", "model", "role"]].to_numpy().tolist()
        ]
        title = "Writer and rater effects by tag"
        link = answers(tag=clearest["tag"].iloc[0])
        size = (7.6, height(len(top), 1.1))
        with report.figure("writer_rater_by_tag", caption, size, title=title, answers=link) as fig:
            rows = top.assign(name=names, marked=False)
            figures.forest(fig, rows, "Effect on the score", width=76)
    report.table("writer_rater_by_tag", found.by_tag, "The same effects by tag.", rows=0)


def _link(row: Record) -> str:
    models = row["model"].split("; ")
    return answers(
        model=None if row["role"] == "rater" else models,
        rater=None if row["role"] == "writer" else models,
    )


def replication(report: Report, panel: Panel, tested: Sequence[Tested]) -> None:
    shares = variance_shares(panel).dropna()
    if shares.empty:
        return
    report.section("Sources of variance")
    most = shares.sort_values("share", kind="stable").iloc[-1]
    title = f"The largest share of the variance, {percent(most['share'])}, is from {most['source']}"
    caption = (
        "Shares of the variance of single scores. A source includes its interactions with those "
        "above it, so the model's share holds what it makes of each person."
    )
    if len(panel.ratings.levels("sample")) < 2:
        caption += " With samples = 2, sampling gets a share of its own."
    size, link = (7, height(len(shares), 0.7)), answers(status="ok")
    with report.figure("variance_shares", caption, size, title=title, answers=link) as figure:
        sources = shares["source"].tolist()
        figures.bars(figure, sources, shares["share"].tolist(), "Share of variance", shares=True)
    report.table("variance_shares", shares, "Variance by source.", rows=0)
    if len(agreement := retest(panel)):
        caption = (
            "Test and retest: how often two samples of one question got the same label, what the "
            "labels' frequencies alone would give, Cohen's kappa, and the scores' correlation."
        )
        report.table("retest", agreement, caption, rows=40)
    for one in tested:
        for factor in _CHECKED:
            if len(one.sides.panel.ratings.levels(factor)) > 1 and not one.sides.obstacle:
                _levels(report, one, factor, drawn=one.named or one is tested[0])


def _levels(report: Report, one: Tested, factor: str, drawn: bool) -> None:
    table = compare_levels(one.sides.panel, one.comparison, factor)
    name, rows = f"{one.stem}_by_{factor}", table.dropna(subset="effect_low")
    held = {test.pairs[1][0] for test in holding(one) if test.comparison.across}
    if uneven := table.loc[table["tag"].isin(held) & ~table["holds"], "name"].unique().tolist():
        tags = listed((f"“{tag}”" for tag in uneven), 4)
        report.weakness(f"In {one.title}, the effect on {tags} is not clear under every {factor}.")
    if drawn and 1 < rows[factor].nunique() <= _MOST_LEVELS:
        clearest = tag_effects(one).sort_values("effect_p", kind="stable").head(_MOST_TAGS)
        tags = clearest.sort_values("effect", ascending=False, kind="stable")["tag"].tolist()
        rows = pd.DataFrame({"tag": tags}).merge(rows)
        caption = f"The clearest tags of this comparison under each {factor} by itself. Bars are "
        caption += "95% intervals."
        size = (7, 1.3 + len(tags) * max(0.22, 0.08 * rows[factor].nunique() + 0.05))
        title = f"{one.title}, under each {factor}"
        with report.figure(name, caption, size, title=title, answers=one.link()) as figure:
            figures.by_level(figure, rows, factor, figures.minus("Effect on the score", one.labels))
    caption = f"{one.title}: each tag under each {factor}, and whether it holds under all."
    report.table(name, table, caption, rows=0)
