"""`hustings bench`: measure a study's models on its own prompts, and project the study."""

import argparse
import asyncio
import math
import sys
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.prompt import Confirm
from rich.table import Table

from ..bench.provider_speed import advice
from ..bench.provider_speed.figures import Level
from ..bench.provider_speed.load import MAX_IN_FLIGHT, Load
from ..bench.provider_speed.sweep import LADDER, Sweep, measure
from ..bench.provider_speed.workload import ASSUMPTION, workloads
from ..engine.budget import Budget
from ..engine.questions import most_output
from ..studies.errors import InputError, suggest
from ..studies.printable import plain
from ..studies.running.connections import connected
from ..studies.study import Study, load
from .terminal import err, out, print_json


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", type=Path)
    loads = parser.add_mutually_exclusive_group()
    loads.add_argument(
        "--concurrency",
        metavar="1,8,64",
        help="conversations in flight (default: climb until throughput stops rising)",
    )
    loads.add_argument("--rate", metavar="5,20", help="conversations begun in a second, instead")
    add("--seconds", type=float, default=10, help="measured at each load (default: %(default)s)")
    add("--model", action="append", metavar="NAME", help="only this model; may be repeated")
    help = "the most that the benchmark may spend (default: the study's cap)"
    add("--budget", type=float, metavar="USD", help=help)
    add("--yes", action="store_true", help="do not ask before spending")
    add("--json", action="store_true", help="print the figures as JSON")
    add("--out", type=Path, metavar="DIR", help="write a page that compares the models")


def execute(args: argparse.Namespace) -> int:
    if not 0 < args.seconds <= 3600:
        raise InputError("give more than 0 and at most 3600.", "--seconds")
    if args.budget is not None and not 0 <= args.budget < math.inf:
        raise InputError("give 0 or more, in US dollars.", "--budget")
    if args.out:
        _check_folder(args.out)
    loads, study = _loads(args), load(args.study)
    if args.out:
        study.file.check_output(args.out)
    cap = study.stores().cap() if args.budget is None else args.budget
    budget = Budget(math.inf if cap is None else cap, 0)
    sweeps: list[Sweep] = []
    try:
        asyncio.run(_bench(study, args, loads, budget, cap, sweeps))
        code = 3 if any(sweep.stopped for sweep in sweeps) else 0
    except KeyboardInterrupt:
        _say(err, "Interrupted.")
        code = 130

    if args.json:
        print_json(advice.records(sweeps))
    _show(err if args.json else out, sweeps)
    if budget.spent:
        _say(err, f"The benchmark spent {advice.dollars(budget.spent)} where the price is known.")
    if args.out and sweeps:
        from ..bench.provider_speed.page import write_page

        _say(err, f"Wrote {write_page(sweeps, args.study.name, args.out)}")
    return code


def _check_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError("this is a file. Name a folder.", folder)
    page = folder / "index.html"
    if page.exists():
        taken = f"{advice.TITLE}</title>".encode() not in page.read_bytes()
    else:
        taken = any(folder.glob("tables/*")) or any(folder.glob("figures/*"))
    if taken:
        problem = "this holds a report, which the benchmark's page would replace."
        raise InputError(f"{problem} Name another folder.", folder)


async def _bench(
    study: Study,
    args: argparse.Namespace,
    loads: list[Load] | None,
    budget: Budget,
    cap: float | None,
    sweeps: list[Sweep],
) -> None:
    """Adds to `sweeps` as it goes, so that an interrupt keeps what was measured."""
    work = await workloads(study)
    for name in set(args.model or ()) - work.keys():
        raise InputError(f"the study asks nothing of {name!r}. {suggest(name, work)}", "--model")
    async with connected(study.file, args.model or work) as models:
        planned = [Sweep(model, work[name]) for name, model in models.items()]
        if cap is not None:
            _check_budget(study, planned)
        free = _show_cost(planned, loads or [Load(step) for step in LADDER], args.seconds, cap)
        agreed = free or args.yes or args.budget is not None or not sys.stdin.isatty()
        if not (agreed or Confirm.ask("Go on?", console=err, default=False)):
            raise InputError("nothing was sent. Give lighter loads, or a --budget.")
        if args.out:
            args.out.mkdir(parents=True, exist_ok=True)  # fails before anything is paid for
        for sweep in planned:
            sweeps.append(sweep)
            await measure(sweep, loads, args.seconds, budget, _progress)


def _loads(args: argparse.Namespace) -> list[Load] | None:
    text: str | None = args.concurrency if args.rate is None else args.rate
    if text is None:
        return None
    flag, kind = ("--concurrency", int) if args.rate is None else ("--rate", float)
    try:
        numbers = sorted({kind(word) for word in text.replace(",", " ").split()})
    except ValueError:
        numbers = []
    if not numbers or not all(0.01 <= number <= MAX_IN_FLIGHT for number in numbers):
        problem = f"{text!r} is not a list like 1,8,64 of positive numbers up to {MAX_IN_FLIGHT}."
        raise InputError(problem, flag)
    return [Load(int(n)) if args.rate is None else Load(rate=n) for n in numbers]


def _check_budget(study: Study, sweeps: Sequence[Sweep]) -> None:
    for sweep in sweeps:
        place, price = f"models.{sweep.model.name}", sweep.model.price
        if price is None:
            problem = "a budget needs its price. Add price = { input = ..., output = ... }."
            raise study.file.error(place, problem)
        if price.output and None in map(most_output, sweep.workload.calls):
            raise study.file.error(place, "a budget needs the longest reply. Add max_tokens.")


def _show_cost(
    sweeps: Sequence[Sweep], loads: Sequence[Load], seconds: float, cap: float | None
) -> bool:
    """Returns whether it is free."""
    cost = sum(
        sweep.workload.likely_cost(price, each, seconds)
        for sweep in sweeps
        if (price := sweep.model.price)
        for each in loads
    )
    unknown = [sweep.model.name for sweep in sweeps if sweep.model.price is None]
    if len(unknown) < len(sweeps):
        basis = f", given {ASSUMPTION}. A faster model spends more" if cost else ""
        bound = "" if cap is None else f" It stops within {advice.dollars(cap)}."
        _say(err, f"Likely cost: {advice.dollars(cost)}{basis}.{bound}")
    if unknown:
        _say(err, f"Likely cost: unknown for {', '.join(unknown)}, with no listed or given price.")
    return not cost and not unknown


def _progress(level: Level) -> None:
    load = Load(level.concurrency, level.rate)
    _say(err, f"{level.model}, {load}: {level.requests_per_s:,.1f} requests a second")


def _show(console: Console, sweeps: Sequence[Sweep]) -> None:
    for sweep in sweeps:
        if sweep.levels:
            simulated = ", simulated" if sweep.levels[0].simulated else ""
            _say(console, f"\n{sweep.model.name} ({sweep.model.settings.provider}{simulated})")
            console.print(_table(sweep))
            _say(console, _legend(sweep))
    if lines := advice.projection(sweeps):
        console.print(plain("\n" + "\n".join(lines)), soft_wrap=not console.is_terminal)
        _say(console, f"\n# Add these keys to the study's tables.\n{advice.settings(sweeps)}")
    for warning in advice.warnings(sweeps):
        _say(err, f"Note: {warning}")


def _table(sweep: Sweep) -> Table:
    table = Table(box=None, padding=(0, 1, 0, 0))
    first = "Begun\n/s" if sweep.levels[0].rate else "In\nflight"
    titles = "Req\n/s", "Tokens\n/s", "First\ntoken", "Next\ntoken", "Whole\np50", "Whole\np90"
    for title in first, *titles, "Whole\np99", "Errors", "429s", "$ for\n1,000":
        table.add_column(title, justify="right", overflow="fold")
    for level in sweep.levels:
        times = (
            level.ttft_p50,
            level.between_tokens_p50,
            level.latency_p50,
            level.latency_p90,
            level.latency_p99,
        )
        mark = "*" if level is sweep.knee else "!" if level.saturated else ""
        table.add_row(
            f"{mark}{level.rate or level.concurrency:g}",
            _figure(level.requests_per_s),
            _figure(level.output_tokens_per_s),
            *(_figure(time and 1000 * time) for time in times),
            f"{level.error_rate:.1%}",
            f"{level.rate_limited:.1%}",
            "unknown" if level.cost_per_1000 is None else _figure(level.cost_per_1000),
        )
    return table


def _legend(sweep: Sweep) -> str:
    """A median over long and short stages falls between them, so each stage's is given too."""
    saturated = any(level.saturated for level in sweep.levels)
    times = "Times in ms. ! marks a saturated server." if saturated else "Times in ms."
    if sweep.knee is None:
        return times
    stages = sweep.knee.stages
    medians = " / ".join(_figure(1000 * (stage.latency_p50 or 0)) for stage in stages)
    by_stage = f". Its medians by stage: {medians}" if len(stages) > 1 else ""
    return f"{times} * marks the knee{by_stage}."


def _figure(value: float | None) -> str:
    if not value:
        return "-" if value is None else "0"
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def _say(console: Console, text: str) -> None:
    console.print(plain(text), soft_wrap=True)
