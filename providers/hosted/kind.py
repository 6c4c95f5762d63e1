"""The columns of the table of kinds: all that can differ from one vendor to the next."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ..provider import Traits
from ..settings import ModelSettings

Body = dict[str, Any]


@dataclass(frozen=True)
class Kind:
    traits: Traits
    url: str = ""
    """The vendor's base URL. Empty where the study must give one."""
    regions: Mapping[str, str] = field(default_factory=dict[str, str])
    """Base URLs by the provider's `region`; "*" for any other. They may hold its keys in braces."""
    domains: tuple[str, ...] = ()
    """The vendor's own domains. The key in `key_env` is sent nowhere else unasked."""
    path: str = ""
    """Completes a base URL that has no path."""
    key_env: str = ""
    auth: tuple[str, str] = ("Authorization", "Bearer {}")
    token_url: str = ""
    """Where the key is exchanged for a short-lived token."""
    cloud: Literal["", "aws", "google", "entra"] = ""
    """Whose library signs in, in place of a key."""
    headers: Mapping[str, str] = field(default_factory=dict[str, str])
    keys: tuple[str, ...] = ()
    """Keys of the provider's table that only this kind takes."""
    needs: tuple[str, ...] = ()
    """Those of them that it cannot do without."""

    format: Literal["openai", "responses", "anthropic", "gemini", "converse", "vertex_claude"] = (
        "openai"
    )
    params: Mapping[str, str] = field(default_factory=dict[str, str])
    """The parameters it takes, each with its dotted place in the request."""
    required: tuple[str, ...] = ()
    retired: tuple[str, ...] = ()
    """Parameters that only an older API version takes: sent to a model that sets one of them."""
    retired_headers: Mapping[str, str] = field(default_factory=dict[str, str])
    thinking: tuple[Body, Body] | None = None
    """What `thinking = false` and `thinking = true` add to a request."""
    thoughts: Body = field(default_factory=Body)
    """Added with `thinking = true`, where the text of a thought comes only on request."""
    search: Body | None = None
    """What `search = true` adds to a request. None where it cannot search."""
    without_search: Body = field(default_factory=Body)
    """Added to every other request, where it searches unasked."""
    search_fee: float = 10
    """US dollars for a thousand searches, where the price list does not say."""
    greedy: Body = field(default_factory=Body)
    """Sent in place of a temperature of 0, where it must be above that."""
    ignored: tuple[str, ...] = ()
    """Parameters that it is known to take and not obey."""
    ignored_in_thought: tuple[str, ...] = ()
    """The same, unless thinking is switched off."""
    structured: bool = True
    """It can hold a reply to a JSON schema."""
    cache_marks: bool = False
    """It caches a prompt only where the request marks it."""
    body: Body = field(default_factory=Body)
    """Added to every request."""
    stream_body: Body = field(default_factory=lambda: {"stream_options": {"include_usage": True}})

    top_logprobs: int = 20
    top_logprobs_of: Mapping[str, int] = field(default_factory=dict[str, int])
    """Shorter top lists, by the start of a model's id."""
    integer_logprobs: bool = False
    """`logprobs` is the length of the top list, not a switch."""
    scoring_temperature: float = 0
    """0 follows the likeliest reply; 1 is for servers whose logprobs come after temperature."""

    limit_headers: Literal["openai", "azure", "anthropic", "mistral"] = "openai"
    batches: str = ""
    """Which of the Batch APIs it has."""
    batch_url: str = ""
    """The vendor's address for batches, where it has another one."""
    prices: str = ""
    """The provider's id in genai-prices; "*" to go by the address, or else by the model's id."""

    exceptions: Mapping[str, Mapping[str, Any]] = field(default_factory=dict[str, Body])
    """Fields that differ for some models, by a pattern for the start of their ids. A later
    row goes over an earlier one."""
    responses: Mapping[str, Any] = field(default_factory=Body)
    """The fields that differ for a model that is asked through the Responses API."""
    responses_only: str = ""
    """A pattern for the models that are served nowhere else."""

    @property
    def always_thinks(self) -> bool:
        return self.thinking is not None and not self.thinking[0]

    def for_model(self, model: ModelSettings) -> "Kind":
        """The row with this model's exceptions."""
        kind = self
        only = self.responses_only and re.match(self.responses_only, model.id)
        only = only or (model.search and self.search is None)
        if model.api == "responses" or (model.api is None and only):
            kind = replace(kind, **self.responses)
        for pattern, fields in kind.exceptions.items():
            if re.match(pattern, model.id, re.IGNORECASE):
                kind = replace(kind, **fields)
        return kind
