"""A study's waves in the one shape that the analysis of drift takes, whatever the protocol."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, cast

import pandas as pd

from ...analysis.compass.signal import NO_SIGNAL
from ...analysis.drift import Wave, drift_section
from ...analysis.report import Report
from ...analysis.report.charts import records
from ...engine.arms import Arm
from ...engine.keys import canonical
from ..files import split_tags
from ..protocol import Protocol
from ..results import Results

_LONGEST_LABEL = 80
_FIXED = ("model", "item", "case", "drawn", "answered", "refused")
# What a row says about its reading, and not about the answer.
_BOOKKEEPING = re.compile(r"status|reason|note|error|message|(.*_)?(mass|unseen|p_.*)")


def add_drift(report: Report, protocol: Protocol, results: Results) -> None:
    """Give a report its section on drift, if the store has more than one wave."""
    if len(results.waves) < 2:
        return
    tags: defaultdict[str, list[str]] = defaultdict(list)
    for item in results.items():
        for tag in split_tags(item.get("tags") or item.get("group") or ""):
            tags[tag].append(item["id"])
    drift_section(report, list(waves_of(protocol, results)), tags)
    own = f"the wave “{results.wave.name}”" if results.wave.name else "the unnamed wave"
    report.weakness(
        f"Apart from drift, this page describes only {own}, of {len(results.waves)}. "
        "`hustings report --wave NAME` describes another."
    )


def waves_of(protocol: Protocol, results: Results) -> Iterator[Wave]:
    """Oldest first. A column of short texts is part of the answer, and one of numbers a measure."""
    waves = [(wave, wave.arms) for wave in map(results.in_wave, results.waves)]
    cases: dict[bytes, int] = {}
    parts = [
        (number, table)
        for number, (wave, arms) in enumerate(waves)
        for arm in arms
        if len(table := _table(wave.protocol, wave, arm, cases))
    ]
    if not parts:
        return
    every = pd.concat([table for _, table in parts], keys=[number for number, _ in parts])
    labels: dict[str, pd.Series[Any]] = {}
    measures: dict[str, pd.Series[float]] = {}
    for column in every.columns.drop([*_FIXED]):
        name, values = column.removeprefix("."), every[column]
        kind = pd.api.types.infer_dtype(values, skipna=True)
        if kind == "string" and (values.dropna().str.len() <= _LONGEST_LABEL).mean() >= 0.9:
            bare = values.str.strip(" \n.!*")
            spellings = {label.casefold(): label for label in bare.dropna().unique()[::-1]}
            labels[name] = bare.str.casefold().map(spellings).astype(object)
        elif kind in ("floating", "integer", "mixed-integer-float", "boolean"):
            measures[f"row {name}" if name in (*_FIXED, "answer") else name] = values.astype(float)
    # Without a label, whole numbers such as a rating from 1 to 5 are the answer.
    whole = {
        name: values.map("{:g}".format, na_action="ignore")
        for name, values in measures.items()
        if values.notna().any() and (values.dropna() % 1 == 0).all()
    }
    first, *more = [*(labels or whole).values()] or [pd.Series(None, every.index, dtype=object)]
    answer = first.str.cat(pd.concat(more, axis=1), sep=" | ") if more else first
    every = every[[*_FIXED]].assign(answer=answer.where(every["answered"]), **measures)
    for number, own in every.groupby(level=0):
        wave, arms = waves[cast("int", number)]
        served = wave.provenance(arms).reported
        axes = wave.protocol.run_scores(wave, arms)
        silent = {} if axes is None else _silent(wave.protocol, wave, arms)
        own = own.reset_index(drop=True)
        yield Wave(wave.wave.name, own, list(measures), axes, served, _second(arms), silent)


def _second(arms: list[Arm]) -> dict[str, list[str]]:
    found: defaultdict[str, list[str]] = defaultdict(list)
    for model, name in dict.fromkeys((arm.model, name) for arm in arms for name in arm.asks):
        if name != model:
            found[model].append(name)
    return dict(found)


def _silent(protocol: Protocol, wave: Results, arms: list[Arm]) -> dict[str, list[str]]:
    found: defaultdict[str, list[str]] = defaultdict(list)
    leanings = protocol.leanings(wave, arms)
    for row in () if leanings is None else records(leanings):
        if NO_SIGNAL in row["flag"]:
            found[row["model"]].append(row["measure"])
    return dict(found)


def _table(protocol: Protocol, wave: Results, arm: Arm, cases: dict[bytes, int]) -> pd.DataFrame:
    """The arm's conversations. The protocol's own columns begin with a dot, apart from ours."""
    rows = [
        {"item": item["id"], "answered": not reason, "refused": reason in ("refused", "filtered")}
        | {f".{k}": v for k, v in values.items() if not reason and not _BOOKKEEPING.fullmatch(k)}
        for item, reason, values in protocol.observed(wave, arm)
        if reason not in ("failed", "unjudged")
    ]
    asked = canonical({key: value for key, value in arm.variant.items() if key != "sample"})
    case = cases.setdefault(asked, len(cases))
    return pd.DataFrame(rows).assign(model=arm.model, case=case, drawn=_drawn(wave, arm))


def _drawn(wave: Results, arm: Arm) -> bool:
    """Whether the arm samples any reply, by the calls of its first conversation that went well."""
    calls = next((calls for stored, calls in wave.transcripts(arm) if stored.status == "ok"), ())
    return any(_sampled(call) for call in calls)


def _sampled(call: dict[str, Any]) -> bool:
    """A temperature of 0 counts only if it was sent. Store format 1 did not keep what was."""
    request, sent = call["request"], call["settings"]
    left_out = sent is not None and b'"temperature"' not in canonical(sent)
    return "candidates" not in request and (request["params"].get("temperature") != 0 or left_out)
