"""What a run would buy or mix that its user may not expect. It stops there, unless told `yes`."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ... import providers
from ...engine.arms import Arm
from ...engine.conversation import Item
from ...engine.dryrun import dry_run
from ...store.overview import PastRun
from ...store.reader import Answered
from ...store.records import Share
from ..results import Results
from ..studyfile import StudyFile
from .renames import names_now
from .simulation import Turn

_SAMPLE = 200
FEW = 20
"""So few conversations can always be asked again."""
_PILOT = 100
"""So can this many, or any that cost under a dollar, while they are under half of the study."""


class Surprise(NamedTuple):
    what: str
    instead: str
    """What the user may have meant."""


def mixing(turns: Sequence[Turn]) -> Iterator[Surprise]:
    if real := ", ".join(turn.model for turn in turns if turn.to_real):
        yield Surprise(
            f"The stored answers of {real} are the simulator's, and the study now names a real "
            "server. Going on sets them aside, with what they cost, and asks everything afresh.",
            "To keep the rehearsal, give this run a store of its own with --store.",
        )
    if simulated := ", ".join(turn.model for turn in turns if not turn.to_real):
        yield Surprise(
            f"The stored answers of {simulated} are real, and the study now names the simulator, "
            "whose answers would mix with them.",
            "Rehearse in a store of its own, with --store rehearsal.db.",
        )


def named(wave: str) -> str:
    return f"the wave {wave!r}" if wave else "the unnamed wave"


def is_free(file: StudyFile, name: str) -> bool:
    if not (model := file.models.get(name)):
        return True  # It is imported.
    price = providers.price(file.providers[model.provider], model)
    return price is not None and not price.cost(1, 1)


async def bought_again(
    results: Results,
    arms: Sequence[Arm],
    share: Callable[[Arm], Share | None],
    runs: Sequence[PastRun],
    only: Sequence[str],
) -> list[Surprise]:
    """Whether running `arms` asks again most of what respondents have answered in this wave.

    A sample of the stored conversations is had again under today's study, on stored replies.
    `runs` are the wave's, from the last that settled what its study is.
    """
    file: StudyFile = results.protocol.study
    then = {name: table for run in runs for name, table in run.models.items()}
    names = names_now(then, file.for_the_record()["models"])
    models = [old for old, new in names.items() if not only or new in only]
    count, sample = results.reader.answered(results.wave.name, runs[0].started, models, _SAMPLE)
    by_model: dict[str, list[Arm]] = defaultdict(list)
    for arm in arms:
        by_model[arm.model].append(arm)
    items = results.reader.successors(results.wave.name, {each.item_id for each in sample})
    held, lost, whose = set[bytes](), set[bytes](), set[str]()
    for each in sample:
        arm = _successor(each, by_model[names[each.model]])
        found = items.get(each.item_id)
        part = arm and share(arm)
        if arm and found and not (part and found[1] % part.modulus == part.residue):
            continue  # It is another shard's.
        held.update(each.calls)
        if arm and found and part and found[0] <= part.limit and not is_free(file, arm.model):
            item: Item = found[2]
            replayed = await dry_run(results.reader, results.wave, arm, item)
            if replayed.waits == arm.model and (gone := set(each.calls) - replayed.found):
                lost |= gone
                whose.add(arm.model)
    if 2 * len(lost) <= len(held):
        return []
    costs = [call["cost"] for key in lost if (call := results.reader.call(key))]
    cheap = None not in costs and sum(costs) * count / len(sample) < 1
    is_pilot = 2 * count < results.item_count * sum(
        not only or a.model in only for a in results.arms
    )
    if count <= FEW or (is_pilot and (cheap or count <= _PILOT)):
        return []
    causes = _edits(runs[0].study, file.for_the_record(), names)
    what = (
        f"After an edit to {causes}, this would ask {', '.join(sorted(whose))} again for "
        f"{len(lost) / len(held):.0%} of the replies in {count:,} stored conversations."
    )
    instead = "Undoing the edit costs nothing. To keep both sets of answers, use --wave NAME."
    return [Surprise(what, instead)]


def _successor(old: Answered, arms: Sequence[Arm]) -> Arm | None:
    """The arm of the same variant, or else of one that only says more or less of it."""
    was = old.variant.items()
    return next((arm for arm in arms if arm.variant == old.variant), None) or next(
        (arm for arm in arms if was <= arm.variant.items() or arm.variant.items() <= was), None
    )


def _edits(then: Mapping[str, object], now: Mapping[str, object], names: Mapping[str, str]) -> str:
    """The keys of the study file that differ."""

    def flat(study: Mapping[str, object], renamed: Mapping[str, str]) -> dict[str, object]:
        cells = {k: v for k, v in study.items() if k not in ("providers", "models")}
        for group in ("providers", "models"):
            tables: Mapping[str, Mapping[str, object]] = study.get(group, {})  # pyright: ignore
            for name, table in tables.items():
                shown = renamed.get(name, name) if group == "models" else name
                cells |= {f"{group}.{shown}.{key}": value for key, value in table.items()}
        return cells

    was, current = flat(then, names), flat(now, {})
    differing = [key for key in current | was if current.get(key) != was.get(key)]
    more = f" and {len(differing) - 4} more keys" if differing[4:] else ""
    return ", ".join(differing[:4]) + more or "an input file, the protocol or extra_body"
