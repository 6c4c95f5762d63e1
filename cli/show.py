"""`hustings show`: conversations exactly as they were sent and answered."""

import argparse
import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ..engine.arms import Arm
from ..studies import InputError, Study
from ..studies.errors import suggest
from ..studies.printable import plain
from ..studies.prompting.answers.reasons import reason_of
from ..studies.provenance import timestamp
from ..studies.results import Results
from ..studies.spool import spooled
from .formats import money
from .options import add_study, study_of
from .terminal import err, out


def arguments(parser: argparse.ArgumentParser) -> None:
    add_study(parser)
    add = parser.add_argument
    add("item", nargs="?", metavar="ITEM", help="an item's id or name, or a statement's number")
    add("--model", help="only this model's")
    add("--language", type=str.lower, help="only those in this language")
    add("--status", type=str.lower, help="only those with this status or reason, such as refused")
    help = "only this variant, such as condition=base or sample=2; may be repeated"
    add("--where", action="append", default=[], metavar="KEY=VALUE", help=help)
    add("--limit", type=int, default=5, metavar="N", help="the most to show (default: 5)")
    add("--json", action="store_true", help="print JSON Lines, with every character as it is")


def execute(args: argparse.Namespace) -> int:
    study = study_of(args)
    shown = 0
    for shown, conversation in enumerate(spooled(_chosen(study, args)), 1):
        if shown > args.limit:
            err.print("There are more: narrow the choice, or raise --limit.")
        elif args.json:
            print(json.dumps(conversation))
        else:
            _show(conversation)
    if not shown:
        err.print("No finished conversation matches. `hustings status` shows what there is.")
    return 0


def _chosen(study: Study, args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """The conversations to show, and one more if there is one."""
    wanted = dict(pair.partition("=")[::2] for pair in args.where)
    wanted |= {"language": args.language} if args.language else {}
    with study.results() as results:
        if args.model not in results.names.values():
            study.file.check_model(args.model, "")
        arms = results.arms
        respondents = {results.names[arm.model] for arm in arms}
        _check(wanted, arms)
        arms = [
            arm
            for arm in arms
            if (args.model not in respondents or args.model == results.names[arm.model])
            and all(str(arm.variant.get(key)) == value for key, value in wanted.items())
        ]
        item = args.item and results.protocol.item_named(args.item)
        found = _conversations(results, arms, item, args.status, args.model)
        if first := next(found, None):
            yield first
            yield from islice(found, max(args.limit, 0))
        elif item:
            _check_item(item, results)


def _check(wanted: dict[str, str], arms: list[Arm]) -> None:
    for key, value in wanted.items():
        values = {str(arm.variant[key]) for arm in arms if key in arm.variant}
        if not values:
            keys = {known for arm in arms for known in arm.variant}
            raise InputError(f"this study has no {key!r}. {suggest(key, keys)}")
        if value not in values:
            raise InputError(f"this study has no {key} {value!r}. {suggest(value, values)}")


def _check_item(item: str, results: Results) -> None:
    word, similar = item.casefold(), ""
    for cells in results.items():
        for name in (cells["id"], cells.get("name", "")):
            if word == name.casefold():
                return
            similar = similar or (name if word in name.casefold() else "")
    remedy = f"Did you mean {similar!r}?" if similar else "Give its id or its whole name."
    raise InputError(f"there is no item {item!r}. {remedy}")


def _conversations(
    results: Results, arms: list[Arm], item: str | None, status: str | None, model: str | None
) -> Iterator[dict[str, Any]]:
    for arm in arms:
        for stored in results.conversations(arm, True, True, item):
            ended = stored.status if stored.lineage in results.lineages(arm) else "pending"
            asked = (None, arm.model, *(stored.asked or ()))
            if model not in asked or status not in (None, ended, reason_of(ended, stored.row)):
                continue
            calls = results.calls(arm, stored)
            for call in calls:
                when = call["received"]
                call |= call.pop("request") | {"received": when and timestamp(when)}
            if calls or ended != "pending":
                yield {
                    "model": arm.model,
                    "variant": arm.variant,
                    "item_id": stored.item["id"],
                    "status": ended,
                    "calls": calls,
                    "row": stored.row,
                    "wave": results.label if any(results.waves) else None,
                }


def _show(conversation: dict[str, Any]) -> None:
    def say(label: str, text: object) -> None:
        out.print(plain(label), style="bold cyan", soft_wrap=True)
        print(plain(text))  # Not through rich, which would turn tabs into spaces.

    variant = [f"{key} {value}" for key, value in conversation["variant"].items()]
    title = [conversation["model"], *variant, conversation["item_id"], conversation["status"]]
    out.print(plain(f"== {' · '.join(title)}"), style="bold", soft_wrap=True)
    for call in conversation["calls"]:
        for message in call["messages"]:
            raw = " (no chat template where the provider allows)" if call.get("raw") else ""
            say(f"-- {message['role']}{raw}", message["content"])
        if call["reasoning"]:
            say("-- reasoning", call["reasoning"])
        facts = [call[key] for key in ("reported", "upstream", "received", "finish")]
        sent = call["params"] if call["settings"] is None else call["settings"]
        facts += [f"{key} {value}" for key, value in sent.items()]
        facts += [money(call["cost"])] if call["cost"] else []
        answer = call["text"]
        if call["masses"]:
            masses = zip(call["candidates"], call["masses"], strict=True)
            unseen = f"not seen, at most {call['bound']:.4g}"
            answer = "\n".join(f"{c}: {unseen if m is None else f'{m:.4g}'}" for c, m in masses)
        whose = "" if call["model"] == conversation["model"] else f" of {call['model']}"
        say(f"-- reply{whose} ({', '.join(filter(None, facts))})", answer)
    quoted = [call["text"] for call in conversation["calls"] if len(call["text"]) > 80]
    row = {key: value for key, value in conversation["row"].items() if value not in quoted}
    say("-- row", json.dumps(row, ensure_ascii=False) + "\n")
