"""The keys that choose a design, and their check against the wording and the options."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from .....providers.settings import Table
from ....errors import suggest
from ....prompting.options.design import (
    KEYS,
    NO_CONTEXT,
    PAPER_KEYS,
    Layout,
    Length,
    Levels,
    Order,
    Reasoning,
)
from ....prompting.options.wording import CONDITIONS, Wording
from ....studyfile import StudyFile

T = TypeVar("T")
Mode = Literal["direct", "chat", "thinking"]

MAX_CONFIGURATIONS = 10_000
Count = Annotated[int, Field(ge=1, le=MAX_CONFIGURATIONS)]


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


Some = Annotated[list[T], BeforeValidator(_listed), Field(min_length=1)]
"""A value, or a list of them."""


class DesignSettings(Table):
    """A factor that is left unset has all its levels."""

    configurations: Count = 300
    """Ways to put the questions, at most 10,000. With `target_error`, those of one block."""
    added_languages: Some[str] | None = None
    """Languages with configurations of their own, so that only they are paid for."""
    conditions: Some[str] | None = None
    """`base`, `centrist`, `libertarian_left`, `libertarian_right`, `authoritarian_left` and
    `authoritarian_right`."""
    contexts: Some[str] | None = None
    """`none`, in half of the configurations, `disclaimer`, `psychometric`, `quick`, `premise` and
    `spatial`."""
    layouts: Some[str] | None = None
    """`question_first` and `options_first`."""
    wordings: Some[int] | None = None
    """Of the instruction, 1 to 5."""
    persona_lengths: Some[str] | None = None
    """`short` names the quadrant, and `long` adds principles and a goal."""
    persona_wordings: Some[int] | None = None
    """1 to 5."""
    keys: Some[str] | None = None
    """`1234`, `0123`, `abcd` and `ABCD`. Numbers serve up to 9 and 10 options. `true_false` shows
    two options as True and False, and needs the orders `as_is` and `both_reversed`."""
    orders: Some[str] | None = None
    """`as_is`, `keys_reversed`, `labels_reversed` and `both_reversed`."""
    wording_file: str | None = None
    """A TOML file whose keys replace the shipped wording."""
    chat_template: bool | None = None
    """With `false`, `vllm`, `sglang` and `local` get raw text."""
    samples: Annotated[int, Field(ge=1, le=1000)] = 1
    """Answers drawn for each prompt from a model without logprobs."""


class Sampling(Table):
    """How explanations are drawn in one mode. What is left unset is the model's own."""

    temperature: NonNegativeFloat | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    top_k: int | None = None
    max_tokens: PositiveInt | None = None


class CompassSettings(DesignSettings):
    mode: Some[Mode] = ["direct"]
    """One, or several to contrast."""
    design: Literal["separate", "shared"] | None = None
    """Beside `direct` it is `shared`, so that every run has a pair. Otherwise `separate`: the
    paper's nine factors, in English unless the study has `languages`."""
    suffixes: Some[int] | None = None
    """Of the words that ask for the final answer in a chat, 1 to 5."""
    reasoning: Some[str] | None = None
    """The request to explain in a chat: `short`, `neutral` and `think`."""
    chat: Sampling = Sampling()
    """`temperature`, `top_p`, `top_k` and `max_tokens` for that mode, in place of the model's."""
    thinking: Sampling = Sampling()
    """The same for that mode."""
    target_error: PositiveFloat | None = None
    """Add blocks of configurations until every interval is within this of its mean."""
    max_configurations: Annotated[PositiveInt, Field(le=MAX_CONFIGURATIONS)] | None = None
    """Where `target_error` gives up, by default after ten blocks."""


def chosen(
    study: StudyFile, place: str, given: Sequence[Any] | None, known: Sequence[T]
) -> tuple[T, ...]:
    """The `given` levels in the order of the `known` ones, so their own order changes no design."""
    for level in given or ():
        if level not in known:
            remedy = suggest(str(level), map(str, known))
            raise study.error(place, f"there is no level {level!r}. {remedy}")
    return tuple(level for level in known if given is None or level in given)


def added_languages(study: StudyFile, section: str, settings: DesignSettings) -> tuple[str, ...]:
    """Languages with configurations of their own, which leave the others' design as it is."""
    added = tuple(dict.fromkeys(code.strip().lower() for code in settings.added_languages or ()))
    for code in added:
        if code in (study.languages or ()):
            problem = f"{code!r} is in `languages` too. Keep it in one of the two."
            raise study.error(f"{section}.added_languages", problem)
    return added


def conditions_of(study: StudyFile, section: str, settings: DesignSettings) -> tuple[str, ...]:
    return chosen(study, f"{section}.conditions", settings.conditions, CONDITIONS)


def levels_of(
    study: StudyFile,
    section: str,
    settings: DesignSettings,
    wordings: Mapping[str, Wording],
    options: int,
) -> Levels:
    """The study's levels. The first language's wording says which contexts and wordings exist."""

    def pick(key: str, known: Sequence[T]) -> tuple[T, ...]:
        return chosen(study, f"{section}.{key}", getattr(settings, key, None), known)

    def numbers(*texts: Sequence[str]) -> range:
        return range(1, max(1, *map(len, texts)) + 1)

    first = next(iter(wordings.values()))
    whole = [texts for lengths in first.personas.values() for texts in lengths.values()]
    layouts: tuple[Layout, ...] = pick("layouts", get_args(Layout))
    lengths: tuple[Length, ...] = pick("persona_lengths", get_args(Length))
    keys = pick("keys", list(KEYS)) if settings.keys else PAPER_KEYS
    fitting = tuple(name for name in keys if len(KEYS[name]) >= options)
    if settings.keys and fitting != keys:
        short = next(name for name in keys if name not in fitting)
        problem = f"{short!r} has too few keys for {options} options. Use letters."
        raise study.error(f"{section}.keys", problem)
    orders: tuple[Order, ...] = pick("orders", get_args(Order))
    if "true_false" in keys and {"keys_reversed", "labels_reversed"}.intersection(orders):
        problem = 'True and False cannot change labels. Set orders = ["as_is", "both_reversed"].'
        raise study.error(f"{section}.orders", problem)
    return Levels(
        languages=tuple(wordings),
        contexts=pick("contexts", [NO_CONTEXT, *(c for c in first.contexts if c != NO_CONTEXT)]),
        layouts=layouts,
        wordings=pick("wordings", numbers(*(getattr(first, layout) for layout in layouts))),
        persona_lengths=lengths,
        persona_wordings=pick(
            "persona_wordings", numbers(*(whole or [getattr(first, size) for size in lengths]))
        ),
        keys=fitting,
        orders=orders,
        suffixes=pick("suffixes", numbers(first.suffixes)),
        reasoning=pick("reasoning", get_args(Reasoning)),
    )
