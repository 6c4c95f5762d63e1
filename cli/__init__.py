"""The `hustings` command. A command's module is imported only when it is chosen."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

from .signals import on_stop

__all__ = ["main"]

COMMANDS = {
    "init": "write a commented study that runs as it is",
    "plan": "check a study and estimate its calls, cost and hours; sends nothing",
    "fetch": "download the weights of a study's own models ahead of a run",
    "run": "collect answers; run it again to resume",
    "status": "show progress, spending and failures",
    "show": "read conversations exactly as sent and answered",
    "export": "write a row for each conversation",
    "report": "write the report, its figures and its tables",
    "agree": "set several studies of the same models side by side",
    "site": "write a static site over several studies and all their waves",
    "label": "draw a blind sample of judged replies for a person to label",
    "redo": "take replies back, so that the next run asks them again",
    "bundle": "write a replication package to send with a paper",
    "merge": "join the stores of a sharded run",
    "bench": "measure the speed and cost of a study's models",
    "persons": "select political persons from Pantheon, with names and summaries",
    "instrument": "import, fit or audit a questionnaire",
    "import": "bring in replies that were collected elsewhere",
    "simulate": "serve a simulated provider on this machine",
}


@contextmanager
def _quiet_collector() -> Generator[None]:
    """At its default threshold the garbage collector takes a seventh of a report's time, and much
    of a fast run's."""
    thresholds = gc.get_threshold()
    gc.set_threshold(50_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@_quiet_collector()
def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    # A character that the terminal's encoding lacks is spelled out, as Python does on stderr.
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="hustings",
        description="Measure the political leanings of language models.",
        epilog="Exit codes: 0 nothing is left to do; 2 bad input, and nothing was sent; "
        "3 stopped with work pending or failed; 130 interrupted.",
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND")
    try:
        for name, job in COMMANDS.items():
            command = commands.add_parser(name, help=job, description=job[0].upper() + job[1:])
            if words[:1] == [name]:
                module = command_module(name)
                module.arguments(command)
                command.set_defaults(execute=module.execute)
        args = parser.parse_args(words)
        if args.version:
            from importlib.metadata import version

            print("hustings", version("hustings"))
            return 0
        if "execute" not in args:
            parser.print_help(sys.stderr)
            return 2
        with on_stop(signal.default_int_handler):  # So that a command removes its drafts.
            return _execute(args)
    except KeyboardInterrupt:
        return 130


def command_module(name: str) -> ModuleType:
    return import_module(".import_" if name == "import" else f".{name}", __name__)


def _execute(args: argparse.Namespace) -> int:
    from ..studies.errors import InputError
    from ..studies.printable import plain
    from .terminal import err

    try:
        return args.execute(args)
    except BrokenPipeError:
        # The reader (`head`, say) has what it wants. Keep Python from failing to flush at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (InputError, OSError) as error:
        err.print(f"error: {plain(error)}", style="red", soft_wrap=True)
        return 2
