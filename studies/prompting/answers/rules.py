"""The parser as a rating scale uses it: in the prompt's words, with English labels as results."""

from collections.abc import Mapping

from ....providers.calls import Reply
from .parser import Answer, Parser
from .scales import point_of, scales
from .vocabulary import vocabulary


def english(word: str, language: str) -> str | None:
    """The English label, or "mixed", that `word` is in any of its spellings."""
    point = point_of(scales(vocabulary(language))[0], word)
    if point is None or not point.strong:
        return point and point.pole
    return f"very {point.pole}" if point.pole in ("negative", "positive") else None


class Rules:
    """Reads answers in one language, on one scale: the English label for each of its own."""

    def __init__(self, language: str, scale: Mapping[str, str]) -> None:
        self._answers = [Answer(*point) for point in enumerate(scale.values())]
        aliases = {label: option for option, label in enumerate(scale.values())}
        self.parser = Parser(list(scale), None, language, aliases)

    def read(self, reply: str | Reply) -> Answer:
        answer = self.parser.read(reply)
        return answer if answer.option is None else self._answers[answer.option]

    def label(self, reply: str | Reply) -> str | None:
        """One of the scale's English labels, or None."""
        return self.read(reply).label
