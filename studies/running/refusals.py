"""Doing without a parameter that hustings added to a model's requests, and its server refused.

The parameter joins the model's `refused`, which enters no call's key. A run records its study, so
the store remembers it for every later command. What the user set is never dropped.
"""

import logging
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, cast

from ...engine.questions import Model
from ...providers.settings import Droppable, ModelSettings
from ...store import history
from ..studyfile import StudyFile
from .shards import shard_stores

log = logging.getLogger(__name__)


class Refusals:
    def __init__(self, file: StudyFile, store: Path, own_protocol: bool) -> None:
        """In the user's `own_protocol`, every parameter is the user's."""
        self._file, self._own_protocol = file, own_protocol or ".py:" in file.protocol
        self._store = store
        self.news: list[str] = []
        """What the user should hear of each refusal."""
        self._new: list[tuple[str, Droppable]] = []
        self._heard: set[tuple[str, Droppable]] = set()

    @property
    def _stores(self) -> list[Path]:
        return list(dict.fromkeys([self._store, self._file.store, *shard_stores(self._file)]))

    def recall(self) -> None:
        """Give the study's models what earlier runs learnt of them."""
        for path in self._stores:
            for _, _, who, table in _recorded(path):
                for parameter in table.get("refused", ()):
                    for name in self._file.models:
                        if self._who(name) == who and self._is_ours(name, parameter):
                            self._drop(name, parameter)

    def watch(self, models: Mapping[str, Model], wind_down: Callable[[], None]) -> None:
        """Call `wind_down` when a run must begin again. It must let the calls in flight end."""

        def refused(settings: ModelSettings, parameter: Droppable) -> None:
            if parameter == "top_logprobs" and parameter in settings.refused:
                parameter = "logprobs"  # The short list is refused too.
            for name, model in models.items():
                if model.settings is settings and (name, parameter) not in self._heard:
                    self._heard.add((name, parameter))
                    if parameter not in settings.refused and self._can_drop(name, parameter):
                        self.news.append(f"{name} refuses {_WORDS[parameter]}.")
                        log.info("%s", self.news[-1])
                        self._new.append((name, parameter))
                        wind_down()

        for model in models.values():
            model.provider.on_refusal = refused

    def adopt(self) -> bool:
        """Change the study's models by what was refused, and say whether anything was."""
        new, self._new = self._new, []
        for refuser, parameter in new:
            for name in self._file.models:
                if self._who(name) == self._who(refuser) and self._is_ours(name, parameter):
                    self._drop(name, parameter)
        return bool(new)

    def _can_drop(self, name: str, parameter: Droppable) -> bool:
        if not self._is_ours(name, parameter):
            return False
        # Written answers would take the place of all the scored ones, and be paid for.
        return parameter != "logprobs" or not any(
            history.has_scored(
                path, {(run, its) for run, its, who, _ in _recorded(path) if who == self._who(name)}
            )
            for path in self._stores
        )

    def _is_ours(self, name: str, parameter: Droppable) -> bool:
        model = self._file.models[name]
        if parameter == "top_logprobs":
            return model.top_logprobs is None
        if self._own_protocol or getattr(model, parameter) is not None:
            return False
        settings = {k: v for k, v in self._file.data.items() if k not in ("providers", "models")}
        return not _asks_for(settings, parameter, (name, None) if model.respondent else (name,))

    def _who(self, name: str) -> tuple[object, ...]:
        return _who(self._file.data, self._file.data["models"][name])

    def _drop(self, name: str, parameter: Droppable) -> None:
        file = self._file
        refused = sorted({*file.models[name].refused, parameter})
        file.data["models"][name]["refused"] = refused
        file.models[name] = file.models[name].model_copy(update={"refused": refused})
        if name in file.respondents:
            file.respondents[name] = file.models[name]


_WORDS = {
    "temperature": "a temperature, and goes on at its server's default",
    "top_logprobs": "a long top list, and goes on with five",
    "logprobs": "logprobs, and goes on with written answers, which may take more calls",
}


def _recorded(path: Path) -> Iterator[tuple[int, str, tuple[object, ...], dict[str, Any]]]:
    for run, study in history.studies(path).items():
        for name, table in study.get("models", {}).items():
            yield run, name, _who(study, table), table


def _who(study: Mapping[str, Any], model: Mapping[str, Any]) -> tuple[object, ...]:
    """All that decides what a model refuses, whatever it and its provider are called."""
    kind = study.get("providers", {}).get(model.get("provider"), {}).get("kind")
    return kind, *map(model.get, ("id", "thinking", "reasoning_effort"))


def _asks_for(value: object, parameter: str, models: tuple[str | None, ...]) -> bool:
    """Whether a protocol's settings name the parameter, as a stage's `temperature = 0` and
    `rating = "logprobs"` do. A table without a `model` (None) is about the respondents."""
    if isinstance(value, list):
        return any(_asks_for(each, parameter, models) for each in cast("list[object]", value))
    if not isinstance(value, dict):
        return False
    table = cast("dict[str, object]", value)
    if (parameter in table or table.get("rating") == parameter) and table.get("model") in models:
        return True
    return _asks_for(list(table.values()), parameter, models)
