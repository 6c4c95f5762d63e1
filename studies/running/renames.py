"""Following models and providers through renames, by what the study's runs had on record."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from ...engine.keys import Keyed
from ...providers.secrets import without_secrets
from ...store.overview import PastRun

Tables = Mapping[str, Mapping[str, Any]]
_ADDRESS = ("kind", "base_url", "region", "project", "folder_id")
HIDDEN = without_secrets("", "key")
"""What stands on record in the place of a secret."""


def names_now(then: Tables, now: Tables) -> dict[str, str]:
    """Today's name of each model of `then`. One that has gone keeps its own, if that is free."""

    def alike(a: Mapping[str, Any], b: Mapping[str, Any], *keys: str) -> bool:
        return all(a.get(key) == b.get(key) for key in keys)

    tests: list[Callable[[str, str], bool]] = [
        lambda old, new: old == new and then[old] == now[new],
        lambda old, new: old == new and alike(then[old], now[new], "provider", "id"),
        lambda old, new: then[old] == now[new],
        lambda old, new: old == new and alike(then[old], now[new], "id"),
        lambda old, new: alike(then[old], now[new], "provider", "id"),
        lambda old, new: alike(then[old], now[new], "id"),
        lambda old, new: old == new,
    ]
    names: dict[str, str] = {}
    for test in tests:
        for old in then:
            free = (new for new in now if new not in names.values() and test(old, new))
            if old not in names and (new := next(free, None)):
                names[old] = new
    return {old: names.get(old) or (f"{old} (earlier)" if old in now else old) for old in then}


class Source(NamedTuple):
    """A model's id at one provider, whatever that provider has been called."""

    keyed: Keyed
    names: tuple[str, ...]
    """The provider's, with the latest last."""
    address: list[object]


Sources = dict[tuple[str, str], Source]
"""By today's name of the provider, and the id."""


def address(provider: Mapping[str, Any]) -> list[object]:
    return [provider.get(key) for key in _ADDRESS]


def keyed_in(run: PastRun) -> dict[str, Keyed]:
    """For each of a run's models."""
    found: dict[str, Keyed] = {}
    for name, model in run.models.items():
        if "provider" not in model:  # A bundle keeps only the ids of models that have gone.
            continue
        provider = run.study["providers"][model["provider"]]
        bodies = without_secrets([model.get("extra_body"), provider.get("extra_body")])
        recorded = run.terms.get("keyed", {}).get(name)
        found[name] = (
            Keyed(*recorded) if recorded else Keyed(model["provider"], HIDDEN in str(bodies))
        )
    return found


def sources(runs: Iterable[PastRun], study: Mapping[str, Any]) -> Sources:
    """What is known of each provider and id of a study, given its runs in order.

    A provider keeps the calls made under its name. One with a new name takes those that were
    sent to its address, if no other has them.
    """
    known: dict[tuple[str, str], Source] = {}
    for run in runs:
        for name, keyed in keyed_in(run).items():
            provider, id = run.models[name]["provider"], run.models[name]["id"]
            before = known.pop((keyed.provider, id), None)
            earlier = [each for each in (before.names if before else ()) if each != provider]
            where = address(run.study["providers"][provider])
            known[keyed.provider, id] = Source(keyed, (*earlier, provider), where)

    tests: list[Callable[[Source, str], bool]] = [
        lambda source, provider: source.names[-1] == provider,
        lambda source, provider: source.address == address(study["providers"][provider]),
        lambda source, provider: source.keyed.provider == provider,
    ]
    wanted = dict.fromkeys((model["provider"], model["id"]) for model in study["models"].values())
    found: Sources = {}
    free = dict(reversed(known.items()))
    for test in tests:
        for provider, id in wanted:
            fits = (key for key, source in free.items() if key[1] == id and test(source, provider))
            if (provider, id) not in found and (key := next(fits, None)):
                found[provider, id] = free.pop(key)
    for provider, id in wanted.keys() - found.keys():
        name = provider
        while (name, id) in known:  # A provider that was renamed still has this name in its keys.
            name += "'"
        found[provider, id] = Source(Keyed(name, secrets=False), (), [])
    return found
