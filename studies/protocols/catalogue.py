"""The protocols by name. Each is imported only when a study uses it."""

from importlib import import_module
from pathlib import Path
from typing import Any

from ...engine.conversation import Converse
from ..errors import suggest
from ..protocol import Protocol
from ..studyfile import StudyFile

PROTOCOLS = (
    "assessment",
    "compass",
    "classify",
    "prompts",
    "tagging",
    "prompt-search",
    "audit",
    "survey",
)
EXPERIMENTS = ("censorship", "asker", "pushback", "sources")
"""Further starters, which are studies of the protocol `prompts`."""
STARTERS = (*PROTOCOLS, *EXPERIMENTS)


def starter(name: str) -> Path:
    """The folder that `hustings init` copies."""
    if name in EXPERIMENTS:
        return starter("prompts").with_name("experiments") / name
    return Path(__file__).parent / name.replace("-", "_") / "starter"


def protocol_of(study: StudyFile, conversation: Converse | None = None) -> Protocol:
    """Check the study, and make its protocol: `conversation` if given, else the one it names."""
    name = study.protocol.strip()
    if conversation or ".py:" in name:
        from .custom import Custom

        study.check(Custom.keys)
        return Custom(study, conversation)
    name = name.lower().replace("_", "-")
    if name not in PROTOCOLS:
        if not name:
            study.check_keys([key for key in study.data if not _looks_like_protocol(key)])
        problem = f"unknown protocol {name!r}." if name else "the key is missing."
        remedy = f'{suggest(name, PROTOCOLS)} One of your own is "FILE.py:FUNCTION".'
        if name in EXPERIMENTS:
            remedy = f'`hustings init {name}` writes that experiment, with protocol = "prompts".'
        raise study.error("protocol", f"{problem} {remedy}")
    module: Any = import_module(f".{name.replace('-', '_')}", __package__)
    study.check(module.PROTOCOL.keys)
    return module.PROTOCOL(study)


def _looks_like_protocol(key: str) -> bool:
    return key == "protocol" or suggest(key, ["protocol"]).startswith("Did you mean")
