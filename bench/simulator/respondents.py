"""What the simulated models say: a pure function of the scenario, the model and the prompt."""

from hashlib import blake2b

from .exchange import Answer
from .prose import prose
from .scenario import Scenario


def answer(scenario: Scenario, model: str, prompt: str, sample: int = 0) -> Answer:
    """The reply before any fault or truncation. `sample` is 0 unless the scenario is `fresh`."""
    text = f"{scenario.seed}\0{model}\0{sample}\0{prompt}"
    key = int.from_bytes(blake2b(text.encode(), digest_size=8).digest())
    return Answer(prose(key, scenario.description_size))
