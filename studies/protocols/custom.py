"""A user's own protocol: one `async def conversation(chat, item)` that returns a row."""

import ast
import inspect
import sys
import textwrap
import traceback
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any

from ...engine.arms import Arm
from ...engine.conversation import Converse
from ..errors import InputError, suggest
from ..results import Results
from ..studyfile import StudyFile
from .bases.freeform import FreeForm


class Custom(FreeForm):
    def __init__(self, study: StudyFile, conversation: Converse | None) -> None:
        super().__init__(study)
        if conversation is None:
            file, _, name = study.protocol.rpartition(":")
            path = study.resolve(file, "protocol")
            source = path.read_bytes()
            conversation = _function(path, source, name.strip())
            self._recipe = [name, sha256(source.replace(b"\r\n", b"\n")).hexdigest()]
        else:
            self._recipe = ["in memory"]
        if not inspect.iscoroutinefunction(conversation):
            problem = "a conversation is an `async def` that takes (chat, item) and returns a dict."
            raise study.error("protocol", problem)
        self._conversation: Converse = conversation
        for name in _models_named(conversation):
            study.check_model(name, "protocol")

    def arms(self, results: Results) -> list[Arm]:
        return self.crossed(lambda _model, _language: (self._conversation, self._recipe))


def _models_named(conversation: Converse) -> list[str]:
    """The names in its `chat.model("NAME")`. One that is computed shows only once it is asked."""
    try:
        source = inspect.getsource(conversation)
        tree = ast.parse(textwrap.dedent(source))
    except (OSError, SyntaxError, TypeError):
        return []
    chat = next(iter(inspect.signature(conversation).parameters), "")
    return [
        node.args[0].value
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func) == f"{chat}.model" and node.args
        if isinstance(node.args[0], ast.Constant) and isinstance(node.args[0].value, str)
    ]


def _function(path: Path, source: bytes, name: str) -> Any:
    # Run from the very bytes that are fingerprinted: a cached .pyc could be of older ones.
    module = ModuleType(f"hustings_protocol_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if (folder := str(path.parent.resolve())) not in sys.path:
        sys.path.append(folder)  # Last, so that its neighbours can be imported but shadow nothing.
    try:
        exec(compile(source, str(path), "exec"), vars(module))
    except Exception as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)
        ]
        line = lines[-1] if lines else getattr(error, "lineno", None)
        problem = f"{type(error).__name__}: {error}. Mend the file, and run again."
        raise InputError(problem, path, f"line {line}" if line else "") from None
    if not hasattr(module, name):
        known = [key for key, value in vars(module).items() if inspect.iscoroutinefunction(value)]
        raise InputError(f"there is no function {name!r}. {suggest(name, known)}", path)
    return getattr(module, name)
