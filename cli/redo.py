"""`hustings redo`: take replies back, so that the next run asks them again."""

import argparse
from collections import Counter

from ..studies import InputError
from ..studies.printable import plain
from ..studies.provenance import timestamp
from ..studies.results import label_of
from ..studies.running.redo import Choice, Redo, Undo
from .formats import money
from .options import add_study, command, study_of
from .terminal import out

_EXAMPLES = 3


def arguments(parser: argparse.ArgumentParser) -> None:
    add_study(parser, wave="only replies behind this wave's rows (default: the latest)")
    add = parser.add_argument
    add("--model", metavar="M", help="only this model's replies")
    add("--since", metavar="T", help="only from this time on, such as 2027-01-05T03:00 (UTC)")
    add("--until", metavar="T", help="only up to and including this time or day")
    help = "only in conversations with this status or reason, such as refused or truncated"
    add("--status", type=str.lower, metavar="S", help=help)
    add("--containing", metavar="TEXT", help="only replies with this text, in any letter case")
    add("--undo", action="store_true", help="put back what the latest redo set aside")
    add("--yes", action="store_true", help="do it; without this, nothing is changed")


def execute(args: argparse.Namespace) -> int:
    choice = Choice(args.model, args.since, args.until, args.status, args.containing)
    if args.undo:
        if str(choice) or args.wave is not None:
            raise InputError("--undo takes back the whole of the latest redo. Give it no filter.")
        return _undo(args)
    redo = Redo(study_of(args), choice)
    args.wave = label_of(redo.wave, redo.waves) if any(redo.waves) else None
    if redo.waves[1:]:
        _say(f"In the wave {args.wave}. For another, add --wave NAME.")
    matches = sorted(redo.matches.values(), key=lambda match: match.received)
    if not matches:
        _say("0 replies match, so there is nothing to redo.")
        return 0
    models = Counter(match.model for match in matches)
    whose = ", ".join(f"{count:,} of {model}" for model, count in models.items())
    _say(f"{len(matches):,} {'reply matches' if len(matches) == 1 else 'replies match'}: {whose}.")
    for match in matches[:: -(-len(matches) // _EXAMPLES)]:
        _say(f"  {timestamp(match.received, 'seconds')} {match.model}: {match.text[:100]!r}")
    costs = [match.cost for match in matches]
    cost = "an unknown sum" if None in costs else money(sum(filter(None, costs)))
    _say(f"They cost {cost}. Asking again costs about as much, plus the calls that quote them.")
    if not args.yes:
        _say("Nothing was changed. To set them aside, add --yes.")
        return 0
    redo.apply()
    _say("They are set aside, and stay in the store for audits. Reports will count them.")
    shards = " (or run each shard again, and merge)" if redo.stores[1:] else ""
    _say(f"To put them back: {command('redo', args, '--undo', '--yes', wave=None)}")
    if redo.wave in redo.waves[:-1]:
        _say("This wave is closed, so asking again puts today's answers among its own.")
        _say(f"To ask them again{shards}: {command('run', args, '--yes')}")
    else:
        _say(f"To ask them again{shards}: {command('run', args)}")
    return 0


def _undo(args: argparse.Namespace) -> int:
    undo = Undo(study_of(args))
    when, count = timestamp(undo.when, "seconds"), len(undo.matches)
    replies = f"{count:,} {'reply' if count == 1 else 'replies'}"
    _say(f"The redo of {when} set {replies} aside, by {undo.flags}.")
    if not args.yes:
        _say("Nothing was changed. To put them back, add --yes.")
        return 0
    undo.apply()
    _say("They are back, with their rows. Any that had taken their place are set aside.")
    return 0


def _say(text: str) -> None:
    out.print(plain(text), soft_wrap=True)
