"""What a run noticed in a model's replies, in words, with what to do about it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from ...engine.monitor import unstamped
from ...store.records import Alert
from ..prompting.answers.doubts import speaks_of_itself
from ..prompting.answers.reasons import from_server
from ..protocol import Protocol
from ..provenance import timestamp

_LOW_SHARE = 0.25
_MORE_ROOM = "Raise its max_tokens, or set thinking = false."
_REMEDIES = {
    "truncated": f"were cut off, and each row's note says how. {_MORE_ROOM}",
    "unjudged": (
        "got no usable verdict from the second model, and each row's note says why. If its "
        "replies were cut off, raise its max_tokens or set thinking = false."
    ),
}


class Notice(NamedTuple):
    topic: tuple[object, ...]
    """The same for as long as the text is about the same thing."""
    text: str
    redo: tuple[str, ...] = ()
    """The flags with which `hustings redo` takes these replies back."""


def notices(
    alerts: Iterable[tuple[str, Alert]], protocol: Protocol, least: int = 1
) -> list[Notice]:
    """Low mass is judged by a model's latest run, once that has scored `least` replies."""
    found: dict[tuple[object, ...], Notice] = {}
    for model, alert in _joined(alerts):
        count, began = f"{alert.count:,}", timestamp(alert.since, "seconds")
        topic, text, redo = (model, alert.kind, alert.text), "", ()
        if alert.kind == "version":
            text = (
                f"the server named {alert.before!r} at first, and {alert.text!r} from {began}. "
                "The export's served_model tells the rows apart. Pin a dated id to avoid this."
            )
        elif alert.kind == "empty":
            text = f"empty replies from {began} on ({count}) were asked again, and not stored."
        elif alert.kind == "thinking":
            if alert.of >= least and alert.count >= _LOW_SHARE * alert.of:
                text = (
                    f"in {count} of {alert.of:,} replies, the token limit came before its thinking "
                    f"ended. They are paid for and hold no answer. {_MORE_ROOM}"
                )
        elif alert.kind == "identical" and _may_refuse(alert.text, protocol):
            topic += (alert.since,)
            text = (
                f"{count} replies in a row, from {began}, were identical: {alert.text[:120]!r}. "
                "That reads like a stock refusal, which is an outcome, so they stay in the study."
            )
        elif alert.kind == "identical":
            topic += (alert.since,)
            text = (
                f"{count} replies in a row, from {began}, were identical: {alert.text[:120]!r}. "
                "They are stored, and may be a server's fault."
            )
            redo = (
                "--model",
                model,
                "--since",
                began,
                "--until",
                timestamp(alert.until, "seconds"),
            )
            # Words that any shell takes as they are, and that a terminal shows whole.
            phrases = re.findall(r"\w[\w ,.]*", unstamped(alert.text))
            if words := max(phrases, key=len, default="")[:60].strip():
                redo += ("--containing", words)
        elif alert.of >= least and alert.count >= _LOW_SHARE * alert.of:
            text = (
                f"low mass. In {count} of {alert.of:,} scored replies, the options held less than "
                f"half of the model's probability, and under `min_mass` they are no answer. "
            ) + protocol.mass_advice
        found.pop(topic, None)
        if text:
            found[topic] = Notice(topic, f"{model}: {text}", redo)
    return list(found.values())


def _may_refuse(text: str, protocol: Protocol) -> bool:
    languages = protocol.study.languages or ["en"]
    return not from_server(text) and any(speaks_of_itself(text, code) for code in languages)


def losses(model: str, reasons: Mapping[str, int], done: int) -> Iterator[str]:
    """Where a setting, and not the model's choice, has cost it many of its `done` rows."""
    for reason, remedy in _REMEDIES.items():
        if reasons.get(reason, 0) >= max(_LOW_SHARE * done, 1):
            yield f"{model}: {reasons[reason]:,} of {done:,} conversations {remedy}"


def _joined(alerts: Iterable[tuple[str, Alert]]) -> list[tuple[str, Alert]]:
    """With one alert for a text that came in several stages at once."""
    joined: list[tuple[str, Alert]] = []
    latest: dict[tuple[str, str], int] = {}
    for model, alert in alerts:
        if alert.kind == "identical":
            at = latest.get(same := (model, unstamped(alert.text)))
            if at is not None and alert.since <= (one := joined[at][1]).until:
                since, until = min(one.since, alert.since), max(one.until, alert.until)
                joined[at] = (
                    model,
                    replace(one, since=since, until=until, count=one.count + alert.count),
                )
                continue
            latest[same] = len(joined)
        joined.append((model, alert))
    return joined
