"""Whose problem an error response is. The body decides first, and the status only after it."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, cast
from zoneinfo import ZoneInfo

from ..calls import Call, Failure, Fault, Reply, Unit
from ..secrets import Secrets
from .headers import Headers, LimitReader, number, retry_after, wait
from .payloads import decode
from .rules import BLOCKED, BY_STATUS, DAILY, NO_ROOM, QUEUE_FULL, REDIRECTED, RULES, Rule


class Blocked(Failure):
    """A filter refused the prompt. That is a result, which the provider returns as a reply."""

    def reply(self, call: Call) -> Reply:
        masses: list[float | None] = [None] * len(call.candidates)
        return Reply("", "refused", str(self), masses=masses or None, bound=float(bool(masses)))


_OUTAGES = (502, 503, 504, 521, 522, 523, 529)

# An error inside a 200, a stream or a batch has no status of its own.
_STATUS_OF = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "invalid_api_key": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "model_not_found": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
}

_METERS: tuple[tuple[Unit, str], ...] = (
    ("output_tokens", r"output[ _]?tokens?[ _]?per|\botpm\b|output_?tpm|^type: output_tokens$"),
    ("input_tokens", r"input[ _]?tokens?[ _]?per|\bitpm\b|input_?tpm|^type: input_tokens$"),
    ("tokens", r"tokens[ _]?per|\btpm(\b|_)|token rate limit|^type: tokens$"),
    ("requests", r"requests[ _]?per|\brpm(\b|_)|(call|request) rate limit|^type: requests$"),
)

# Only these fields are read: others, such as `input`, may echo the prompt.
_WORDS = ("message", "Message", "msg", "status_msg", "detail", "error", "raw")
_FIELDS = frozenset(
    (
        *_WORDS,
        *("type", "code", "status", "param", "loc", "error_code", "reason", "limit_source"),
        *("quotaId", "retryDelay", "flagged_input", "X-RateLimit-Reset", "status_code"),
    )
)
_NESTS = frozenset(
    ("details", "metadata", "headers", "violations", "innererror", "inner_error", "base_resp")
)
_LONGEST = 2000
_SHOWN = 400


def holds_error(body: Mapping[str, Any]) -> bool:
    """Whether a 200 is an error after all. MiniMax says so with a code other than 0."""
    if body.get("error"):
        return True
    outcome = body.get("base_resp")
    return isinstance(outcome, dict) and bool(cast("dict[str, Any]", outcome).get("status_code"))


def classify(
    status: int, body: object, headers: Headers, limits: LimitReader, secrets: Secrets, now: float
) -> Failure:
    """The failure that a response stands for. `body` is its bytes or its parsed JSON."""
    fields = [(name, secrets.hide(value)[:_LONGEST]) for name, value in _fields(body)]
    if status == 200:
        status = _implied_status(fields)
    delay = retry_after(headers, now)
    facts = "\n".join(f"{name}: {' '.join(value.split())}" for name, value in fields)
    if delay is not None:
        facts += f"\nretry-after: {delay}"
    if any(number(headers.get(gauge.limit)) == 0 for gauge in limits.gauges):
        facts += "\nlimit: 0"
    if number(headers.get("x-ratelimit-remaining-tokens-month")) == 0:
        facts += "\nremaining-tokens-month: 0"
    # A page comes from a firewall or a proxy and may quote the prompt, so its words say nothing.
    heard = "" if _is_page(body) and 400 <= status < 429 else facts
    _, _, fault, cause, remedy, certain = _sort(status, heard, headers.get("x-should-retry"))

    said = " ".join(" ".join(value for name, value in fields if name in _WORDS).split())
    end = "…" if len(said) > _SHOWN else "." if remedy and said[-1:].isalnum() else ""
    message = f"{said[:_SHOWN]}{end} {remedy}".strip()
    if cause == BLOCKED:
        return Blocked(fault, cause, message)
    failure = Failure(fault, cause, message, delay, limits=limits.read(headers), certain=certain)
    failure.outage = fault is Fault.RETRY and status in _OUTAGES
    failure.maybe_billed = cause == NO_ROOM
    if fault is Fault.SLOW_DOWN:
        spent = limits.spent(headers)
        named: list[Unit] = [meter for meter, pattern in _METERS if _search(pattern, facts)]
        failure.meter = named[0] if named else spent.meter if spent else None
        reset = wait(dict(fields).get("X-RateLimit-Reset") or headers.get("x-ratelimit-reset"), now)
        if delay is None:
            told = _search(r"(?:^retrydelay: |(?:try again|retry) in )([\d.hms]*[hms])\b", facts)
            failure.retry_after = wait(told[1], now) if told else reset
        if cause == QUEUE_FULL:
            failure.retry_after = failure.retry_after or 60
        if cause == DAILY:
            reset = reset or (wait(headers.get(spent.reset), now) if spent else None)
            failure.retry_after = _daily_wait(facts, reset, failure.retry_after, now)
    return failure


def _sort(status: int, facts: str, should_retry: str | None) -> Rule:
    for rule in RULES:
        # Without a status, a parameter's name in passing is too little to stop a model for.
        applies = status in rule.statuses or (status == 200 and rule.fault is not Fault.MODEL)
        if applies and _search(rule.pattern, facts):
            return rule
    if status == 200:
        return Rule((), "", Fault.RETRY, "error in reply")
    if 300 <= status < 400:
        return REDIRECTED
    if should_retry != "true" or status == 429:
        if rule := next((rule for rule in BY_STATUS if status in rule.statuses), None):
            return rule
        # Bedrock's 424 is an error of the model's own server.
        passing = status in (408, 409, 424, 425, 499) or not 400 <= status < 500
        if status not in _OUTAGES and (not passing or should_retry == "false"):
            return Rule((), "", Fault.ITEM, f"HTTP {status}")
    return Rule((), "", Fault.RETRY, f"HTTP {status}")


def _is_page(body: object) -> bool:
    return isinstance(body, bytes) and body.lstrip().startswith(b"<")


def _search(pattern: str, facts: str) -> re.Match[str] | None:
    return re.search(pattern, facts, re.IGNORECASE | re.MULTILINE)


def _fields(body: object) -> list[tuple[str, str]]:
    if isinstance(body, bytes):
        try:
            body = decode(body)
        except Failure:
            return [("message", re.sub(r"<[^<>]*>", " ", body.decode("utf-8", "replace")))]
    return [field for field, _ in zip(_walk("error", body, 6), range(50), strict=False)]


def _walk(name: str, value: object, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(value, str | int | float):
        yield name, str(value)
    elif depth and isinstance(value, list):
        for member in cast("list[Any]", value)[:20]:
            yield from _walk(name, member, depth - 1)
    elif depth and isinstance(value, dict):
        for key, member in cast("dict[str, Any]", value).items():
            if key in _FIELDS or key in _NESTS:
                yield from _walk(key, member, depth - 1)


def _implied_status(fields: list[tuple[str, str]]) -> int:
    codes = [value for name, value in sorted(fields) if name in ("code", "status", "type")]
    numeric = (int(code) for code in codes if re.fullmatch(r"[45][0-9][0-9]", code))
    return next(numeric, 0) or next((_STATUS_OF[c] for c in codes if c in _STATUS_OF), 200)


def _daily_wait(facts: str, reset: float | None, delay: float | None, now: float) -> float:
    """Until a daily quota returns. A short delay in the reply is about the minute, not the day."""
    if _search(r"^quotaid: .*perday", facts):
        return _until_midnight(ZoneInfo("America/Los_Angeles"), now)
    if reset:
        return reset
    return delay if delay and delay > 60 else _until_midnight(UTC, now)


def _until_midnight(zone: tzinfo, now: float) -> float:
    today = datetime.fromtimestamp(now, zone).replace(hour=0, minute=0, second=0, microsecond=0)
    return (today + timedelta(days=1)).timestamp() - now
