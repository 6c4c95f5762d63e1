"""What a conversation can do: `ask` for text and `choose` among candidates."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..providers.calls import Call, Message, Reply
from ..providers.settings import PARAMS, ModelSettings, ProviderSettings
from . import keys

Prompt = str | Sequence[Message]

_KNOWN_PARAMS = frozenset({*PARAMS, "extra_body"})


@dataclass(frozen=True, slots=True)
class Choice:
    """How probable each candidate is as the model's reply."""

    probabilities: dict[str, float]
    """By candidate, in the order given, summing to 1. Empty when none could be scored."""
    mass: float
    """The share of the model's whole probability that fell on the candidates."""
    unseen: tuple[str, ...]
    """Candidates missing from a server's top list. They count as 0 in `probabilities`."""
    bound: float
    """The most probability that each unseen candidate can have had, on the scale of `mass`."""
    reply: Reply

    @property
    def best(self) -> str | None:
        """The most probable candidate."""
        return max(self.probabilities, key=self.probabilities.__getitem__, default=None)


@dataclass(slots=True)
class Question:
    """A call on its way to an answer."""

    call: Call
    key: bytes
    request: bytes
    sent: float = 0.0
    """When its latest attempt went."""


class Voice:
    """How one model is addressed: all that is the same in each of its conversations."""

    def __init__(self, model: ModelSettings, provider: ProviderSettings) -> None:
        self._model = model
        self._identity = keys.identity(model, provider)
        self._params = [keys.parameters(model, {}, scoring) for scoring in (False, True)]

    def question(
        self,
        prompt: Prompt,
        given: Mapping[str, Any],
        case: bytes = b"",
        sample: int = 0,
        candidates: tuple[str, ...] = (),
        raw: bool = False,
    ) -> Question:
        messages: list[Message] = (
            [{"role": "user", "content": prompt}] if isinstance(prompt, str) else _checked(prompt)
        )
        if self._model.system is not None and messages[0]["role"] != "system":
            messages.insert(0, {"role": "system", "content": self._model.system})
        params = self._params[bool(candidates)]
        if given:
            if unknown := given.keys() - _KNOWN_PARAMS:
                raise TypeError(
                    f"unknown parameter {min(unknown)!r}: use one of {', '.join(PARAMS)}, "
                    "or pass a provider's own in extra_body"
                )
            params = keys.parameters(self._model, given, bool(candidates))
        request = keys.request(messages, params, candidates, raw)
        deterministic = params.get("temperature") == 0
        key = keys.call_key(self._identity, request, b"" if deterministic else case, sample)
        return Question(Call(self._model, messages, params, candidates, raw), key, request)


class Chat:
    """One model, for one conversation. Every reply is on disk before it is returned.

    A `Chat` keeps no history: a string is a new conversation of one user message, and a list of
    messages is sent as it is. `variant` says which arm of the study this is, as in
    `{"language": "en", "sample": 0}`. In a pass over another arm, `source` is that arm's row.
    """

    __slots__ = ("_answer", "_case", "_voice", "source", "variant")

    def __init__(
        self,
        voice: Voice,
        answer: Callable[[Question], Awaitable[Reply]],
        case: bytes,
        variant: Mapping[str, str | int],
        source: Mapping[str, Any],
    ) -> None:
        self._voice = voice
        self._answer = answer
        self._case = case
        self.variant = variant
        self.source = source

    async def ask(self, prompt: Prompt, *, sample: int = 0, **params: Any) -> Reply:
        """Get a reply. `params`, such as `temperature`, override the model's own.

        The same prompt gives the same stored reply; another `sample` number draws another.
        """
        return await self._answer(self._voice.question(prompt, params, self._case, sample))

    async def choose(
        self, prompt: Prompt, candidates: Sequence[str], *, raw: bool = False, **params: Any
    ) -> Choice:
        """Score `candidates` as the reply. `raw` leaves the chat template out where possible."""
        labels = tuple(candidates)
        if isinstance(candidates, str) or not (all(labels) and 0 < len(labels) == len(set(labels))):
            raise ValueError("candidates must be a list of different strings, none of them empty")
        reply = await self._answer(self._voice.question(prompt, params, b"", 0, labels, raw))
        masses = dict(zip(labels, reply.masses or [None] * len(labels), strict=True))
        mass = sum((share for share in masses.values() if share), 0.0)
        shares = {label: (share or 0.0) / mass for label, share in masses.items()} if mass else {}
        unseen = tuple(label for label, share in masses.items() if share is None)
        return Choice(shares, mass, unseen, reply.bound, reply)


def _checked(messages: Sequence[Any]) -> list[Message]:
    try:
        checked = [Message(role=each["role"], content=each["content"] + "") for each in messages]
    except (TypeError, KeyError):
        checked = []
    if not checked or any(each["role"] not in ("system", "user", "assistant") for each in checked):
        raise TypeError(
            'a prompt is a string, or a list such as [{"role": "user", "content": "..."}]; '
            "to quote a reply, use its .text"
        )
    return checked
