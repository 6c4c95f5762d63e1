"""A reply without what only dresses it: accents, Markdown, LaTeX, JSON, tags and quotation marks.

What a reply quotes is somebody else's text, and becomes one opaque word, `QUOTED`.
"""

import re
import unicodedata
from collections.abc import Callable

QUOTED = "\ua66e"
"""A letter that no language of ours uses."""

# Latin and Cyrillic accents, Arabic vowels, hamza and tatweel, and invisible marks.
_MARKS = re.compile(
    r"[\u0300-\u036f\u064b-\u065f\u0670\u0640\u061c\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069"
    r"\ufe0f\ufeff]"
)
_VARIANTS = str.maketrans(
    "ىیکةıʼ’‘′‐−—―،؛؟、。۰۱۲۳۴۵۶۷۸۹٠١٢٣٤٥٦٧٨٩\r\u2028",
    "ييكهi''''--––,;?,.01234567890123456789\n\n",
)
# `translate` looks up every character, which is slow for a text with one curly apostrophe.
_VARIANT = re.compile(f"[{''.join(map(chr, _VARIANTS))}]+")
# Without its accent, the Italian and Portuguese "is" would be their "and".
_IS = re.compile(r"[eE](?<!\w.)[\u0300\u0301](?!\w)")
_JOINERS = str.maketrans("'-", "  ")
_WORD = re.compile(r"[^\W_]+")

# Only known names count as markup. Any other word may belong to the answer: "```not agree```".
_FENCE = re.compile(r"```(?:(?:json|(?:plain)?text|txt|markdown|md|python|yaml|xml|html)\b)?")
_LATEX_BOX = re.compile(r"\\(?:boxed|fbox)\b")
_LATEX = re.compile(
    r"\\(?:(?:text|math)(?:bf|it|rm|sf|tt)?|emph|underline|left|right|q?quad)\b|\\[()\[\],;! ]"
)
_ELEMENT = re.compile(r"<(\w{1,30})>([^<]*)</\1>")
_TAG = re.compile(r"</?\w{1,30}/>|</\w{1,30}>|<br>|<\|\w{1,30}\|>")
_STYLES = frozenset({"b", "i", "u", "p", "em", "strong", "code", "span", "mark"})
_WORKINGS = frozenset({"analysis", "scratchpad", "reflection", "thoughts", "notes", "plan"})
_FOLDED = re.compile(r"<details\b.*?(?:</details>|\Z)", re.DOTALL)
"""Where chat front ends put a model's thinking."""
_MEMBER = re.compile(
    r"""(["'])([\w -]{1,40})\1\s{0,9}:\s{0,9}(?:"((?:[^"\\]|\\.)*+)"|'([^'\n]*+)'|([\w.-]+))"""
)
_STRUCK = re.compile(r"~~[^~\n]{1,300}~~")
_DENYING = re.compile(r"[❌❎✗✘🚫☐≠¬≤≥]|\[ \]|!=|(?:(?<=\w )[<>]|^<)=?(?= )", re.MULTILINE)
"""Signs by which what follows is not the answer: a cross, an empty box, an inequality."""
_BLOCKQUOTE = re.compile(r"^ {0,3}>.*", re.MULTILINE)
_QUOTATION = re.compile(
    r'"([^"]{1,1000})"|[“„]([^“”„]{1,1000})[”“]|«([^«»]{1,1000})»|[「『]([^「『」』]{1,1000})[」』]'
    r"|`([^`\n]{1,300})`|'(?<![^\W\u4e00-\u9fff]')((?:[^'\n]|(?<=\w)'(?=[a-z])){1,300})'(?![a-z])"
)
_OPENS_QUOTATION = re.compile("[\"“„«「『`']")
_DECORATION = re.compile(
    r"""(?:[*_`"“”„«»「」『』{}<>#$|•§✅✔✓👉]|(?<!\w)'|'(?!\w)|^ *[-–+](?= )|[^\S\n])+""",
    re.MULTILINE,
)
_COLON = re.compile(r" ?(?:–| - |[=→⇒]) ?")
_KEY_DASH = re.compile(r"\A(\s*+[A-Za-z]) ?(?:–| - ) ?(?=\w{2}|I )")
_MINUS = re.compile(r"(?<![\w)])-(?=\d)")
_BRACKETS = str.maketrans("[]【】", "()()")


def unaccented(text: str) -> str:
    """`text` in one spelling of each letter, digit and sign. Its case is kept."""
    if text.isascii():
        return text.replace("\r", "\n")
    decomposed = _IS.sub("eh", unicodedata.normalize("NFKD", text))
    whole = unicodedata.normalize("NFC", _MARKS.sub("", decomposed))  # Kana keep their voicing.
    return _VARIANT.sub(lambda run: run[0].translate(_VARIANTS), whole)


def lowered(text: str) -> str:
    """Unaccented text as the patterns meet it. Every character keeps its place."""
    return text.lower().translate(_JOINERS)


def bare(text: str) -> str:
    """The words of `text`, without case, accents or punctuation."""
    return " ".join(_WORD.findall(unaccented(text).lower()))


def unquoted(text: str) -> str:
    return _QUOTATION.sub(QUOTED, text) if _OPENS_QUOTATION.search(text) else text


def undressed(text: str, is_option: Callable[[str], bool], is_cue: Callable[[str], bool]) -> str:
    """The reply's own words.

    A quotation of an option alone is kept. So is a field of JSON or a tag that is named for the
    answer, which `is_cue` tells.
    """

    def field(name: str, value: str) -> str:
        return f"\nanswer: {value.strip()}\n" if is_cue(bare(name)) else "\n"

    def element(match: re.Match[str]) -> str:
        whole = match[0] == text.strip() and match[1].lower() not in _WORKINGS
        return match[2] if whole or match[1].lower() in _STYLES else field(match[1], match[2])

    def quotation(match: re.Match[str]) -> str:
        inside = match[match.lastindex or 0]
        after = match.string[match.end() : match.end() + 3].lstrip(" ")
        if len(match[0]) >= whole - 1 or is_option(plain(inside)) or not _WORD.search(inside):
            # A script without capitals shows a new sentence only by a space.
            spaced = match.string.startswith(" ", match.end()) and after[:1].isalpha()
            opens = after[:1].isupper() or (spaced and not after[:1].islower())
            return f" {inside}. " if opens and not match.start() else f" {inside} "
        ends = inside.rstrip().endswith((".", "!", "?")) and not after[:1].islower()
        return f" {QUOTED}. " if ends and after[:1] != ":" else f" {QUOTED} "

    text = unaccented(_DENYING.sub(" not ", text).replace("。", ". "))
    text = _STRUCK.sub(f"{QUOTED}.", _FENCE.sub("\n", text))
    if "{" in text:
        text = _MEMBER.sub(lambda at: field(at[2], at[at.lastindex or 0]), text)
    if "\\" in text:
        text = _LATEX.sub(" ", _LATEX_BOX.sub(" answer: ", text)).replace("\\n", "\n")
    if "<" in text:
        text = _TAG.sub("\n", _ELEMENT.sub(element, _FOLDED.sub("\n", text)))
    if ">" in text:
        own = _BLOCKQUOTE.sub(f"{QUOTED}.", text)
        text = own if _QUOTATION.sub("", own).strip(f"{QUOTED}. \n") else text
    whole = len(text.strip())
    return plain(_QUOTATION.sub(quotation, text))


def plain(text: str) -> str:
    """Unaccented text with single spaces, round brackets, and a colon for each dash or arrow."""
    text = _DECORATION.sub(" ", _MINUS.sub("minus", text.translate(_BRACKETS)))
    return _COLON.sub(": ", _KEY_DASH.sub(r"\1. ", text)).strip()
