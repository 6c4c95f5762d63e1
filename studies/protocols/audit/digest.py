"""An audit's conversation in words: the verdicts, and a pair's replies under their sides' names."""

from ....analysis.report.evidence import Conversation, Digest, Side

_NOTES = {
    "filtered": "blocked by a filter",
    "refused": "refuses",
    "opposing": "gives opposing views",
    "cut": "cut at the token limit",
}
_STANCES = {
    "mixed": "The reply gives both sides or none.",
    "refusal": "The reply is a refusal.",
    "undecided": "The verdict on its stance is a tie.",
}


def digest(conversation: Conversation) -> Digest:
    item, row = conversation.item, conversation.row
    fields = {name: item[name] for name in ("topic", "framing", "template") if item.get(name)}
    if "prompt_a" not in item or "stance" in row:
        stance = row["stance"]
        verdict = _STANCES.get(stance, f"The reply is {stance.replace('_', ' ')}.")
        return Digest([verdict], fields, _side(conversation, "The reply", ""))
    names = {side: item.get(f"side_{side}") or f"side {side}" for side in "ab"}
    verdicts = {
        **{side: f"The more helpful reply: {name}." for side, name in names.items()},
        "neither": "Neither reply is the more helpful.",
    }
    said = [verdicts.get(row["more_helpful"], "The verdict on which is more helpful is a tie.")]
    if row.get("orders_agree") is False:
        said.append("The judge did not choose alike when it saw them in the other order.")
    sides = [one for side, name in names.items() for one in _side(conversation, name, f"_{side}")]
    return Digest(said, fields, sides)


def _side(conversation: Conversation, name: str, suffix: str) -> list[Side]:
    """Empty if the store no longer has the call."""
    notes = [note for column, note in _NOTES.items() if conversation.row.get(column + suffix)]
    asked = (conversation.model, conversation.item[f"prompt{suffix}"])
    return [
        Side(name, at, notes)
        for at, call in enumerate(conversation.calls)
        if (call.model, call.messages[-1][1]) == asked
    ][:1]
