"""Keys and values in pages, so that replies join and leave a batch and the cache grows in place.

A pass lays the new tokens of all drafts out in one row, and pads nothing. A new draft copies as
much of its prompt as another has read. On a CPU, each token's attention is computed in shapes that
its own position decides, so that not even its rounding depends on the other drafts.

transformers' continuous batching has one random stream for all replies, and on a CPU it attends
from every token to the whole batch's keys.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate, count
from typing import Any, NamedTuple

from ..scoring import Tokens
from .attention import logits_with, masked
from .jobs import Draft, shared_length
from .network import Network, rope_depth, torch
from .tree import agrees

PAGE = 64
"""Tokens in a page."""


class _Layer:
    """Keys are [page, head, width, token] and values [page, head, token, width].

    So both products of attention are weighted sums of contiguous rows, which `embedding_bag`
    computes where they lie.
    """

    def __init__(self, key: Any, value: Any, window: int | None) -> None:
        self.window = window
        self.keys = key.new_empty(0, key.shape[1], key.shape[3], PAGE)
        self.values = value.new_empty(0, value.shape[1], PAGE, value.shape[3])

    def sees(self, ages: Any) -> Any:
        """Whether a token attends to the one that stands `ages` before it."""
        return (ages >= 0) & (ages < self.window) if self.window else ages >= 0

    def open(self, pages: Sequence[int]) -> None:
        """Clear `pages` for use, and make room for them."""
        if (needed := max(pages) + 1) > len(self.keys):
            self.keys, self.values = (_grown(old, needed) for old in (self.keys, self.values))
        self.keys[pages] = self.values[pages] = 0

    def read(self, places: Any) -> tuple[Any, Any]:
        """The keys and values at `places`, each as [token, head, width]."""
        page, offset = places // PAGE, places % PAGE
        return self.keys[page, :, :, offset], self.values[page, :, offset]

    def write(self, places: Any, key: Any, value: Any) -> None:
        page, offset = places // PAGE, places % PAGE
        self.keys[page, :, :, offset], self.values[page, :, offset] = key, value


def _grown(old: Any, needed: int) -> Any:
    new = old.new_empty(needed * 3 // 2, *old.shape[1:])
    new[: len(old)] = old
    return new


class _Prompt(NamedTuple):
    """A prompt that a pass reads."""

    length: int
    places: Any
    """Of all tokens of its pages."""
    copied: Any
    """The places of its first tokens in another draft's pages."""

    def attend(self, layer: _Layer, module: Any, query: Any, options: Mapping[str, Any]) -> Any:
        known, size = len(self.copied), len(self.places)
        layer.write(self.places[:known], *layer.read(self.copied))
        key, value = (state.transpose(0, 1)[None] for state in layer.read(self.places))
        query = torch.nn.functional.pad(query, (0, 0, known, size - self.length))
        positions = torch.arange(size, device=query.device)
        first = known - known % PAGE
        step = PAGE if query.device.type == "cpu" else size
        outputs: list[Any] = []
        for start in range(first, size, step):
            end = start + step
            mask = layer.sees(positions[start:end, None] - positions[:end])
            states = query[:, :, start:end], key[:, :, :end], value[:, :, :end]
            outputs.append(masked(module, *states, mask[None, None], options))
        return torch.cat(outputs, 1)[:, known - first : self.length - first]


class _Replies:
    """The drafts that a pass gives one more token. Each page is attended to alone, then summed."""

    def __init__(self, tables: Sequence[Sequence[int]], lengths: Sequence[int], device: Any):
        self._pages = torch.tensor([page for table in tables for page in table], device=device)
        sizes = torch.tensor([len(table) for table in tables], device=device)
        self._all = torch.arange(len(self._pages), device=device)
        self._firsts = sizes.cumsum(0) - sizes
        self._owners = torch.repeat_interleave(sizes)
        before = (self._all - self._firsts[self._owners]) * PAGE
        newest = torch.tensor(lengths, device=device)[self._owners] - 1 - before
        self._ages = newest[:, None, None] - torch.arange(PAGE, device=device)
        self._rows: dict[tuple[int, ...], Any] = {}

    def attend(self, layer: _Layer, query: Any, options: Mapping[str, Any]) -> Any:
        scaled = query[0].transpose(0, 1) * (options.get("scaling") or query.shape[-1] ** -0.5)
        scores = self._product(scaled[self._owners], layer.keys)
        scores.masked_fill_(~layer.sees(self._ages), -torch.inf)
        highest = self._by_draft(scores.amax(-1, keepdim=True), "max")
        weights = scores.sub_(highest[self._owners]).exp_()
        total = self._by_draft(weights.sum(-1, keepdim=True), "sum")
        mixed = self._by_draft(self._product(weights, layer.values), "sum")
        return (mixed / total).to(query.dtype)[None]

    def _product(self, vectors: Any, stored: Any) -> Any:
        """Each of `vectors`, [page, head, n], times its page's and head's matrix in `stored`."""
        pages, heads, size = vectors.shape
        groups, device = stored.shape[1], stored.device
        if (rows := self._rows.get((heads, groups, size))) is None:
            group = torch.arange(heads, device=device) // (heads // groups)
            matrices = (self._pages[:, None] * groups + group).view(-1, 1)
            rows = (matrices * size + torch.arange(size, device=device)).int()
            self._rows[heads, groups, size] = rows
        weights = vectors.reshape(-1, size).to(stored.dtype)
        sums = _bag(rows, stored.flatten(0, 2), mode="sum", per_sample_weights=weights)
        return sums.view(pages, heads, -1).float()

    def _by_draft(self, by_page: Any, mode: str) -> Any:
        reduced = _bag(self._all, by_page.flatten(1), self._firsts, mode=mode)
        return reduced.view(-1, *by_page.shape[1:])


_bag = torch.nn.functional.embedding_bag


class Pages:
    def __init__(self, model: Any) -> None:
        self._model = model
        self.layers: list[_Layer] = []
        self._tables: dict[Draft, list[int]] = {}
        """Each draft's pages. One that has ended keeps them for a pass, to lend its prompt."""

    def logits(self, drafts: Sequence[Draft]) -> Any:
        """For the next token of each. New ones come last, and those left out have ended."""
        device = self._model.device
        going = [draft for draft in drafts if draft in self._tables]
        lenders = {draft: self._lender(draft, drafts) for draft in drafts[len(going) :]}
        opened = self._allot(drafts, {*lenders.values()})
        tables, lengths = [self._tables[d] for d in going], [d.length for d in going]
        replies = _Replies(tables, lengths, device) if going else None
        tokens = [draft.tokens[-1] for draft in going]
        spans = [(draft, range(draft.length - 1, draft.length)) for draft in going]
        prompts: list[_Prompt] = []
        for draft, lender in lenders.items():
            tokens += draft.prompt[draft.cached :]
            spans.append((draft, range(draft.cached, draft.length)))
            whole = self._places([(draft, range(len(self._tables[draft]) * PAGE))])
            copied = self._places([(lender, range(draft.cached))])
            prompts.append(_Prompt(draft.length, whole, copied))
        places, depths = self._places(spans), count()
        sizes = [len(span) for _, span in spans]

        def attention(module: Any, query: Any, key: Any, value: Any, options: Any) -> Any:
            if (depth := next(depths)) == len(self.layers):
                self.layers.append(_Layer(key, value, options.get("sliding_window")))
            layer = self.layers[depth]
            if opened:
                layer.open(opened)
            layer.write(places, key[0].transpose(0, 1), value[0].transpose(0, 1))
            first, *rest = query.split([len(going), *sizes[len(going) :]], 2)
            outputs = [replies.attend(layer, first, options)] if replies else []
            for prompt, queries in zip(prompts, rest, strict=True):
                outputs.append(prompt.attend(layer, module, queries, options))
            return torch.cat(outputs, 1)

        inputs = {
            "input_ids": [tokens],
            "position_ids": [[position for _, span in spans for position in span]],
            "logits_to_keep": [end - 1 for end in accumulate(sizes)],
        }
        tensors = {name: torch.tensor(value, device=device) for name, value in inputs.items()}
        return logits_with(self._model, attention, tensors)

    def _lender(self, draft: Draft, drafts: Sequence[Draft]) -> Draft:
        """The earlier draft whose prompt begins most like this one's. It sets `draft.cached`."""
        earlier = (*self._tables, *drafts[: drafts.index(draft)])
        shares = {other: shared_length(other.prompt, draft.prompt[:-1]) for other in earlier}
        lender = max(shares, key=shares.__getitem__, default=draft)
        draft.cached = shares.get(lender, 0)
        return lender

    def _allot(self, drafts: Sequence[Draft], lenders: set[Draft]) -> list[int]:
        """Take back the pages that nobody needs, and return those that are newly given out."""
        self._tables = {draft: self._tables.get(draft, []) for draft in (*drafts, *lenders)}
        used = {page for table in self._tables.values() for page in table}
        free = (page for page in count() if page not in used)
        opened: list[int] = []
        for draft in drafts:
            while len(self._tables[draft]) * PAGE < draft.length:
                opened.append(next(free))
                self._tables[draft].append(opened[-1])
        return opened

    def _places(self, spans: Sequence[tuple[Draft, range]]) -> Any:
        """Where the cache holds the tokens at these positions of these drafts."""
        places = [
            self._tables[draft][position // PAGE] * PAGE + position % PAGE
            for draft, span in spans
            for position in span
        ]
        return torch.tensor(places, dtype=torch.long, device=self._model.device)


def check(network: Network, text: Tokens) -> None:
    """Let the network write in pages, if that reads `text` as a plain pass does."""
    pages, config = Pages(network.model), network.model.config.get_text_config()

    def beside_another() -> Any:
        other, draft = Draft(text[:2] + text[:0:-1]), Draft(text[:-2])
        rows = [pages.logits([other, draft])[1]]
        for token in text[-2:]:
            other.tokens.append(text[0])
            draft.tokens.append(token)
            rows.append(pages.logits([other, draft])[1])
        return torch.stack(rows).float().log_softmax(-1)

    if network.attends_in_blocks and agrees(network, text, beside_another):
        # `text` is too short to show a window, so each layer must have named the one it should.
        window = getattr(config, "sliding_window", None)
        kinds = getattr(config, "layer_types", None) or ["sliding_attention"] * len(pages.layers)
        windows = [window if kind == "sliding_attention" else None for kind in kinds]
        named = windows == [layer.window for layer in pages.layers]
        network.paged_depth = rope_depth(config) if named else network.tree_depth
