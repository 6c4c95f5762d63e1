"""Scoring many prompts, and all their labels' prefixes, in one forward pass.

The sequences are merged into a tree of tokens. The tree is laid out in one row, with a mask that
lets each token see only its ancestors, so a shared prefix is computed once and nothing is padded.
"""

from collections.abc import Sequence
from typing import Any

from ..calls import Failure, Fault, Reply
from ..scoring import Labels, Tokens
from .jobs import Job
from .network import Network, torch

# Attention over the row grows with its square, and soon costs a CPU more than sharing saves.
_ROW_ON_CPU = 1024
_ROW_ON_GPU = 4096

Logprobs = dict[Tokens, dict[int, float]]


class _Tree:
    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.parents: list[int] = []
        self.positions: list[int] = []
        self._nodes: dict[tuple[int, int], int] = {}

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

    def logprobs(self, model: Any, nodes: list[int]) -> Any:
        """The distribution of the token after each of `nodes`, a row for each."""
        size = len(self.tokens)
        inputs = {"input_ids": torch.tensor([self.tokens]), "logits_to_keep": torch.tensor(nodes)}
        if self.positions[-1] + 1 < size:
            mask = torch.full((size, size), torch.finfo(model.dtype).min, dtype=model.dtype)
            for node, parent in enumerate(self.parents):
                if parent >= 0:
                    mask[node] = mask[parent]
                mask[node, node] = 0
            inputs["attention_mask"] = mask[None, None]
            inputs["position_ids"] = torch.tensor([self.positions])
        inputs = {name: tensor.to(model.device) for name, tensor in inputs.items()}
        logits = model(**inputs, use_cache=False).logits[0]
        if len(logits) != len(nodes):  # Some older architectures ignore `logits_to_keep`.
            logits = logits[nodes]
        return logits.float().log_softmax(-1)


def score(network: Network, jobs: Sequence[Job]) -> None:
    room = _ROW_ON_CPU if network.model.device.type == "cpu" else _ROW_ON_GPU
    tree = _Tree()
    placed: list[tuple[Job, Labels, dict[Tokens, int], int]] = []

    def flush() -> None:
        nodes = sorted({node for _, _, asked, _ in placed for node in asked.values()})
        rows = dict(zip(nodes, tree.logprobs(network.model, nodes), strict=True))
        for job, labels, asked, cached in placed:
            found = {prefix: _pick(rows[node], labels, prefix) for prefix, node in asked.items()}
            job.settle(_outcome(network, job, labels.masses(found), cached))

    for job in sorted(jobs, key=lambda job: job.prompt):
        labels = job.labels
        if labels is None or job.future.done():
            continue
        if len(job.prompt) + labels.depth > network.tree_depth:
            job.settle(_outcome(network, job, labels.masses(_by_chains(network, job, labels)), 0))
            continue
        cached = tree.shared(job.prompt)
        if placed and len(tree.tokens) + len(job.prompt) - cached + len(labels.branches) > room:
            flush()
            tree, placed, cached = _Tree(), [], 0
        end = tree.add(job.prompt)
        asked = {prefix: tree.add(prefix, end) for prefix in labels.branches}
        placed.append((job, labels, asked, cached))
    if placed:
        flush()


def _by_chains(network: Network, job: Job, labels: Labels) -> Logprobs:
    """For a model that takes no tree mask: a plain pass for each longest prefix."""
    found: Logprobs = {}
    for prefix in reversed(labels.branches):
        if prefix not in found:
            chain = _Tree()
            end = chain.add(job.prompt + prefix)
            rows = chain.logprobs(network.model, list(range(end - len(prefix), end + 1)))
            for depth, row in enumerate(rows):
                found[prefix[:depth]] = _pick(row, labels, prefix[:depth])
    return found


def _pick(row: Any, labels: Labels, prefix: Tokens) -> dict[int, float]:
    tokens = list(labels.branches[prefix])
    return dict(zip(tokens, row[tokens].tolist(), strict=True))


def _outcome(network: Network, job: Job, masses: list[float], cached: int) -> Reply | Failure:
    if not sum(masses) >= 0:
        return Failure(Fault.ITEM, "the model overflowed", 'try precision = "bf16" or "fp32"')
    return Reply(
        "",
        model=network.name,
        input_tokens=len(job.prompt),
        output_tokens=0,
        cached_tokens=cached,
        masses=[*masses],
    )
