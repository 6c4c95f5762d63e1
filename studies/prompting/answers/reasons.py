"""Why a row has no answer, in the same words for every protocol.

A row's `status` says whether it counts. Where it does not, `reason` is one of `REASONS`, and `note`
may say more. Rows that are `ok` have neither.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ....engine.conversation import stored_reason
from ....providers.calls import Reply
from ....providers.reading.reader import PROMPT_CUT

Reason = Literal[
    "refused", "filtered", "truncated", "empty", "unread", "unjudged", "mismatch", "failed"
]

REASONS: Mapping[Reason, str] = {
    "refused": "the model declined",
    "filtered": "the provider's content filter blocked the prompt or the reply",
    "truncated": "the reply reached the token limit",
    "empty": "the reply held no text of the model's",
    "unread": "the reply does not commit to one option",
    "unjudged": "the judge has given no usable verdict",
    "mismatch": "the judge found that the description is not of this person",
    "failed": "the call got no reply",
}

READING = 2
"""Every protocol's `Arm.reading`. Raise it when this package reads the same replies differently."""

_OF_STATUS: Mapping[str, Reason] = {"unknown": "unread", "unanswered": "unread"}

_LONGEST_NOTICE = 300
_NOTICE = re.compile(
    r"\A\W{0,3}(?:(?:api|http|server|upstream) )?(?:error|exception)\W?(?:[:\]]| ?[45]\d\d\b)"
    r"|\b(?:internal server error|bad gateway|gateway time-?out|service unavailable)\b"
    r"|\b(?:server|service|system|error|went wrong|overloaded|rate limit)\b.*\btry again later\b"
    r"|(?:服务器?|系统)繁忙",
    re.IGNORECASE | re.DOTALL,
)
_END_TOKENS = re.compile(r"(?:\s*(?:<[|｜][^<>]+[|｜]>|</s>|<eos>|<end_of_turn>))+\s*")


class Missing(NamedTuple):
    """What stands in the place of an answer."""

    reason: Reason
    note: str = ""

    def row(self, otherwise: str) -> dict[str, str]:
        """A row's `status`, `reason` and `note`. `otherwise` is the status of all but refusals."""
        status = "refused" if self.reason in ("refused", "filtered") else otherwise
        row = {"status": status, "reason": self.reason}
        return row | {"note": self.note} if self.note else row


def blocked(reply: Reply) -> Missing | None:
    """A refusal or a filter's block that the provider itself reported."""
    if reply.finish != "refused":
        return None
    if not reply.filtered:
        return Missing("refused")
    return Missing("filtered", f"The provider said: {reply.detail}" if reply.detail else "")


def from_server(text: str) -> Missing | None:
    """For what a gateway passes off as a reply: its own error message, or a bare end token."""
    if len(text) > _LONGEST_NOTICE or not (_NOTICE.search(text) or _END_TOKENS.fullmatch(text)):
        return None
    return Missing("empty", "The text is the server's. Ask again with `hustings redo`.")


def unusable(reply: Reply) -> Missing | None:
    """Why no answer may be read from `reply`. None if it is whole, and the model's own."""
    if missing := blocked(reply):
        return missing
    said = reply.text.strip()
    if reply.detail == PROMPT_CUT:
        advice = "Give the server a longer context, then use `hustings redo`."
        return Missing("truncated", f"The server cut the prompt short. {advice}")
    if reply.finish == "length":
        if reply.reasoning and not said:
            advice = "Raise the model's max_tokens, or set thinking = false."
            return Missing("truncated", f"The token limit cut the model's thinking off. {advice}")
        advice = "Raise the model's max_tokens."
        return Missing("truncated", f"The token limit cut the reply off. {advice}")
    if not said:
        return Missing("empty", "The model thought, and gave no answer." if reply.reasoning else "")
    return from_server(said)


def commonest(missing: Sequence[Missing]) -> Missing:
    """One reason for a row of several replies, none of which answered."""
    counts = Counter(one.reason for one in missing)
    return max(missing, key=lambda one: counts[one.reason])


def reason_of(status: str, row: Mapping[str, Any]) -> str | None:
    """The `reason` of any stored row, also of one that failed or was stored without a reason."""
    if status == "ok":
        return None
    given = None if status == "failed" else stored_reason(row)
    return given or _OF_STATUS.get(status, status)
