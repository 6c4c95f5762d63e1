"""What the simulator has seen. An answer is billed when its request is let in, read or not."""

import time
from collections import Counter
from dataclasses import dataclass, field

from .exchange import Answer, Ask, count_tokens


@dataclass(slots=True)
class Second:
    requests: int = 0
    answers: int = 0
    limited: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass
class Stats:
    requests: int = 0
    """Requests for a reply. The rows of a batch are not among them."""
    statuses: Counter[int] = field(default_factory=Counter[int])
    faults: Counter[str] = field(default_factory=Counter[str])
    answers: int = 0
    """Replies billed, in a batch or not."""
    repeats: int = 0
    """Answers to a prompt that the same model had answered before."""
    by_model: Counter[str] = field(default_factory=Counter[str])
    input_tokens: int = 0
    output_tokens: int = 0
    in_flight: int = 0
    peak_in_flight: int = 0
    batches: int = 0
    batch_answers: int = 0
    first_request: float | None = None
    """Unix time."""
    first_answer: float | None = None
    last_answer: float | None = None
    """The Unix times at which the first and the last answered request were let in."""
    timeline: list[Second] = field(default_factory=list[Second])
    """By second since the first request."""
    log: list[Ask] = field(default_factory=list[Ask])
    _seen: set[int] = field(default_factory=set[int], repr=False)

    def second(self) -> Second:
        now = time.time()
        if self.first_request is None:
            self.first_request = now
        while len(self.timeline) <= max(0, now - self.first_request):
            self.timeline.append(Second())
        return self.timeline[-1]

    def bill(self, ask: Ask, answer: Answer, count_repeats: bool) -> None:
        prompt, output = count_tokens(ask.prompt), answer.output_tokens
        for tally in self, self.second():
            tally.answers += 1
            tally.input_tokens += prompt
            tally.output_tokens += output
        self.by_model[ask.model] += 1
        self.last_answer = time.time()
        self.first_answer = self.first_answer or self.last_answer
        if count_repeats:
            key = hash((ask.model, ask.prompt))
            self.repeats += key in self._seen
            self._seen.add(key)

    def public(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_seen"}
