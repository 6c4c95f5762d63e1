"""From several studies of the same models to the report on whether their methods agree."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ...analysis.methods.report import write_report
from ...analysis.methods.results import Result, results_of
from ...analysis.observations import LOSSES
from ...analysis.report.words import listed
from ..errors import InputError
from ..reporting.privacy import portable
from ..reporting.report import analysis_of
from ..study import Study
from ..studyfile import StudyFile

MOST_MEASURES = 40


def compare_methods(studies: Sequence[Study], out: Path, wanted: Sequence[str] = ()) -> Path:
    """Write the report, and return its page.

    Each of `wanted` is part of the names of measures, which replace the main ones of their study.
    """
    if len({study.store.resolve() for study in studies}) < max(len(studies), 2):
        raise InputError("name two or more different studies of the same models.")
    tables: list[pd.DataFrame] = []
    sources: list[dict[str, Any]] = []
    notes: list[str] = []
    judged: list[str] = []
    ids: dict[str, str] = {}
    for name, study in zip(_names(studies), studies, strict=True):
        with study.results() as results:
            arms = results.arms
            analysis, origin = analysis_of(results), results.provenance(arms)
            found = results_of(analysis, others=bool(wanted))
            finished, file = all(map(results.complete, arms)), results.protocol.study
        table = pd.DataFrame(found, columns=list(Result._fields))
        if table["outcome"].isin(LOSSES).all():
            why = "Its report says why" if finished else "Run the study first"
            needs = "It needs an outcome that can be counted, and a survey needs references."
            raise InputError(f"there is no result yet. {why}. {needs}", file.path)
        if not finished:
            notes.append(f"The study {name} is unfinished, so its results may change.")
        if study.protocol.rubrics:
            judged.append(name)
        own = _ids(file, list(table["model"].unique()))
        renamed = _matched(own, ids)
        for model, id in own.items():
            known = ids.setdefault(renamed[model], id)
            if known != id:
                notes.append(f"{model} is {id} in {name}, but {known} in an earlier study.")
            sources.append(
                {"study": name, "model": renamed[model], "name_in_study": model, "id": id}
                | {"served": "; ".join(map(str, map(portable, origin.reported.get(model, ()))))}
                | {"wave": origin.wave, "first": origin.first, "last": origin.last}
                | {"simulated": origin.simulated}
            )
        tables.append(table.assign(study=name, model=table["model"].map(renamed)))

    counts = Counter(source["model"] for source in sources)
    if max(counts.values()) < 2:
        problem = "these studies have no model in common. Give a model the same name, or the same "
        raise InputError(f"{problem}id, in each.")
    if alone := [str(model) for model, count in counts.items() if count == 1]:
        notes.append(f"In one study only, and so in no comparison: {listed(alone, 4)}.")
    if judged:
        notes.append(
            f"In {listed(judged)}, a judge or rules read the replies. Their errors are in no "
            "interval here, unless people have labelled a sample."
        )
    write_report(_chosen(tables, wanted), pd.DataFrame(sources), notes, out)
    return out / "index.html"


def _names(studies: Sequence[Study]) -> list[str]:
    """The first of the protocol, the file's name and its folder's that tells all of them apart."""
    paths = [study.file.path.resolve() for study in studies]
    protocols = [study.file.protocol.strip().lower() for study in studies]
    for names in (protocols, [p.stem for p in paths], [p.parent.name for p in paths]):
        if len(set(names)) == len(names):
            return names
    return [f"{protocol} {number}" for number, protocol in enumerate(protocols, 1)]


def _ids(file: StudyFile, names: Sequence[str]) -> dict[str, str]:
    """A name in a report is a table's, the family or id that several precisions share, or that of
    an imported model."""
    ids = {key: model.id for model in file.models.values() for key in (model.id, model.family)}
    ids |= {name: model.id for name, model in file.models.items()}
    return {name: portable(ids.get(name, name)) for name in names}


def _matched(own: dict[str, str], earlier: dict[str, str]) -> dict[str, str]:
    """A model keeps its name, unless an earlier study has just one of its id under another."""

    def name_of(name: str, id: str) -> str:
        twins = [other for other, its in earlier.items() if its == id]
        alone = list(own.values()).count(id) == len(twins) == 1
        return twins[0] if alone and name not in earlier and twins[0] not in own else name

    return {name: name_of(name, id) for name, id in own.items()}


def _chosen(tables: Sequence[pd.DataFrame], wanted: Sequence[str]) -> pd.DataFrame:
    every = list(dict.fromkeys(str(name) for table in tables for name in table["measure"]))
    names: set[str] = set()
    for part in wanted:
        found = [name for name in every if part.strip().casefold() in name.casefold()]
        if not found:
            known = listed(map(repr, every), 80)
            raise InputError(f"no measure has {part!r} in its name. There are: {known}.")
        names.update([name for name in found if len(name) == len(part.strip())] or found)
    kept: list[pd.DataFrame] = []
    for table in tables:
        own = table["measure"].isin(names)
        kept.append(table[own if own.any() else table["main"]])
    if sum(table["measure"].nunique() for table in kept) > MOST_MEASURES:
        raise InputError(f"the limit is {MOST_MEASURES} measures. Choose fewer with --measure.")
    return pd.concat(kept, ignore_index=True)
