"""Before a run sends anything: what it may do, and whether it must first stop to ask."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ...engine import keys
from ...engine.arms import Arm, Wave
from ...store.records import Share
from ..errors import InputError
from ..imports.wave import waves_of
from ..results import Results, label_of
from .estimate import estimate, total_cost
from .shards import Former, Stores
from .simulation import Turn, survey
from .stored import StoredStudy
from .summary import summarise
from .surprises import FEW, Surprise, bought_again, is_free, mixing, named


class Request(NamedTuple):
    """The flags of a run."""

    limit: int | None = None
    budget: float | Literal["none"] | None = None
    retry_failed: bool = False
    replay: bool = False
    yes: bool = False
    per_wave: bool = False


@dataclass
class Consent:
    wave: Wave
    """Under today's study."""
    arms: list[Arm]
    closed: bool
    replays: bool
    """Whether the rows of `arms` are made again, though their wave is closed."""
    turns: list[Turn]
    rehearsal: bool
    terms: dict[str, Any] = field(default_factory=dict[str, Any])
    """What later runs should know of this one's consent."""


async def consent(
    study: StoredStudy, results: Results, request: Request, former: Former | None
) -> Consent:
    """Raises `InputError` where the user has to say `yes` first."""
    file, stores, name = study.file, study.stores(), results.wave.name
    simulated, turns = await survey(file, stores.own.runs, stores.sources)
    wave = Wave(name, file.models, file.providers, stores.keyed())
    by_arms = results.protocol.limits_arms
    limit = None if by_arms else request.limit
    arms = study.arms(results, request.limit if by_arms else None)
    afresh = any(turn.to_real for turn in turns)
    surprises = list(mixing(turns))

    marks = sorted(wave.made_for(arm) for arm in arms)
    version = keys.digest(*marks, study.items().signature, keys.canonical(limit)).hex()
    runs = [run for run in stores.own.runs if run.wave == name]
    settled = [n for n, run in enumerate(runs) if run.terms.get("settled", not run.terms)]
    runs = runs[max(settled, default=0) :]
    replays = False
    if results.closed:
        arms, more, replays = _closed(study, results, wave, arms, request)
        surprises += more
    elif name not in results.waves:
        surprises += _beginning(study, results, stores, arms, former)
    elif runs and not afresh and all(run.terms.get("version") != version for run in runs):
        shard = study.shard
        surprises += await bought_again(
            results, arms, lambda arm: shard.share(arm, limit), runs, study.only
        )

    if surprises and not request.yes:
        planned = await estimate(study, results, request.limit, afresh)
        calls = sum(model.load.calls for model in planned.models.values())
        cost = total_cost(model.cost for model in planned.models.values())
        price = "an unknown cost" if cost is None else f"about ${max(cost, 0.01 * bool(cost)):,.2f}"
        lines = [f"{each.what} {each.instead}" for each in surprises]
        lines.append(f"It would make about {calls:,.0f} calls, at {price}. Nothing was sent.")
        raise Unconfirmed("\n".join(lines))
    whole = not (request.limit or study.only)
    terms = {"version": version, "settled": whole or bool(surprises)}
    return Consent(wave, arms, results.closed, replays, turns, bool(simulated), terms)


class Unconfirmed(InputError):
    """The run stopped to ask, and sent nothing."""

    def __str__(self) -> str:
        return f"{self.args[0]}\nTo go on, add --yes (in Python, yes=True)."


def _beginning(
    study: StoredStudy, results: Results, stores: Stores, arms: Sequence[Arm], former: Former | None
) -> list[Surprise]:
    name, shard = results.wave.name, study.shard
    imported = waves_of(results.imported.index).values() if results.imported else ()
    known = list(dict.fromkeys([*imported, *(run.wave for run in stores.runs)]))
    size = sum(results.reader.size(share) for arm in arms if (share := shard.share(arm)))
    costly = size > FEW and not all(is_free(study.file, arm.lane) for arm in arms)
    if former and costly:
        what = f"{former.path} holds answers of these models, and its study file is gone."
        return [Surprise(what, f"If that is this study's, rename it to {study.file.store.name}.")]
    latest, pending = (known or [name])[-1], 0
    if results.waves and latest in (name, results.waves[-1]):
        last = results.in_wave(latest := results.waves[-1], exactly=True)
        begun = {arm.model for arm in last.arms if last.stored(arm)}
        chosen = {arm.model for arm in study.arms(last)}
        pending = summarise(
            last, [a for a in last.arms if a.model in begun | chosen], shard
        ).pending
    elif name not in known and known:
        pending = size  # Other shards have begun a wave, and this one has not.
    if pending:
        what = f"This would begin {named(name)}, and close {named(latest)} with {pending:,} "
        instead = f"To finish that first, use --wave {label_of(latest, known)}."
        return [Surprise(f"{what}conversations still pending.", instead)]
    if not name and known and name not in known and costly:
        what = f"Without --wave, this would ask everything afresh, after {named(latest)}."
        return [Surprise(what, "Name that wave with --wave, or a new one.")]
    return []


def _all_whole(results: Results) -> bool:
    reader, name = results.reader, results.wave.name
    return not results.restored or reader.as_in(name, whole=True).size(Share()) == reader.as_in(
        name
    ).size(Share())


def _closed(
    study: StoredStudy, results: Results, today: Wave, wanted: Sequence[Arm], request: Request
) -> tuple[list[Arm], list[Surprise], bool]:
    """A closed wave gets only what it lacks, and only where today's study asks the very same.

    Returns those arms, what to ask the user, and whether their rows are to be made again.
    """
    limit = None if results.protocol.limits_arms else request.limit

    def left(arms: Sequence[Arm]) -> int:
        summary = summarise(results, arms, study.shard, limit)
        return summary.pending + (summary.failed if request.retry_failed else 0)

    # Rows whose items are lost could not be made again, and a function may have changed unseen.
    replays = request.replay and request.yes and not study.in_memory
    replays = replays and _all_whole(results)
    if not (left(wanted) or replays):
        return [], [], False
    now = {arm.place: arm for arm in study.protocol.arms(results)}
    same = {
        old: new
        for old in wanted
        if (new := now.get(old.place)) and new.asks == old.asks
        if today.made_for(new) == results.fingerprint(old)
        if all(today.marks.get(x) == results.wave.marks.get(x) for x in results.second_models(old))
    }
    name, latest = results.wave.name, results.waves[-1]
    closed = f"T{named(name)[1:]} closed when a later one began"
    instead = f"For the latest wave, use --wave {label_of(latest, results.waves)}."
    if not ((count := left([*same])) or (replays and same)):
        raise InputError(
            f"{closed}, and what it lacks was asked with other models, prompts or settings than "
            f"the study has now. To finish it, put those back. {instead}"
        )
    what = f"{closed}. This would put today's answers into it, in {count:,} conversations."
    only_judged = all(arm.host for arm in same if left([arm])) and not replays
    return [*same.values()], [] if only_judged else [Surprise(what, instead)], replays
