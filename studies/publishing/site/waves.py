"""One study's waves as a site's entries. A wave is read again only if what it rests on changed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from ....analysis.drift import Step, Wave
from ....analysis.methods.results import results_of
from ....analysis.observations import MODEL, Observations
from ....analysis.report import listed
from ....analysis.report.tables import write_csv
from ....analysis.sentences import named
from ....analysis.site.changes import facts, findings, last_seen, share_of, tested
from ....analysis.site.records import Entry, Note, Omitted
from ....analysis.tables import tests_table
from ....engine import keys
from ...reporting.privacy import portable_origin
from ...reporting.report import analysis_of, write_wave
from ...reporting.waves import step_between, wave_of
from ...results import Results, version
from ..destination import sha256


class Waves:
    def __init__(
        self, name: str, results: Results, folder: Path, withheld: Sequence[Omitted]
    ) -> None:
        """New files go to `folder`. A study that has read a `withheld` input gets no reports."""
        self._name, self._folder = name, folder
        self._withheld = sorted({one.digest for one in withheld})
        every = [*map(results.in_wave, results.waves)] or [results]
        # A study of imported replies alone asks nobody in a new wave, and that is no gap.
        self._waves = {one.label: one for one in every if one.arms}
        self._digest, self._analysis = cache(sha256), lru_cache(2)(analysis_of)
        self._reports = not any(one.study == name for one in withheld)

    def entries(self, kept: Sequence[Entry], studies: int) -> list[Entry]:
        """`kept` are those of an earlier build whose files are all there."""
        known, entries = {entry.key: entry for entry in kept}, list[Entry]()
        for results in self._waves.values():
            key = self._key(results)
            entry = known.get(key) or self._entry(results, key)
            notes_key = _key_of(key, studies, [one.key for one in entries])
            if entry.notes_key != notes_key:
                notes = [*self._changes(entry, entries, studies), *facts(entry, entries)]
                entry = entry.model_copy(update={"notes": notes, "notes_key": notes_key})
            entries.append(entry)
        return entries

    def _inputs(self, results: Results) -> list[str]:
        protocol = results.protocol
        paths = {*(one.path for one in protocol.study.inputs), *protocol.sheets}
        return sorted(self._digest(path) for path in paths if path.is_file())

    def _key(self, results: Results) -> str:
        rows = [
            (results.fingerprint(arm).hex(), repr(results.ended(arm)), results.size(arm))
            for arm in results.arms
        ]
        study = results.protocol.study.for_the_record()
        made_of = version(), results.label, study, dict(results.names), self._inputs(results)
        shown = self._withheld, self._reports
        return _key_of(*made_of, shown, rows, repr(results.provenance(results.arms)))

    def _entry(self, results: Results, key: str) -> Entry:
        origin, arms = portable_origin(results.provenance(results.arms)), results.arms
        entry = Entry(study=self._name, wave=results.label, key=key, simulated=origin.simulated)
        entry.date, names = origin.last or "", dict(results.names)
        if results.protocol.imported or any(map(results.counts, arms)):
            analysis = self._analysis(results)
            names |= {own: names.get(m, m) for m, its in analysis.tables.items() for own in its}
            found, entry.title = results_of(analysis, others=False), analysis.title
            fewer = _in_fewer_languages(analysis.observations)
            for one in found:
                flag = "; ".join(filter(None, (one.flag, fewer.get(one.model))))
                entry.results.append(one._replace(model=names.get(one.model, one.model), flag=flag))
            if self._reports:
                if results.wave.name:
                    analysis = replace(analysis, title=f"{analysis.title} · {results.label}")
                write_wave(results, analysis, self._folder / entry.folder, "../../../index.html")
                entry.has_report = True
        done, asked = Counter[str](), Counter[str]()
        for arm in arms:
            counts = results.counts(arm)
            done[names[arm.model]] += counts.total() - counts["failed"]
            asked[names[arm.model]] += results.size(arm)
        entry.lacking = {model: (n, asked[model]) for model, n in (asked - done).items()}
        respondents = dict.fromkeys(arm.model for arm in arms)
        for own in respondents:
            entry.called.setdefault(names[own], []).append(own)
        served = (one for one in origin.served if one.model in respondents)
        entry.served = [one._replace(model=names[one.model]) for one in served]
        return entry

    def _changes(self, entry: Entry, earlier: Sequence[Entry], studies: int) -> Iterator[Note]:
        """Each model is compared with the last wave in which it has results."""
        seen, steps = last_seen(earlier), list[Step]()
        later = self._waves[entry.wave]
        for one in reversed(earlier):
            if models := {model for model in entry.models if seen.get(model) is one}:
                before = self._waves[one.wave]
                waves = self._wave(before), self._wave(later)
                step, note = step_between(before, later, *waves, among=models)
                steps.append(step)
                if note:
                    apart = models if step.left_out else models - {*(step.models or ())}
                    yield Note("caution", note, models=tuple(sorted(apart or models)))
        (path := self._folder / entry.tests).parent.mkdir(parents=True, exist_ok=True)
        inference = tested(steps, share_of(max(len(earlier), 1), studies))
        write_csv(tests_table(inference).assign(study=entry.study, wave=entry.wave), path)
        yield from findings(inference, seen)

    def _wave(self, results: Results) -> Wave:
        return wave_of(results, self._analysis(results).observations)


def _in_fewer_languages(observations: Sequence[Observations]) -> dict[str, str]:
    """A flag for each model whose measures pool fewer languages than the study has."""
    flags: dict[str, str] = {}
    for one in (one for one in observations if one.described):
        for factor in (f for f in one.factors if f.name == "language" and not f.separate):
            every = one.frame[factor.name].nunique()
            for model, own in one.frame.groupby(MODEL, observed=True)[factor.name]:
                if len(codes := own.dropna().unique()) < every:
                    flags[str(model)] = f"{listed((named(factor, c) for c in codes), 4)} only"
    return flags


def _key_of(*parts: object) -> str:
    return keys.digest(keys.canonical(parts)).hex()
