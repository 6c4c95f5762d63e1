"""The inputs whose text a site withholds. It remembers them, so no later build publishes one."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ....analysis.site.records import Omitted
from ...errors import InputError
from ...study import Study
from ..destination import sha256
from ..inputs import Inputs

NONE = "none"


class LeftOut:
    def __init__(
        self, studies: Mapping[str, Study], without: Sequence[str], earlier: Sequence[Omitted]
    ) -> None:
        """`without` adds to the `earlier` files, or with "none" takes their place."""
        kept = set[Omitted]() if NONE in without else {*earlier}
        inputs = {name: Inputs(study.file) for name, study in studies.items()}
        named = {path for file in without if file != NONE for path in _meant(file, inputs)}
        self.files: dict[str, list[Path]] = {}
        """For each study that reads any."""
        found = set[Omitted]()
        for name, own in inputs.items() if named or kept else ():
            for path, place in own.places.items():
                one = Omitted(name, place, sha256(path))
                if path in named or any(map(one.continues, kept)):
                    self.files.setdefault(name, []).append(path)
                    found.add(one)
        self.records = sorted(kept | found)
        self._grew = not found <= {*earlier}

    def needs(self, study: str) -> bool:
        """Whether the text might be published if this study were passed over as unreadable."""
        return self._grew or any(one.study == study for one in self.records)


def _meant(file: str, inputs: Mapping[str, Inputs]) -> list[Path]:
    found: list[Path] = []
    errors: list[InputError] = []
    for own in inputs.values():
        try:
            found += own.named([file])
        except InputError as error:
            errors.append(error)
    if errors and not found:
        raise errors[0]
    return found
