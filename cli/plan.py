"""`hustings plan`: check a study, show its prompts, and estimate what is left of it."""

import argparse
import asyncio
import json
import re
from dataclasses import asdict
from math import ceil
from typing import Any

from ..providers import deprecated
from ..studies import InputError, Study
from ..studies.plan import Plan, plan
from ..studies.printable import plain
from ..studies.running.connections import connected
from ..studies.running.estimate import (
    DOUBTFUL,
    FIRST_TOKEN_SECONDS,
    TOKENS_A_SECOND,
    Load,
    total_cost,
)
from ..studies.running.rehearsal import PROSE_TOKENS
from .formats import duration, money, short, table
from .options import add_models, add_study, command, study_of
from .terminal import err, out

_LONGEST_PROMPT = 1500


def arguments(parser: argparse.ArgumentParser) -> None:
    add_study(parser, wave="estimate this wave, which may be new")
    add_models(parser)
    parser.add_argument("--json", action="store_true", help="print the estimates as JSON")


def execute(args: argparse.Namespace) -> int:
    study = study_of(args)
    study.use_models(args.only)
    study.protocol.check_runnable()
    estimate = asyncio.run(plan(study))
    if args.json:
        groups: dict[str, object] = {"models": estimate.models, "providers": estimate.providers}
        groups |= {"power": _power(estimate)} if estimate.outlook else {}
        groups |= {"stop_early": _saved(estimate)} if estimate.savings else {}
        print(json.dumps(groups, default=asdict, indent=2))
    else:
        _prompts(estimate)
        _tables(estimate)
        _verdict(study, estimate, args)
        _stopping(estimate)
        _outlook(estimate)
    for name, model in study.file.models.items():
        if deprecated(study.file.providers[model.provider], model):
            warning = f"{model.id} is deprecated. Once it is gone, nobody can repeat this study."
            err.print(plain(f"Model {name}: {warning}"), style="yellow", soft_wrap=True)
    # A study can be priced before its keys are at hand, so these are not yet errors.
    for problem in asyncio.run(_not_ready(study)):
        err.print(plain(f"Before it can run: {problem}"), style="yellow", soft_wrap=True)
    return 0


async def _not_ready(study: Study) -> list[str]:
    problems: list[str] = []
    for provider in study.file.providers:
        names = [name for name, model in study.file.models.items() if model.provider == provider]
        try:
            async with connected(study.file, names, join=False):
                pass
        except InputError as error:
            problems.append(str(error))
    return problems


def _say(text: str, style: str = "") -> None:
    out.print(plain(text), style=style, soft_wrap=True)


def _prompts(estimate: Plan) -> None:
    for arm, item, calls in estimate.samples:
        variant = [f"{key} {value}" for key, value in arm.variant.items()]
        _say(f"== {' · '.join([arm.model, *variant, item['id']])}", "bold")
        for number, (model, call, _) in enumerate(calls[:4], 1):
            scored = f", scoring {', '.join(call.candidates)}" if call.candidates else ""
            asked = "" if model == arm.model else f", to {model}"
            _say(f"-- call {number}{asked}{scored}", "bold cyan")
            text = re.sub(r"(\[reply \d+\])~+", r"\1", call.messages[-1]["content"])
            _say(text[:_LONGEST_PROMPT] + (" […]" if len(text) > _LONGEST_PROMPT else ""))
        _say("")


def _amounts(load: Load) -> list[str]:
    return [f"{load.calls:,.0f}", short(load.input_tokens), short(load.output_tokens)]


def _tables(estimate: Plan) -> None:
    models = table("model", "conversations", "calls", "in", "out", "cost", "from")
    for name, model in estimate.models.items():
        basis = "the store" if model.measured else "guesses"
        left = f"{model.conversations:,}"
        models.add_row(plain(name), left, *_amounts(model.load), money(model.cost), basis)
    providers = table("provider", "calls", "in", "out", "cost", "time")
    providers.add_column("held back by")
    for name, each in estimate.providers.items():
        time = "unknown" if each.hours is None else duration(each.hours * 3600)
        row = [*_amounts(each.load), money(each.cost), time, plain(each.bottleneck)]
        providers.add_row(plain(name), *row)
    for shown in (models, providers):
        out.print(shown)
        _say("")


def _verdict(study: Study, estimate: Plan, args: argparse.Namespace) -> None:
    models = estimate.models
    if not any(model.conversations for model in models.values()):
        _say("Nothing is left to do.")
        return
    name, slowest = max(estimate.providers.items(), key=lambda each: each[1].hours or 0.0)
    untimed = [key for key, each in estimate.providers.items() if each.hours is None]
    unknown = [model for model, each in models.items() if each.cost is None]
    known = sum(model.cost or 0.0 for model in models.values())
    cost = "an unknown cost" if unknown and not known else f"about {money(known)}"
    cost = cost.replace("about <", "under ")
    calls = sum(model.load.calls for model in models.values())
    time = "an unknown time" if untimed else duration((slowest.hours or 0.0) * 3600)
    _say(f"Left to do: {calls:,.0f} calls, {cost}, {time}.", "bold")
    if untimed:
        _say(f"The speed of {', '.join(untimed)} depends on the machine. A pilot measures it.")
    else:
        _say(f"The bottleneck is {name}: {slowest.bottleneck}.")
    for key, each in estimate.providers.items():
        if each.gpu_hours:
            _say(
                f"{key} needs about {short(each.gpu_hours)} GPU hours, and the time to load. "
                "Divide by your cluster's GPUs."
            )
    if readers := {name: model for name, model in models.items() if model.reading.calls}:
        more = ceil(sum(model.reading.calls for model in readers.values()))
        dollars = total_cost(model.reading_cost for model in readers.values())
        _say(
            f"If {DOUBTFUL:.0%} of the answers are doubtful, the reader ({', '.join(readers)}) "
            f"adds {more:,} calls{'' if dollars is None else f' and {money(dollars)}'}."
        )
    if unknown:
        _say(f"That leaves out {', '.join(unknown)}: the price is unknown. Give each a `price`.")
    if estimate.reuses:
        _say("These are upper bounds: calls that the store already holds are not sent again.")
    if study.protocol.adaptive:
        _say("This study adds work as results come in, and only its next round is counted.")
    if study.protocol.stopping and study.protocol.stopping.on:
        _say("That is the most it can take: this study stops once its intervals are narrow enough.")
    if not all(model.measured for model in models.values()):
        _say(
            f"Guesses take a long reply as {PROSE_TOKENS} tokens or max_tokens, at "
            f"{TOKENS_A_SECOND} a second after {FIRST_TOKEN_SECONDS} s, and know no limit that "
            f"the study does not state.\nTo measure instead: {command('run', args, '--limit', 5)}"
        )


def _saved(estimate: Plan) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for name, (whole, needed) in estimate.savings.models.items() if estimate.savings else ():
        share, cost = None if needed is None else 1 - needed / whole, estimate.whole_cost.get(name)
        dollars = None if share is None or cost is None else share * cost
        found[name] = {"conversations": whole, "needed": needed}
        found[name] |= {"saved_share": share, "saved_cost": dollars}
    return found


def _stopping(estimate: Plan) -> None:
    if not (savings := estimate.savings):
        return
    known = {name: one for name, one in _saved(estimate).items() if one["needed"]}
    if known:
        setting = "should" if savings.on else "= true under [analysis] would"
        _say(f"\nJudging by the pilot, stop_early {setting} save:", "bold")
        shown = table("model", "conversations", "needed", "saved", "of the cost")
        for name, one in known.items():
            counts = (f"{one[key]:,}" for key in ("conversations", "needed"))
            shown.add_row(
                plain(name), *counts, f"{one['saved_share']:.0%}", money(one["saved_cost"])
            )
        out.print(shown)
    if unknown := [name for name in savings.models if name not in known]:
        _say(
            f"\nThe pilot cannot tell what stop_early would save for {', '.join(unknown)}. That "
            f"takes an outcome that is counted, and --limit {savings.pilot} with stop_early on."
        )


def _power(estimate: Plan) -> list[dict[str, Any]]:
    return [
        {
            "comparison": outlook.title,
            "designs": [
                {
                    "design": name,
                    "smallest_effect": smallest,
                    "corrected": corrected,
                    "added_cost": total_cost(estimate.whole_cost[model] for model in doubled),
                }
                for name, smallest, corrected, doubled in outlook.options
            ],
            "notes": outlook.notes,
        }
        for outlook in estimate.outlook
    ]


def _outlook(estimate: Plan) -> None:
    if not estimate.outlook:
        return
    _say("\nThe smallest effect that the study will find four times in five:", "bold")
    for each in _power(estimate):
        if each["comparison"]:
            _say(f"\n{each['comparison']}", "bold cyan")
        if each["designs"]:
            shown = table("design", "at p < 0.05", "as a finding", "added cost")
            for one in each["designs"]:
                effects = (f"{one[key]:.3f}" for key in ("smallest_effect", "corrected"))
                shown.add_row(one["design"], *effects, money(one["added_cost"]))
            out.print(shown)
        _say(" ".join(each["notes"]))
