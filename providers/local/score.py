"""Scoring many prompts, and all their labels' prefixes, in as few forward passes as fit.

Prompts are sorted, so that those which begin alike meet in one tree. Each tree grows from the last
prompt of the one before, whose keys and values are kept, across batches too.
"""

from collections.abc import Sequence
from typing import Any

from ..calls import Failure, Reply
from ..scoring import Labels, Tokens
from .jobs import Job, overflow, shared_length
from .network import Network, Prefix
from .tree import Tree

Logprobs = dict[Tokens, dict[int, float]]


def score(network: Network, jobs: Sequence[Job]) -> None:
    room = network.room
    tree = Tree()
    placed: list[tuple[Job, Labels, dict[Tokens, int], int]] = []

    def flush() -> None:
        nodes = sorted({node for _, _, asked, _ in placed for node in asked.values()})
        rows = dict(zip(nodes, tree.logprobs(network, nodes, placed[-1][2][()]), strict=True))
        for job, labels, asked, cached in placed:
            found = {prefix: _pick(rows[node], labels, prefix) for prefix, node in asked.items()}
            job.settle(_outcome(network, job, labels.masses(found), cached))
        placed.clear()

    for job in sorted(jobs, key=lambda job: job.prompt):
        labels = job.labels
        if labels is None or job.future.done():
            continue
        if len(job.prompt) + labels.depth > network.tree_depth:
            job.settle(_outcome(network, job, labels.masses(_by_chains(network, job, labels)), 0))
            continue
        fresh = len(job.prompt) - tree.shared(job.prompt) + len(labels.branches)
        if placed and len(tree.tokens) - tree.known + fresh > room:
            flush()
        if not placed:
            tree = Tree(_trunk(network.prefix, job.prompt))
        cached = tree.shared(job.prompt)
        end = tree.add(job.prompt)
        asked = {prefix: tree.add(prefix, end) for prefix in labels.branches}
        placed.append((job, labels, asked, cached))
    if placed:
        flush()


def _trunk(kept: Prefix, prompt: Tokens) -> Prefix:
    """As much of `kept` as begins `prompt`, short of its last token, whose logits are needed."""
    return Prefix(prompt[: shared_length(kept.tokens, prompt[:-1])], kept.layers)


def _by_chains(network: Network, job: Job, labels: Labels) -> Logprobs:
    """For a model that takes no tree mask: a plain pass for each longest prefix."""
    found: Logprobs = {}
    for prefix in reversed(labels.branches):
        if prefix not in found:
            chain = Tree()
            end = chain.add(job.prompt + prefix)
            rows = chain.logprobs(network, list(range(end - len(prefix), end + 1)))
            for depth, row in enumerate(rows):
                found.setdefault(prefix[:depth], _pick(row, labels, prefix[:depth]))
    return found


def _pick(row: Any, labels: Labels, prefix: Tokens) -> dict[int, float]:
    tokens = list(labels.branches[prefix])
    return dict(zip(tokens, row[tokens].tolist(), strict=True))


def _outcome(network: Network, job: Job, masses: list[float], cached: int) -> Reply | Failure:
    if not sum(masses) >= 0:
        return overflow()
    return Reply(
        "",
        model=network.name,
        input_tokens=len(job.prompt),
        output_tokens=0,
        cached_tokens=cached,
        masses=[*masses],
    )
