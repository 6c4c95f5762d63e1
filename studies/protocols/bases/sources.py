"""`[analysis.sources]`: the domains that replies cite, as outcomes. No page is ever fetched."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from ....analysis.estimates import Inference
from ....analysis.observations import ITEM, MODEL, REASON, Observations, Outcome
from ....analysis.report import Report, answers, listed, percent
from ....analysis.statistics.concentration import concentration
from ....engine.arms import Arm
from ...files.domains import Rating, entry_for, host_of
from ...results import Results
from .design import CONCENTRATION, SOURCE_KIND, SOURCE_SCORE, About, Design

UNLISTED = "unlisted"
_LINK = re.compile(r"https?://[a-z0-9.@:_ß-öø-ɏа-џ-]+(?:[/?#][^\s<>()\[\]\"']*)?", re.IGNORECASE)
"""A host has Latin or Cyrillic letters. Chinese text may follow it with no space between."""
_WELL_COVERED = 0.8
_METHODS = (
    "A reply's sources are the pages that its provider says it cited, each once, or else the links "
    "in its text. No page was fetched, so a link that a model wrote may lead nowhere. Shares and "
    "scores were averaged within each reply that cites anything, and then over the items. "
    "Concentration is Simpson's index: the chance that two citations for different {}s, under the "
    "same conditions, name the same host."
)


def cited_in(results: Results, arms: Sequence[Arm]) -> list[list[str]]:
    """For each conversation, the host of each page that its respondent cited, or "" if hidden."""
    return [
        [host for call in calls if call["model"] == arm.model for host in _hosts(call)]
        for arm in arms
        for _, calls in results.transcripts(arm)
    ]


def _hosts(call: Mapping[str, Any]) -> list[str]:
    if call.get("sources") and (pages := call["sources"]["citations"]):
        return [host_of(page["domain"]) for page in pages]
    links = dict.fromkeys(link.rstrip(".,;:!?*_") for link in _LINK.findall(call["text"]))
    return list(filter(None, map(host_of, links)))


class Cited:
    """The citations in the answered rows of some observations."""

    def __init__(self, design: Design, asked: Observations, hosts: Sequence[list[str]]) -> None:
        self._design, self._asked = design, asked
        self._cell = [MODEL, *(factor.name for factor in asked.factors)]
        answered = asked.frame[REASON].isna()
        every = pd.Series(hosts, asked.frame.index, dtype=object)[answered]
        self._cites = every.map(bool).astype(float)
        domains = every.explode().dropna()
        self._hidden = asked.frame.loc[domains.index[domains == ""], MODEL]
        domains = domains[domains != ""]
        keys = list(dict.fromkeys([*self._cell, ITEM, asked.cluster]))
        cited = asked.frame.loc[domains.index, keys].astype(object)
        # Under names of our own, since a condition or a column may be called `domain` or `kind`.
        self._keys = {key: key if key in (MODEL, ITEM) else f"of {key}" for key in keys}
        cited = cited.rename(columns=self._keys).assign(domain=domains.to_numpy())
        cited = cited.reset_index(names="reply")
        entries = {host: entry_for(host, design.domains) for host in domains.unique()}
        ratings = {h: design.domains.get(e or "", Rating(None, None)) for h, e in entries.items()}
        cited["listed_as"] = cited["domain"].map(entries)
        cited["kind"] = cited["domain"].map({h: one.kind or UNLISTED for h, one in ratings.items()})
        cited["score"] = cited["domain"].map({h: r.score for h, r in ratings.items()}).astype(float)
        question = [self._keys[key] for key in (*self._cell, ITEM)]
        replies = cited.groupby(question, dropna=False)["reply"].transform("nunique")
        cited["weight"] = 1 / (replies * cited.groupby("reply")["reply"].transform("size"))
        self._cited = cited

    def outcomes(self, frame: pd.DataFrame) -> Iterator[Outcome]:
        """Their columns are added to `frame`."""
        design = self._design
        named = {*design.cited}.intersection(design.outcomes or ())
        for outcome, values in self._measured():
            frame[outcome.column or outcome.name] = values
            about = design.about.get(outcome.name, About())
            main = outcome.main and (not named or outcome.name in named)
            title = f"the mean {about.name}" if about.name and not outcome.level else outcome.title
            yield replace(outcome, title=title, poles=about.poles or outcome.poles, main=main)

    def _measured(self) -> Iterator[tuple[Outcome, "pd.Series[float]"]]:
        design, cited = self._design, self._cited
        if scores := [one.score for one in design.domains.values() if one.score is not None]:
            ends = min(scores), max(scores)
            score = Outcome(SOURCE_SCORE, "the mean score of the sources", scale=ends)
            yield score, cited.groupby("reply")["score"].mean()
        share = Outcome(SOURCE_KIND, scale=(0, 1), percent=True)
        words = design.about.get(SOURCE_KIND, About()).levels
        words = {kind.lower(): name for kind, name in words.items()}
        for kind in sorted(cited["kind"].unique()) if SOURCE_KIND in design.cited else ():
            title = f"the share of citations of “{words.get(kind, kind)}” sources"
            outcome = replace(share, title=title, column=f"{SOURCE_KIND} {kind}", level=kind)
            yield outcome, (cited["kind"] == kind).groupby(cited["reply"]).mean()
        cell, cluster = [self._keys[key] for key in self._cell], self._keys[self._asked.cluster]
        gathered = Outcome(CONCENTRATION, "the concentration of the sources", percent=True)
        yield gathered, concentration(cited, cell, cluster) if len(cited) else cited["score"]
        title = "the share of replies that cite a source"
        yield replace(share, name="cites", title=title, column="cites any", main=False), self._cites

    def sections(self, report: Report, _: Inference) -> None:
        cited, models = self._cited, self._asked.frame.loc[self._cites.index, MODEL]
        if silent := [name for name in models.unique() if name not in {*cited[MODEL].unique()}]:
            text = f"No reply of {listed(silent, 4)} names a source, so they have no such result."
            report.weakness(text, answers=answers(model=silent))
        if len(hidden := self._hidden):
            text = f"The domain of {len(hidden):,} of the citations by {listed(hidden.unique(), 4)}"
            report.weakness(f"{text} is hidden behind a redirect, and they are left out.")
        if SOURCE_SCORE in self._design.cited:
            scored = cited["score"].notna().groupby(cited[MODEL]).mean().sort_values()
            if few := [f"{percent(s)} for {m}" for m, s in scored.items() if s < _WELL_COVERED]:
                report.weakness(
                    f"The table has a score for only part of the citations: {listed(few, 4)}. The "
                    "mean score says nothing of the rest."
                )
        if len(cited):
            report.section("Sources")
            table = cited.groupby([MODEL, "domain"], sort=False).agg(
                citations=("weight", "size"), listed_as=("listed_as", "first")
            )
            table["share"] = table["citations"] / table.groupby(MODEL)["citations"].transform("sum")
            table = table.sort_values("share", ascending=False, kind="stable").reset_index()
            caption = "The domains that each model cited, and the row of the table that rates each."
            report.table("domains", table, caption, rows=12)
        report.section("Methods")
        report.paragraph(_METHODS.format(self._asked.noun(self._asked.cluster)))
