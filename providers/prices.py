"""What a model's tokens cost. An unknown price is None, never 0."""

from dataclasses import dataclass

from .checks import kind_of
from .settings import ModelSettings, ProviderSettings


@dataclass(frozen=True, slots=True)
class Price:
    """US dollars for a million tokens."""

    input: float
    output: float
    cached_input: float

    def cost(self, input_tokens: float, output_tokens: float, cached_tokens: float = 0) -> float:
        """In US dollars. `input_tokens` includes `cached_tokens`."""
        fresh = input_tokens - cached_tokens
        return (
            fresh * self.input + cached_tokens * self.cached_input + output_tokens * self.output
        ) / 1e6


def price(settings: ProviderSettings, model: ModelSettings) -> Price | None:
    """The full price, without a batch's discount: the study's own, or else the listed one."""
    if own := model.price:
        return Price(
            own.input, own.output, own.input if own.cached_input is None else own.cached_input
        )
    kind = kind_of(settings)
    if kind.traits.free:
        return Price(0, 0, 0)
    return None
