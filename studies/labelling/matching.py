"""Which verdict each label belongs to, whatever its model was called when the sheet was drawn."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

from ...engine.arms import Arm
from ...engine.keys import canonical
from ..results import Results
from .judged import CONVERSATION, Judged, conversation
from .labels import Label, no_reply

_Models = Mapping[str, Mapping[str, Any]]


class Matching:
    def __init__(self, labels: Mapping[str, Label], results: Results, arms: Sequence[Arm]) -> None:
        """Refuse a label of no conversation that the study has had, in any wave."""
        self._labels, self._wave = labels, results.wave.name
        now = {name: {"id": name} for name in results.names}
        now |= {name: {"id": model.id} for name, model in results.models.items()}
        versions = [*(study.get("models", {}) for study in results.reader.studies()), now]
        self.waves: dict[str, str] = {}
        """The wave of each labelled conversation."""
        used = Counter[str]()
        unmet = {id[CONVERSATION] for id in labels}
        names = dict.fromkeys(name for models in versions for name in models)
        for wave in dict.fromkeys([self._wave, *results.waves]):
            if not unmet:
                break
            stood = results.in_wave(wave)
            variants = {canonical(arm.variant): arm.variant for arm in (*arms, *stood.arms)}
            askings = [None, *product(names, variants.values())]
            for item in stood.items():
                if not unmet:
                    break
                for asking in askings:
                    if (found := conversation(wave, asking, item["id"])) in unmet:
                        unmet.remove(found)
                        self.waves[found] = wave
                        used.update(asking[:1] if asking else ())
        for id, label in labels.items():
            if id[CONVERSATION] in unmet:
                raise no_reply(id, label.path, label.line)
        self._names = {
            model: [name for name in sorted(its, key=lambda name: -used[name]) if used[name]]
            or its[:1]
            for model, its in _names(versions).items()
        }

    def forms(self, one: Judged) -> dict[str, Judged]:
        """By id, the verdict as sheets have shown it. A new sheet shows the first."""
        forms = map(one.named, self._names[one.arm.model]) if one.arm else [one]
        return {form.id(self._wave): form for form in forms}

    def option(self, forms: Mapping[str, Judged]) -> int | None:
        """What a person chose, among the options in the study's own order."""
        for id, form in forms.items():
            if label := self._labels.get(id):
                return form.order[label.option] if form.order else label.option
        return None


def _names(versions: Iterable[_Models]) -> dict[str, list[str]]:
    """Each model of the last version, with all its names, oldest first.

    A former name had the same id, and never stood beside the present one. An id's digest of the
    reply keeps a label from going to another model of that id.
    """
    by_id: defaultdict[str, dict[str, None]] = defaultdict(dict)
    beside: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    ids: dict[str, str] = {}
    for models in versions:
        ids = {name: str(table.get("id", name)) for name, table in models.items()}
        for name, id in ids.items():
            by_id[id][name] = None
            beside[name, id] |= {other for other in ids if other != name and ids[other] == id}
    return {name: [n for n in by_id[id] if n not in beside[name, id]] for name, id in ids.items()}
