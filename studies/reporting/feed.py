"""From the store to a report's evidence, in the same way for every protocol."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from ...analysis.report.evidence import Call, Conversation, Digest, Evidence, Model
from ...engine.arms import Arm
from ...engine.conversation import Item, Row
from ...engine.keys import canonical
from ...providers.settings import ModelSettings, ProviderSettings
from ...store.reader import Stored
from ..imports.wave import IMPORTED
from ..prompting.answers.reasons import REASONS, reason_of
from ..protocol import Protocol
from ..provenance import timestamp
from ..results import Results
from .privacy import portable, portable_origin
from .prompts import prompts

MOST_LISTED = 500_000
SAMPLE = 50_000
"""A study with more conversations than the first number lists about this many."""
_ARMS_AT_ONCE = 128
_Found = Iterator[tuple[Arm, Stored, Row]]


def evidence(
    protocol: Protocol,
    results: Results,
    arms: Sequence[Arm],
    *,
    of_arm: Callable[[Arm], Mapping[str, object]] | None = None,
    of_item: Callable[[Item], Mapping[str, Sequence[str]]] | None = None,
    extra: Iterable[Conversation] = (),
    digest: Callable[[Conversation], Digest] | None = None,
    alone: bool = False,
) -> Evidence:
    """`of_arm` and `of_item` give more filters. `extra` are answers from outside the store.

    Unless `alone`, the other waves' answers are listed too.
    """
    study, origin = protocol.study, portable_origin(results.provenance(arms))
    origin = replace(origin, wave=results.label) if results.waves[1:] or alone else origin
    planned = Counter[str]()
    for arm in arms:
        planned[arm.model] += results.size(arm)
    names = [] if alone else results.waves
    others = [results.in_wave(name) for name in names if name != results.wave.name]
    waves = [(results, arms), *((wave, wave.arms) for wave in others)]
    size = sum(wave.counts(arm).total() for wave, its in waves for arm in its)
    share = SAMPLE / size if size > MOST_LISTED else 1

    def conversations() -> Iterator[Conversation]:
        for wave, its in waves:
            named = {"wave": wave.label} if others else {}
            known = {arm.place: of_arm(arm) for arm in arms} if of_arm else {}
            variants = {a: {**a.variant, **known.get(a.place, {}), **named} for a in its}
            for arm, stored, row in _listed(wave.protocol, wave, its, share):
                calls = [_call(call) for call in wave.calls(arm, stored)]
                status = row["status"]
                reason, is_finished = reason_of(status, row), stored.lineage in wave.lineages(arm)
                if not is_finished:
                    status, reason = "pending", None
                counted = is_finished and wave is results
                variant = variants[arm]
                yield Conversation(
                    arm.model, variant, stored.item, status, reason, row, calls, counted
                )

    second = sorted({*origin.reported, *(name for arm in arms for name in arm.asks)} - {*planned})
    return Evidence(
        origin,
        models=[
            Model(
                name, _provider(model.provider, study.providers[model.provider]), _asked_for(model)
            )
            for name in (*planned, *second)
            if (model := study.models.get(name))
        ]
        + [Model(name, "imported", name) for name in origin.imported if name not in study.models],
        planned=planned,
        conversations=chain(conversations(), (one._replace(counted=False) for one in extra)),
        ended=_ended(results, arms) if share < 1 else None,
        prompts=list(prompts(results, arms)),
        reasons={str(reason): meaning for reason, meaning in REASONS.items()},
        of_item=of_item,
        digest=digest,
    )


def _listed(protocol: Protocol, results: Results, arms: Sequence[Arm], share: float) -> _Found:
    """Item by item within a variant, since the models' answers to one prompt compress together.

    A sample takes the same items, or else the same variants, of every model.
    """
    alike: defaultdict[bytes, list[Arm]] = defaultdict(list)
    for arm in arms:
        alike[canonical(dict(arm.variant))].append(arm)
    of_items = results.item_count >= len(alike)

    def drawn(name: bytes) -> bool:
        return share == 1 or zlib.crc32(name) * 2654435761 % 2**32 < share * 2**32

    for variant, group in alike.items():
        if not (of_items or drawn(variant)):
            continue
        remaining = iter(group)
        while batch := list(islice(remaining, _ARMS_AT_ONCE)):
            for arm, stored, row in _side_by_side(protocol, results, batch):
                if not of_items or drawn(stored.item["id"].encode()):
                    yield arm, stored, row


def _side_by_side(protocol: Protocol, results: Results, arms: Sequence[Arm]) -> _Found:
    streams = [_read(protocol, results, arm) for arm in arms]
    heads = [next(stream, None) for stream in streams]
    for item in results.items() if any(heads) else ():
        for at, head in enumerate(heads):
            if head is not None and head[1].item["id"] == item["id"]:
                yield head
                heads[at] = next(streams[at], None)


def _read(protocol: Protocol, results: Results, arm: Arm) -> _Found:
    readings = protocol.readings(results, arm)
    reading = next(readings, None)
    for stored in results.conversations(arm, False, True):
        row = stored.row | {"status": stored.status}
        row.pop(IMPORTED, None)
        if reading and reading[0] == stored.item["id"]:
            row, reading = reading[1], next(readings, None)
        if stored.calls or stored.lineage in results.lineages(arm):
            yield arm, stored, row


def _ended(results: Results, arms: Sequence[Arm]) -> dict[str, Counter[str]]:
    ended: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for arm in arms:
        for _, status, reason, n in results.ended(arm):
            ended[arm.model][reason_of(status, {"reason": reason}) or "ok"] += n
    return ended


def _call(call: dict[str, Any]) -> Call:
    request = call["request"]
    return Call(
        call["model"],
        [(message["role"], message["content"]) for message in request["messages"]],
        call["text"],
        call["reasoning"],
        list(zip(request.get("candidates", ()), call["masses"] or (), strict=False)),
        {
            "received": call["received"] and timestamp(call["received"], "seconds"),
            "served_model": portable(call["reported"]),
            "upstream": call["upstream"],
            "finish": call["finish"],
            "settings": request["params"] if call["settings"] is None else call["settings"],
        },
        call.get("sources"),
    )


def _provider(name: str, settings: ProviderSettings) -> str:
    """With an address of its own, a kind says only which API was spoken."""
    return f"{name}, {settings.kind} API" if settings.base_url else settings.kind


def _asked_for(model: ModelSettings) -> str:
    revision = f"revision {model.revision}" if model.revision else None
    return ", ".join(filter(None, [portable(model.id), revision, model.precision]))
