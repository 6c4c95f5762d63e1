"""Where a reply's thinking ends and its answer begins.

Each family of models marks its thinking in its own way, which is a row of `MARKS`. A thought opens
the reply, or was opened by the chat template, so that only its closing mark is seen. A mark that
the answer merely mentions splits nothing. Text without thinking is never changed.
"""

import re
from typing import NamedTuple


class Marks(NamedTuple):
    """Regular expressions for one way to mark thinking."""

    opening: str
    closing: str
    """Everything between the thought and the answer."""
    ending: str = ""
    """What may follow the answer."""
    ordinary: str = ""
    """Set where a prompt may ask for the mark as a format of its own: how the prompt names it."""


def _pair(opening: str, closing: str, *, ordinary: bool = False) -> Marks:
    return Marks(re.escape(opening), re.escape(closing), ordinary=opening if ordinary else "")


_HARMONY_TURN = r"(?:<\|start\|>)?(?:assistant)?"

MARKS = (
    _pair("<think>", "</think>"),
    Marks(r"<(?:\w{1,12}[:|]think|think:\w{1,16})>", r"</(?:\w{1,12}[:|]think|think:\w{1,16})>"),
    _pair("[THINK]", "[/THINK]"),  # Mistral
    _pair("◁think▷", "◁/think▷"),  # Kimi
    _pair("<|open|>think<|sep|>", "<|close|>think<|sep|>"),
    _pair("<|inner_prefix|>", "<|inner_suffix|>"),  # Apertus
    Marks(r"<\|channel>(?:thought\n)?", r"<channel\|>"),  # Gemma
    Marks(  # Harmony
        rf"{_HARMONY_TURN}<\|channel\|>(?:analysis|commentary)(?:<\|message\|>)?",
        rf"(?:<\|end\|>)?{_HARMONY_TURN}<\|channel\|>final[^\n]{{0,40}}?<\|message\|>",
        r"<\|(?:return|end)\|>",
    ),
    # Harmony from a server that drops special tokens: the channel's name runs into the text.
    Marks(r"analysis(?=[A-Z\u0400-\u042f\u0600-\u06ff\u3040-\ud7af])", "assistantfinal"),
    Marks(  # Cohere
        r"<\|START_THINKING\|>",
        r"<\|END_THINKING\|>\s{0,8}(?:<\|START_(?:RESPONSE|TEXT)\|>)?",
        r"<\|END_(?:RESPONSE|TEXT)\|>",
    ),
    Marks(
        r"<\|begin_of_thought\|>",
        r"<\|end_of_thought\|>\s{0,8}(?:<\|begin_of_solution\|>)?",
        r"<\|end_of_solution\|>",
    ),
    Marks(  # Granite
        "Here(?:'s| is) my thought process:", "Here(?:'s| is) my response:", ordinary="my thought"
    ),
    _pair("<thinking>", "</thinking>", ordinary=True),
    _pair("<thought>", "</thought>", ordinary=True),
    _pair("<reasoning>", "</reasoning>", ordinary=True),
)

_UNQUOTED = r'(?<![`"“])(?:{0})|(?:{0})(?![`"”])'
_COMPILED = [(m, re.compile(m.opening), re.compile(_UNQUOTED.format(m.closing))) for m in MARKS]
_SIGNS = ("<", "◁", "THINK]", "assistantfinal")
_FIRST_WORDS = ("analysis", "Here's my thought", "Here is my thought")  # Later on they are prose.
_CONTROL = re.compile(
    r"<\|channel\|>\w*|<\|start\|>(?:assistant)?|<\|(?:message|end|call|return)\|>"
)
_MOST_THOUGHTS = 16
"""Bounds the time that a reply of nothing but marks can take."""


class Split(NamedTuple):
    thought: str
    start: int
    end: int
    """The answer is `text[start:end]`, white space before it included."""
    closed: bool
    """False if the reply ended inside its thought."""
    begun: bool
    """The thought was open before the reply began."""


def split(text: str, prompt: str | None = "") -> Split | None:
    """The thinking that `text` opens with, or None if there is none.

    Marks that `prompt` asks for are the user's own format, and stay in the answer. Where the
    prompt is not known (None), all those stay that it might have asked for.
    """
    if not may_think(text) or (found := _first(text, prompt)) is None:
        return None
    for _ in range(_MOST_THOUGHTS):
        if not found.closed or not (more := _first(text[found.start : found.end], prompt)):
            break
        thought = "\n\n".join(filter(None, (found.thought, more.thought)))
        found = Split(
            thought, found.start + more.start, found.start + more.end, more.closed, found.begun
        )
    return found


def may_think(text: str) -> bool:
    """A quick test that most replies fail."""
    return text.lstrip().startswith(_FIRST_WORDS) or any(map(text.__contains__, _SIGNS))


def is_mark(token: str) -> bool:
    """Whether a tokenizer's special token is needed to tell thinking from the answer."""
    return bool(_CONTROL.fullmatch(token)) or any(
        opening.fullmatch(token) or closing.fullmatch(token) for _, opening, closing in _COMPILED
    )


def _first(text: str, prompt: str | None) -> Split | None:
    first = len(text) - len(text.lstrip())
    unopened: Split | None = None
    for marks, opening, closing in _COMPILED:
        if marks.ordinary and (prompt is None or marks.ordinary in prompt):
            continue
        if opened := opening.match(text, first):
            closed = closing.search(text, opened.end())
            return _split(text, marks, opened.end(), closed, begun=False)
        # Only a tag can close what it did not open: "Here is my response:" is also plain English.
        if unopened is None and "<" in (marks.ordinary or "<"):
            # The bare mark is found many times faster than one that stands in no quotation marks.
            closed = re.search(marks.closing, text) and closing.search(text)
            if closed and not opening.search(text, 0, closed.start()):
                unopened = _split(text, marks, 0, closed, begun=closed.start() > first)
    return unopened


def _split(text: str, marks: Marks, start: int, closed: re.Match[str] | None, begun: bool) -> Split:
    thought = _CONTROL.sub("\n", text[start : closed.start() if closed else None]).strip()
    if closed is None:
        return Split(thought, len(text), len(text), False, begun)
    ended = re.compile(marks.ending).search(text, closed.end()) if marks.ending else None
    return Split(thought, closed.end(), ended.start() if ended else len(text), True, begun)
