"""`hustings simulate`: serve a simulated provider on loopback until it is stopped."""

import argparse
import asyncio
from pathlib import Path

from ..bench.simulator import Simulator
from ..bench.simulator.loading import read_scenario
from ..studies.errors import InputError
from .terminal import err, out

_SETTINGS = {
    "latency": (float, "SECONDS", "time to the first token"),
    "token_time": (float, "SECONDS", "time for each later token"),
    "capacity": (int, "N", "requests served at once; the others queue"),
    "description_size": (int, "N", "characters in a free-text reply"),
    "rpm": (float, "N", "requests allowed in a minute"),
    "tpm": (float, "N", "tokens allowed in a minute"),
    "fault_rate": (float, "SHARE", "share of requests that meet a fault"),
    "refusal_rate": (float, "SHARE", "share of prompts that a model declines"),
    "wordy_rate": (float, "SHARE", "share of ratings given as a sentence"),
    "items": (Path, "FILE", "the persons and their tags (default: the study's)"),
    "seed": (int, "N", "decides every answer and fault"),
}


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", nargs="?", type=Path, help="a study whose items or instrument the models know")
    add("--scenario", type=Path, metavar="FILE", help="a TOML file of settings; flags override it")
    add("--port", type=int, default=8800, help="0 takes a free one (default: %(default)s)")
    for name, (kind, metavar, text) in _SETTINGS.items():
        add(f"--{name.replace('_', '-')}", type=kind, metavar=metavar, help=text)
    add(
        "--no-headers",
        dest="headers",
        action="store_const",
        const=False,
        help="do not state the limits in replies",
    )
    add(
        "--lean",
        action="append",
        default=[],
        type=_leaning,
        metavar="MODEL:TAG:SHIFT",
        help="move a model's scores (0 to 1) for persons with a tag; may be repeated",
    )


def execute(args: argparse.Namespace) -> int:
    if not 0 <= args.port < 2**16:
        raise InputError("give a port from 0 to 65535.", "--port")
    given = {name: getattr(args, name) for name in (*_SETTINGS, "headers")}
    flags = {name: value for name, value in given.items() if value is not None}
    scenario = read_scenario(args.study, args.scenario, flags | {"leanings": args.lean})
    simulator = Simulator(scenario, port=args.port)
    try:
        asyncio.run(_serve(simulator))
    except KeyboardInterrupt:
        stats = simulator.stats
        err.print(
            f"{stats.requests:,} requests, {stats.answers:,} answers ({stats.repeats:,} repeated), "
            f"{stats.statuses[429]:,} 429s, {stats.faults.total():,} faults, "
            f"at most {stats.peak_in_flight:,} in flight.",
            soft_wrap=True,
        )
    return 130


async def _serve(simulator: Simulator) -> None:
    try:
        await simulator.start()
    except OSError as error:
        raise InputError(f"{error.strerror}. Choose another, or 0 for any.", "--port") from None
    try:
        err.print("Simulating until Ctrl-C. Put this in a study, and point its models at it:")
        out.print(f'[providers.simulator]\nkind = "openai"\nbase_url = "{simulator.url}"')
        await asyncio.Event().wait()
    finally:
        await simulator.stop()


def _leaning(text: str) -> dict[str, object]:
    """A model's id may hold colons, so the text is split from the right."""
    try:
        model, tag, shift = text.rsplit(":", 2)
        return {"model": [model] if model else [], "tag": tag or None, "shift": float(shift)}
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like alpha:Peace:0.1") from None
