"""Labels for a bundle that withholds text: only ids and labels, since a sheet quotes prompts."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from string import ascii_uppercase

from ..files import write_table
from ..labelling.labels import REDACTED, read_labels
from ..labelling.matching import Matching
from ..study import Study


def write_labels(whole: Study, redacted: Study, sheets: Mapping[Path, Path]) -> None:
    """Write each of the `sheets` of the `whole` study to its place in the bundle.

    A reply that lost a quotation has another id, so each sheet lists those that changed.
    """
    changed = dict(_changed_ids(whole, redacted))
    for sheet, target in sheets.items():
        labels = read_labels([sheet], whole.protocol.rubrics)
        letters = {id: ascii_uppercase[label.option] for id, label in labels.items()}
        rows = [
            {"id": id, "label": letters.get(id), REDACTED: changed.get(id)}
            for id in letters | changed
        ]
        # A table needs a row, and one without a label is passed over.
        write_table(target, dict.fromkeys(("id", "label", REDACTED), str), rows or [{"id": "none"}])


def _changed_ids(whole: Study, redacted: Study) -> Iterator[tuple[str, str]]:
    pairs = zip(_ids(whole), _ids(redacted), strict=True)
    return ((before, after) for before, after in pairs if before != after)


def _ids(study: Study) -> Iterator[str]:
    protocol = study.protocol
    labels = read_labels(protocol.sheets, protocol.rubrics)
    with study.results() as every:
        for results in map(every.in_wave, every.waves):
            protocol, arms = results.protocol, results.arms
            matching = Matching(labels, results, arms)
            for one in protocol.judged(results, arms):
                yield from matching.forms(one)
