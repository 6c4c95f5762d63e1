"""Telling a rehearsal on the simulator from the real thing, before their answers can mix."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from ...providers.settings import ModelSettings, ProviderSettings
from ...store.overview import Overview, PastRun
from ..studyfile import StudyFile
from .renames import Sources, address

_LOOPBACK = ("127.0.0.1", "localhost")


class Turn(NamedTuple):
    """A model that answered from the simulator and will not now, or the other way round."""

    model: str
    to_real: bool


async def is_simulator(provider: ProviderSettings) -> bool | None:
    """None if nothing answers there. Only this machine is asked, since it listens nowhere else."""
    url = provider.base_url[0] if isinstance(provider.base_url, list) else provider.base_url
    parts = urlsplit(url or "")
    if parts.scheme != "http" or parts.hostname not in _LOOPBACK:
        return False
    import aiohttp

    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(5)) as session,
            session.options(f"http://{parts.netloc}/", allow_redirects=False) as reply,
        ):
            return "Hustings-Simulator" in reply.headers
    except (aiohttp.ClientConnectorError, TimeoutError):
        return None
    except aiohttp.ClientError:
        return False


def answers_of(run: PastRun, sources: Sources, model: ModelSettings) -> list[str]:
    """The names under which a model of today's study answered in a run."""
    id, source = model.id, sources[model.provider, model.id]
    return [
        name
        for name, table in run.models.items()
        if name in run.simulated and table["id"] == id and table.get("provider") in source.names
    ]


async def survey(
    file: StudyFile, runs: Sequence[PastRun], sources: Sources
) -> tuple[set[str], list[Turn]]:
    """The models that are known to be simulated now, and those that have changed sides."""
    simulated: set[str] = set()
    turns: list[Turn] = []
    providers = file.for_the_record()["providers"]
    rehearsed = any(any(run.simulated.values()) for run in runs)
    for name, model in file.models.items():
        provider = file.providers[model.provider]
        last = [(run, old) for run in runs for old in answers_of(run, sources, model)][-1:]
        if not last:
            simulated |= {name} if rehearsed and await is_simulator(provider) else set()
            continue
        ((run, old),) = last
        now = was = run.simulated[old]
        # At the same address, only the simulator itself can be missed: a proxy never showed as one.
        moved = _address(run, old) != address(providers[model.provider])
        if moved or run.models[old]["provider"] in run.terms.get("simulators", ()):
            now = was if (found := await is_simulator(provider)) is None else found
        simulated |= {name} if now else set()
        turns += [Turn(name, was)] if now != was else []
    return simulated, turns


def rehearsed_only(stores: Sequence[Overview], sources: Sources, file: StudyFile) -> Path | None:
    """A store whose answers of a model are simulated, where another's are real."""
    for model in file.models.values():
        last = [
            (store, *found[-1])
            for store in stores
            if (found := [(r, n) for r in store.runs for n in answers_of(r, sources, model)])
        ]
        real = [store for store, run, name in last if not run.simulated[name]]
        ended = {run.uid for store in real for run in store.runs}  # They have set those aside.
        for store, run, name in last if real else ():
            if run.simulated[name] and run.uid not in ended:
                return store.path
    return None


def _address(run: PastRun, model: str) -> list[object]:
    return address(run.study["providers"][run.models[model]["provider"]])
