"""`hustings run`: collect, show progress, and end with an account of what is left."""

import argparse
import asyncio
import os
import signal
import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path

from rich.console import Console

from ..engine.budget import OUT_OF_BUDGET
from ..engine.run import GRACE
from ..store.batches import GONE
from ..store.schema import StoreError
from ..studies import InputError, Study, Summary
from ..studies.printable import plain
from ..studies.results import label_of
from ..studies.running.runner import Runner
from .dashboard import Dashboard
from .notify import Notifier
from .options import add_models, add_study, command, quoted, study_of
from .output import Output
from .report import conclude
from .signals import on_stop
from .summary import show_summary
from .terminal import as_text, err

_ENDINGS = {0: "finished", 3: "stopped with work left", 130: "interrupted"}
_LAST_WORDS = 10.0  # seconds for which the end of a run waits for a frozen terminal


def arguments(parser: argparse.ArgumentParser) -> None:
    add_study(parser, wave="ask everything afresh under this name, and keep the other waves")
    add_models(parser)
    add = parser.add_argument
    add("--limit", type=int, metavar="N", help="a pilot: the first N items, or N configurations")
    help = "a hard cap over all runs of the study, which the store remembers; `none` lifts it"
    add("--budget", type=_budget, metavar="USD", help=help)
    add("--per-wave", action="store_true", help="give each wave that budget to itself")
    add("--yes", action="store_true", help="go on where the run stopped to ask")
    add("--retry-failed", action="store_true", help="send the calls that failed again")
    add("--replay", action="store_true", help="make every row again from the stored calls")
    add("--report", type=Path, metavar="DIR", help="write the report there at the end")
    help = "run this when the study ends, or a model stops or pauses; it gets the summary on stdin"
    add("--notify", metavar="COMMAND", help=help)


def _budget(text: str) -> float | str:
    try:
        return "none" if text.strip().lower() == "none" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither US dollars nor `none`") from None


def execute(args: argparse.Namespace) -> int:
    study = study_of(args)
    study.wave = study.wave or ""
    runner = study.runner(
        args.limit, args.budget, args.retry_failed, args.only, args.yes, args.replay, args.per_wave
    )
    args.reopened = False
    notifier = None if args.notify is None else Notifier(args.notify, args.study)
    if args.report:
        if args.report.is_file():
            raise InputError("--report takes a folder, and this is a file.", args.report)
        study.file.check_output(args.report)
        args.report.mkdir(parents=True, exist_ok=True)  # A wrong path is found before the night.
    output, closing = Output(), Closing()
    try:
        with output.redirected(), study.keeping_items():
            event, cause = "the run failed", ""
            try:
                code = _night(args, study, runner, output, notifier, closing)
                event = _ENDINGS[code]
            except KeyboardInterrupt:  # The answers were in, and the report was being written.
                event = _ENDINGS[130]
                closing.say(f"Interrupted. Every answer is stored.\nTo finish: {_again(args)}")
                raise
            except Exception as error:
                cause = f"{type(error).__name__}: {error}"
                raise
            finally:
                if notifier:
                    with on_stop(lambda number, frame: None):  # The run is ending anyway.
                        notifier.tell(event, (closing.text() + cause).strip())
                    notifier.close()
    finally:
        shown = output.flush(1 if runner.stopped else _LAST_WORDS)
    if not shown:
        with suppress(OSError), runner.log_path.open("a", encoding="utf-8") as log:
            log.write(closing.text())
        os._exit(code)  # Python would wait for the terminal as it ends.
    return code


def _night(
    args: argparse.Namespace,
    study: Study,
    runner: Runner,
    output: Output,
    notifier: Notifier | None,
    closing: "Closing",
) -> int:
    try:
        summary = asyncio.run(_watched(runner, output, notifier))
    except StoreError as error:
        closing.say(f"Stopped: {error}\nTo resume: {_again(args)}")
        return 3
    args.reopened = (
        summary.closed and args.yes
    )  # Any other `yes` is on record, and not needed again.
    closing.show(lambda console: show_summary(console, summary, args))
    if runner.stopped:
        stored = f"Every answer so far is in {study.store}."
        closing.say(f"Interrupted. {stored}\nTo resume: {_again(args)}")
        return 130
    try:
        if args.report:
            closing.say(f"Report: {study.report(args.report)}")
        if not (summary.pending or args.limit or args.only):
            conclude(study)
    except (InputError, OSError) as error:
        # Exit code 2 would say that nothing was sent.
        again = command("report", args, "--out", args.report or "report")
        again = again if summary.finished else _again(args, summary.failed > 0)
        closing.say(f"The answers are stored, but there is no report. {error}")
        closing.say(f"Once that is mended: {again}")
        return 3
    closing.say(_next_step(args, summary, runner.log_path))
    return 0 if _is_over(summary) else 3


class Closing:
    """A run's last words, which are shown, and kept for those who are not watching."""

    def __init__(self) -> None:
        self.parts: list[Callable[[Console], None]] = []

    def show(self, part: Callable[[Console], None]) -> None:
        self.parts.append(part)
        part(err)

    def say(self, text: str) -> None:
        self.show(lambda console: console.print(plain(text), soft_wrap=True))

    def text(self) -> str:
        return "".join(map(as_text, self.parts))


async def _watched(runner: Runner, output: Output, notifier: Notifier | None) -> Summary:
    dashboard = Dashboard(runner.progress, runner.news)
    watchers = [asyncio.create_task(dashboard.show(err, lambda: output.behind))]
    watchers += [asyncio.create_task(notifier.watch(runner.progress))] if notifier else []
    try:
        with _stopping_on_signals(runner, output):
            return await runner.run()
    finally:
        for watcher in watchers:
            watcher.cancel()
        await asyncio.gather(*watchers, return_exceptions=True)


@contextmanager
def _stopping_on_signals(runner: Runner, output: Output) -> Generator[None]:
    loop = asyncio.get_running_loop()
    asked, stderr = False, sys.stderr

    def stop() -> None:
        runner.stop()
        grace = f"calls in flight get {GRACE:.0f} s to finish"
        err.print(f"Stopping: {grace}. Again to stop at once.", soft_wrap=True)

    def handle(number: int, frame: object) -> None:
        nonlocal asked
        if asked and number != getattr(signal, "SIGHUP", None):
            # The store is safe at every moment, so there is nothing to tidy but the cursor.
            cursor = "\x1b[?25h" if err.is_terminal else ""
            stderr.write(f"{cursor}\nStopped. Run the same command to resume.\n")
            output.flush(0.5)
            os._exit(130)
        asked = True
        loop.call_soon_threadsafe(stop)

    with on_stop(handle):
        yield


def _again(args: argparse.Namespace, retry: bool = False, budget: object = None) -> str:
    kept = {"--limit": args.limit, "--budget": budget or args.budget, "--report": args.report}
    kept["--notify"] = args.notify
    flags = [word for flag, value in kept.items() if value is not None for word in (flag, value)]
    flags += ["--per-wave"] if args.per_wave and kept["--budget"] else []
    flags += ["--retry-failed"] if retry or args.retry_failed else []
    return command("run", args, *flags, *(["--yes"] if args.reopened else []))


def _is_over(summary: Summary) -> bool:
    """A batch that no row needs any more would still hold up a merge, and its model's next run."""
    return summary.finished and not any(model.in_batches for model in summary.models.values())


def _new_export() -> str:
    """A name that no file has, so that the printed command replaces nothing."""
    names = chain(["answers.csv"], (f"answers-{number}.csv" for number in count(2)))
    return next(name for name in names if not Path(name).exists())


def _next_step(args: argparse.Namespace, summary: Summary, log: Path) -> str:
    if not _is_over(summary):
        spent = any(model.stopped == OUT_OF_BUDGET for model in summary.models.values())
        gone = any(GONE in (model.stopped or "") for model in summary.models.values())
        args.per_wave = summary.per_wave
        again = _again(args, summary.failed > 0 or gone, budget="MORE" if spent else None)
        left = f"{summary.pending:,} pending and {summary.failed:,} failed; the log is {log}."
        if spent:
            cap = f"this shard's part of ${summary.cap:g}" if args.shard else f"${summary.cap:g}"
            left += f"\nNo further call fits into {cap}. For the cost of the rest: "
            left += command("plan", args, shard=None)
        return f"{left}\nOnce the causes above are mended: {again}"
    if summary.closed:
        latest = command("run", args, wave=label_of(summary.waves[-1], summary.waves))
        return f"Nothing more is asked in this wave. For the latest: {latest}"
    if args.limit:
        return f"The pilot is finished. For the cost of the rest: {command('plan', args)}"
    if args.shard:
        return f"This shard is finished. When all are: {quoted('hustings', 'merge', args.study)}"
    if args.only:
        every = command("run", args, only=[])
        return f"Finished {', '.join(dict.fromkeys(args.only))}. For the other models: {every}"
    if args.report:
        return f"Finished. For the answers: {command('export', args, '--out', _new_export())}"
    return f"Finished. Next: {command('report', args, '--out', 'report')}"
