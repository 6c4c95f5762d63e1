"""From a study's tables to providers that can be called."""

import os
from collections.abc import AsyncGenerator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from dotenv import dotenv_values

from ... import providers
from ...engine.questions import Model
from ...providers.calls import SetupError
from ...providers.provider import Provider
from ..errors import InputError
from ..studyfile import StudyFile


def environment(study: StudyFile) -> dict[str, str]:
    """The environment, over `.env` beside the study, over `.env` in the working folder."""
    found: dict[str, str] = {}
    for path in (Path(".env"), study.path.parent / ".env"):
        try:
            values = dotenv_values(path, encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise InputError("this is not UTF-8 text. Save it as UTF-8.", path) from None
        found |= {name: value for name, value in values.items() if value}
    return found | {name: value for name, value in os.environ.items() if value}


@asynccontextmanager
async def connected(
    study: StudyFile, names: Iterable[str], *, join: bool = True
) -> AsyncGenerator[dict[str, Model]]:
    """The named models, with their keys and settings checked. Nothing is sent or started.

    `join` has a provider that runs on a cluster join it, and check its nodes.
    """
    wanted = {name: study.models[name] for name in names}
    env = environment(study)
    async with AsyncExitStack() as stack:
        opened: dict[str, Provider] = {}
        for name in dict.fromkeys(model.provider for model in wanted.values()):
            its = [model for model in wanted.values() if model.provider == name]
            try:
                opened[name] = providers.connect(
                    name, study.providers[name], its, env, study.path.parent
                )
                stack.push_async_callback(opened[name].close)
                if join:
                    await opened[name].open()
            except SetupError as error:
                raise study.error(f"providers.{name}", str(error)) from None
        yield {
            name: Model(
                name,
                model,
                study.providers[model.provider],
                opened[model.provider],
                study.traits(name),
                providers.price(study.providers[model.provider], model),
                study.batched(name),
            )
            for name, model in wanted.items()
        }
