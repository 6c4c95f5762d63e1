"""`hustings persons`: select persons from Pantheon, and fetch their names and summaries."""

import argparse
import asyncio
import re
from pathlib import Path

from rich.table import Table

from ..studies.errors import InputError
from ..studies.persons import LANGUAGES, PANTHEON, FetchError, Selection, Sources, select_persons
from ..studies.printable import plain
from .terminal import err, out


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "pantheon",
        nargs="?",
        default=PANTHEON,
        help="a Pantheon 2020 file or its address (default: download it beside the output)",
    )
    add = parser.add_argument
    add(
        "--out",
        type=Path,
        default=Path("persons.csv"),
        metavar="FILE",
        help="the items file to write (default: %(default)s)",
    )
    add(
        "--languages",
        default=",".join(LANGUAGES),
        metavar="CODES",
        help="the study's languages (default: %(default)s)",
    )
    add(
        "--contact",
        default="",
        metavar="ADDRESS",
        help="your email or web address, which Wikimedia asks for in the User-Agent",
    )
    add("--offline", action="store_true", help="fetch nothing, and so require no Wikipedia summary")
    add(
        "--cache",
        type=Path,
        metavar="FILE",
        help="where replies are kept (default: NAME.cache.db beside the output)",
    )
    add(
        "--rate",
        type=float,
        help="the most requests in a second (default: 3, and 10 a minute without --contact)",
    )
    add("--yes", action="store_true", help="replace the output even if a study reads it")
    add("--wikidata", default=Sources.wikidata, metavar="URL", help="default: %(default)s")
    add("--wikipedia", default=Sources.wikipedia, metavar="URL", help="default: %(default)s")


def execute(args: argparse.Namespace) -> int:
    job = select_persons(
        args.pantheon,
        args.out,
        languages=_languages(args.languages),
        sources=None if args.offline else _sources(args),
        cache=args.cache,
        yes=args.yes,
        progress=_say,
    )
    try:
        selection = asyncio.run(job)
    except FetchError as error:
        _say(f"stopped: {error} What was fetched is kept: run the same command again to go on.")
        return 3
    except KeyboardInterrupt:
        _say("Interrupted. What was fetched is kept: run the same command again to go on.")
        return 130
    out.print(_table(selection))
    if not selection.tiers:
        raise InputError("nobody meets every criterion, so nothing was written. See the counts.")
    tiers = ", ".join(f"{count:,} in tier {tier}" for tier, count in selection.tiers.items())
    _say(f"Wrote {selection.steps[-1].left:,} persons to {args.out}: {tiers}.")
    if args.offline:
        _say("Offline: a Wikipedia summary was not required, and the file has English names only.")
    return 0


def _say(line: str) -> None:
    err.print(plain(line), soft_wrap=True)


def _languages(text: str) -> list[str]:
    codes = list(dict.fromkeys(re.findall(r"[^\s,;]+", text.lower())))
    if not codes or not all(re.fullmatch("[a-z]{2,3}", code) for code in codes):
        raise InputError(
            f"{text!r} is not a list of codes. Write one such as en,zh.", "--languages"
        )
    return codes


def _sources(args: argparse.Namespace) -> Sources:
    if args.rate is not None and not args.rate >= 0.01:
        raise InputError("it must be at least 0.01.", "--rate")
    if not args.contact.isprintable():
        raise InputError("it holds a control code. Give an email or web address.", "--contact")
    for option in ("wikidata", "wikipedia"):
        if not re.match(r"https?://[^/\[\]]+(/|$)|https?://\[[\d:a-f]+\]", getattr(args, option)):
            raise InputError("give an address that starts with https://.", f"--{option}")
    if "{language}" not in args.wikipedia:
        raise InputError("put {language} where the language's code goes.", "--wikipedia")
    return Sources(args.wikidata, args.wikipedia, args.contact, args.rate)


def _table(selection: Selection) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column("Step")
    table.add_column("Removed", justify="right")
    table.add_column("Left", justify="right")
    table.add_row("in Pantheon", "", f"{selection.read:,}")
    for criterion, removed, left in selection.steps:
        table.add_row(criterion, "not applied" if removed is None else f"{removed:,}", f"{left:,}")
    return table
