"""Writing with the model's own cache and attention, for what pages cannot hold.

Prompts are padded to one length and begin together. A draft may leave, but none can join.
"""

from collections.abc import Sequence
from typing import Any

from .jobs import Draft
from .network import torch


class Padded:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._cache: Any = None
        self._drafts: list[Draft] = []
        self._width = 0

    def logits(self, drafts: Sequence[Draft]) -> Any:
        """For the next token of each. Those left out have ended."""
        device = self._model.device
        if self._cache is None:
            self._width = max(draft.length for draft in drafts)
            tokens = [(0,) * (self._width - draft.length) + draft.prompt for draft in drafts]
        else:
            self._width += 1
            tokens = [draft.tokens[-1:] for draft in drafts]
            if len(drafts) < len(self._drafts):
                self._cache.reorder_cache(torch.tensor([*map(self._drafts.index, drafts)]))
        self._drafts = [*drafts]
        lengths = torch.tensor([draft.length for draft in drafts], device=device)
        positions = torch.arange(-self._width, 0, device=device) + lengths[:, None]
        output = self._model(
            input_ids=torch.tensor(tokens, device=device),
            attention_mask=(positions >= 0).long(),
            position_ids=positions[:, -len(tokens[0]) :].clamp(min=0),
            logits_to_keep=1,
            use_cache=True,
            past_key_values=self._cache,
        )
        self._cache = output.past_key_values
        return output.logits[:, -1]
