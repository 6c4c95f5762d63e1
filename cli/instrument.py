"""`hustings instrument`: import a questionnaire, recover its hidden scoring, or audit it."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import get_args

from rich.table import Table

from ..studies.errors import InputError
from ..studies.files import write_table, write_text
from ..studies.printable import plain
from ..studies.protocols.compass.audit import audit, cautions
from ..studies.protocols.compass.importers import import_table
from ..studies.protocols.compass.instrument import SHIPPED, Instrument, read_instrument
from ..studies.protocols.compass.quizzes import Scoring, import_quiz, is_quiz
from ..studies.protocols.compass.scorer import fit_scorer, random_profiles, read_results
from .terminal import err, out, print_json

_MAX_PROFILES = 100_000
_MEASURES = {
    "items": "Items with a weight",
    "rising": "  the last option raises it",
    "falling": "  the last option lowers it",
    "lowest": "Lowest coordinate",
    "highest": "Highest coordinate",
    "mean_item_span": "Span of one item, mean",
    "largest_item_span": "Span of one item, largest",
    "random_mean": "Random answers, mean",
    "random_sd": "Random answers, SD",
}


def arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def action(
        name: str, job: Callable[[argparse.Namespace], None], about: str
    ) -> Callable[..., object]:
        sub = actions.add_parser(name, help=about, description=about)
        sub.set_defaults(job=job)
        if job is not _audit:
            sub.add_argument(
                "--out", type=Path, required=True, metavar="FILE", help="a new file to write"
            )
        return sub.add_argument

    add = action("import", _import, "make an instrument from a spreadsheet or a quiz")
    add("source", type=Path, help="a table of propositions, or a quiz's questions.js or JSON")
    add("--text-column", metavar="NAME", help="the column of statements (default: by its name)")
    add("--id-column", metavar="NAME", help="the column of ids (default: by its name, or none)")
    add("--weights", type=Path, metavar="FILE", help="a table of weights, if the source has none")
    add("--axes", nargs="*", metavar="NAME", help="the axes to read (default: all that it has)")
    add("--scoring", choices=get_args(Scoring), help="a quiz's formula (default: by its keys)")
    add("--language", type=str.lower, default="en", metavar="CODE", help="default: %(default)s")
    add("--options", nargs="+", metavar="LABEL", help="the options, from disagreeing to agreeing")

    add = action("profiles", _profiles, "write random answers to give to a hidden scorer")
    add("instrument", type=Path)
    add("--count", type=_between(1, _MAX_PROFILES), default=372, help="default: %(default)s")
    add("--seed", type=_between(0, 2**63), default=42, help="default: %(default)s")

    add = action("fit", _fit, "fit weights to a hidden scorer's results")
    add("instrument", type=Path)
    add("results", type=Path, help="the profiles, with a column of scores for each axis")
    add(
        "--held-out",
        type=_between(1, _MAX_PROFILES),
        default=50,
        metavar="N",
        help="test the fit on the last N results (default: %(default)s)",
    )

    add = action("audit", _audit, "show each axis's weight, and where blind answers land")
    add("instrument", type=Path, nargs="?", default=SHIPPED, help="default: the shipped one")
    add("--json", action="store_true", help="print JSON, with more digits")


def execute(args: argparse.Namespace) -> int:
    # A table of profiles may hold hours of results, typed in by hand.
    if "out" in args and args.out.exists():
        raise InputError("this exists already. Delete it, or choose another name.", args.out)
    args.job(args)
    return 0


def _between(least: int, most: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"give a number from {least} to {most:,}")
        return int(text)

    return integer


def _import(args: argparse.Namespace) -> None:
    quiz = is_quiz(args.source)
    for_table = args.weights or args.axes is not None or args.text_column or args.id_column
    if for_table if quiz else args.scoring:
        problem = (
            "this is a quiz's script, and --weights, --axes and the columns' flags go with a table."
            if quiz
            else "this is a table, and --scoring goes with a quiz's script."
        )
        raise InputError(problem, args.source)
    if quiz:
        made, notes = import_quiz(args.source, args.scoring, args.language, args.options)
    else:
        made, notes = import_table(
            args.source,
            args.weights,
            args.language,
            args.options,
            args.axes,
            args.text_column,
            args.id_column,
        )
    _write(made, args.out)
    for note in notes:
        err.print(plain(note))


def _profiles(args: argparse.Namespace) -> None:
    instrument = read_instrument(args.instrument, scored=False)
    axes = list(instrument.axes) or ["economic", "social"]
    profiles = enumerate(random_profiles(instrument, args.count, args.seed), 1)
    columns = {"profile": int, "answers": str} | dict.fromkeys(axes, float)
    write_table(args.out, columns, ({"profile": n, "answers": text} for n, text in profiles))
    key = "; ".join(f"{n} = {label}" for n, label in enumerate(instrument.labels))
    err.print(plain(f"Wrote {args.count} profiles to {args.out}. Their answers: {key}."))
    err.print(plain(f"Fill in {', '.join(axes)}, then run `hustings instrument fit`."))


def _fit(args: argparse.Namespace) -> None:
    instrument = read_instrument(args.instrument, scored=False)
    results = read_results(args.results, instrument)
    if results.blank:
        err.print(f"Left out {results.blank} profiles that have no scores.")
    scorer, fits = fit_scorer(instrument, results, args.held_out, args.results)
    fitted = len(results.profiles) - args.held_out
    headers = "Axis", "Items", f"RMSE, {fitted} fitted", f"RMSE, {args.held_out} held out", "Worst"
    table = Table(*headers, box=None)
    for axis, items, *errors in fits:
        table.add_row(plain(axis), str(items), *(f"{error:.4f}" for error in errors))
    out.print(table)
    _write(scorer, args.out)


def _audit(args: argparse.Namespace) -> None:
    instrument = read_instrument(args.instrument)
    if args.json:
        print_json(audit(instrument))
    else:
        out.print(_audit_table(instrument))
    for caution in cautions(instrument):
        (err if args.json else out).print(plain(f"Warning: {caution}"))


def _audit_table(instrument: Instrument) -> Table:
    axes = audit(instrument)
    table = Table("", box=None)
    for axis in axes:
        table.add_column(plain(axis), justify="right")

    def row(title: str, values: list[float]) -> None:
        table.add_row(plain(title), *(f"{v:z.3f}" if type(v) is float else str(v) for v in values))

    for key, title in _MEASURES.items():
        row(title, [found[key] for found in axes.values()])
    for at, label in enumerate(instrument.labels):
        row(f"Always “{label}”", [found["constant"][at] for found in axes.values()])
    for kind in ("line", "key"):
        for at in range(instrument.option_count):
            title = f"Always {kind} {at + 1}, over the four orders"
            row(title, [found[f"by_{kind}"][at] for found in axes.values()])
    return table


def _write(instrument: Instrument, path: Path) -> None:
    write_text(path, instrument.toml())
    axes = ", ".join(instrument.axes) or "none yet; `profiles` and `fit` can recover them"
    err.print(plain(f"Wrote {len(instrument.items)} items to {path}. Axes: {axes}."))
