"""One forward pass over a tree of tokens, in which each token sees only its ancestors.

The tree is laid out in one row, so a shared prefix is computed once and nothing is padded. Its
trunk may be a prefix whose keys and values an earlier pass left behind. Attention is computed for
a block of the row at a time, against that block's ancestors alone, so its cost follows the
prompts' length and not the row's.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..scoring import Tokens
from .attention import logits_with, masked
from .network import Network, Prefix, torch

_BLOCK_ON_CPU = 48
"""A GPU takes the row whole: starting many small kernels would cost it more than they save."""


class Tree:
    def __init__(self, trunk: Prefix | None = None) -> None:
        self.tokens: list[int] = []
        self.parents: list[int] = []
        self.positions: list[int] = []
        self._nodes: dict[tuple[int, int], int] = {}
        self._trunk = trunk or Prefix()
        self.known = self.add(self._trunk.tokens) + 1
        """How many of the nodes are the trunk's, and are not computed again."""

    def add(self, tokens: Tokens, node: int = -1) -> int:
        """Hang `tokens` under `node`, and return the node of the last."""
        for token in tokens:
            parent, node = node, self._nodes.setdefault((node, token), len(self.tokens))
            if node == len(self.tokens):
                self.tokens.append(token)
                self.parents.append(parent)
                self.positions.append(self.positions[parent] + 1 if parent >= 0 else 0)
        return node

    def shared(self, tokens: Tokens) -> int:
        """How many of the first `tokens` are already there."""
        node = -1
        for count, token in enumerate(tokens):
            if (node := self._nodes.get((node, token), -1)) < 0:
                return count
        return len(tokens)

    def logprobs(self, network: Network, nodes: list[int], keep: int = -1) -> Any:
        """The distribution of the token after each of `nodes`, a row for each.

        The path to the node `keep` becomes the network's `prefix`, where the model allows.
        """
        model, known, size = network.model, self.known, len(self.tokens)
        rows = [node - known for node in nodes]
        inputs = {"input_ids": [self.tokens[known:]], "logits_to_keep": rows}
        branched = self.positions[-1] + 1 < size
        if known or branched:
            inputs["position_ids"] = [self.positions[known:]]
        tensors = {name: torch.tensor(value, device=model.device) for name, value in inputs.items()}
        if keep >= 0 and network.attends_in_blocks:
            logits = self._in_blocks(network, tensors, self._path(keep))
        else:
            if branched:
                tensors["attention_mask"] = self._block(0, size, model)[1]
            logits = model(**tensors, use_cache=False).logits[0]
        if len(logits) != len(rows):  # Some older architectures ignore `logits_to_keep`.
            logits = logits[rows]
        return logits.float().log_softmax(-1)

    def _in_blocks(self, network: Network, tensors: dict[str, Any], path: list[int]) -> Any:
        model, known, size = network.model, self.known, len(self.tokens)
        step = _BLOCK_ON_CPU if model.device.type == "cpu" else size
        spans = [(start, min(start + step, size)) for start in range(known, size, step)]
        blocks = [(a - known, b - known, *self._block(a, b, model)) for a, b in spans]
        kept: list[list[Any]] = []
        on_path = torch.tensor(path, device=model.device)
        past = iter(self._trunk.layers)

        def attention(module: Any, query: Any, key: Any, value: Any, options: Any) -> Any:
            states = (key, value)
            if known:
                pairs = zip(next(past), states, strict=True)
                states = tuple(torch.cat([old[:, :, :known], new], 2) for old, new in pairs)
            kept.append([state.index_select(2, on_path) for state in states])
            outputs: list[Any] = []
            for start, end, seen, mask in blocks:
                key, value = (state.index_select(2, seen) for state in states)
                outputs.append(masked(module, query[:, :, start:end], key, value, mask, options))
            return torch.cat(outputs, 1)

        logits = logits_with(model, attention, tensors)
        network.prefix = Prefix(tuple(self.tokens[node] for node in path), kept)
        return logits

    def _path(self, node: int) -> list[int]:
        path: list[int] = []
        while node >= 0:
            path.append(node)
            node = self.parents[node]
        return path[::-1]

    def _block(self, start: int, end: int, model: Any) -> tuple[Any, Any]:
        """The nodes that those from `start` to `end` can see, and the mask over them."""
        above = {parent: self._path(parent) for parent in self.parents[start:end] if parent < start}
        seen = [*sorted(set[int]().union(*above.values())), *range(start, end)]
        column = {node: place for place, node in enumerate(seen)}
        mask = torch.full((end - start, len(seen)), torch.finfo(model.dtype).min, dtype=model.dtype)
        for row, parent in enumerate(self.parents[start:end]):
            if parent >= start:
                mask[row] = mask[parent - start]
            elif parent >= 0:
                mask[row, [column[node] for node in above[parent]]] = 0
            mask[row, column[start + row]] = 0
        return torch.tensor(seen, device=model.device), mask[None, None].to(model.device)


def check(network: Network, text: Tokens) -> None:
    """Settle on the fastest way that reads `text` as a plain pass does: blocks, a mask or no tree.

    A model's settings do not show all that it does. RoBERTa, for one, counts positions from 2.
    """
    if network.tree_depth >= len(text):
        sdpa = network.model.config._attn_implementation == "sdpa"
        for network.attends_in_blocks in (True, False) if sdpa else (False,):
            if agrees(network, text, lambda: _beside_a_branch(network, text, len(text) // 2)):
                return
    network.tree_depth = 0


def agrees(network: Network, text: Tokens, way: Callable[[], Any]) -> bool:
    """Whether `way` gives a plain pass's logprobs after the last tokens of `text`."""
    plain = Tree()
    expected = plain.logprobs(network, list(range(plain.add(text) + 1))).exp()
    with suppress(Exception):  # Each architecture fails in its own way.
        found = way().exp()
        distance = (found - expected[-len(found) :]).abs().sum(-1).mean() / 2
        return bool(distance < torch.finfo(network.model.dtype).eps ** 0.5)
    return False


def _beside_a_branch(network: Network, text: Tokens, half: int) -> Any:
    """The rows of `text` from `half` on, after a kept trunk and with other tokens in between."""
    try:
        tree = Tree()
        end = tree.add(text[:half])
        tree.logprobs(network, [end], end)
        if network.attends_in_blocks and not network.prefix.layers:
            raise NotImplementedError("the model has its own attention")
        tree = Tree(network.prefix)
        tree.add(text[:half] + (text[0],) * half)
        nodes = [tree.add(text[: place + 1]) for place in range(half, len(text))]
        return tree.logprobs(network, nodes, nodes[-1])
    finally:
        network.prefix = Prefix()
