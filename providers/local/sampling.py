"""Choosing the next token of all rows at once, while each row keeps its own random stream.

A token is drawn by a race: the largest chance divided by an exponential variate wins. Rounding
changes the winner only in a near tie, where a draw from cumulative sums would shift whole runs of
rare tokens. The race is run among groups of tokens and then within one, so it takes few variates.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .jobs import Draft
from .network import torch, transformers

_GROUP = 256
_HEADS = (64, 2048)
"""`top_p` looks among this many of the likeliest tokens first: sorting all takes a step's time."""


class Rule(NamedTuple):
    """How a token is chosen. The default is the likeliest."""

    repetition_penalty: float = 1
    temperature: float = 0
    top_k: int = 0
    top_p: float = 1
    min_p: float = 0


class Sampler:
    """One reply's. What `params` leave unset comes from the model's own `defaults`."""

    def __init__(self, params: Mapping[str, Any], defaults: Any) -> None:
        def setting(name: str, usual: float) -> Any:
            value = params.get(name, getattr(defaults, name, None))
            return usual if value is None else value

        self.rule = Rule(float(setting("repetition_penalty", 1)))
        asked = any(name in params for name in ("temperature", "top_p", "top_k"))
        if asked or defaults.do_sample:
            self.rule = self.rule._replace(
                temperature=setting("temperature", 1),
                top_k=setting("top_k", 0),
                top_p=setting("top_p", 1),
                min_p=setting("min_p", 0),
            )
        if self.rule.temperature < 0 or self.rule.min_p > 1:
            raise ValueError("temperature must be at least 0, and min_p at most 1")
        seed = params.get("seed")
        self.random = np.random.default_rng(None if seed is None else seed % 2**64)


def choose(logits: Any, drafts: Sequence[Draft], samplers: Sequence[Sampler]) -> list[int | None]:
    """The next token for each row of `logits`, or None where they have overflowed."""
    alike: dict[Rule, list[int]] = defaultdict(list)
    for row, sound in enumerate(logits.amax(-1).isfinite().tolist()):
        if sound:
            alike[samplers[row].rule].append(row)
    chosen: dict[int, int] = {}
    for rule, rows in alike.items():
        scores = (logits if len(rows) == len(logits) else logits[rows]).float()
        if rule.repetition_penalty != 1:
            scores = _penalised(scores, [drafts[row] for row in rows], rule.repetition_penalty)
        if rule.temperature:
            tokens = _draw(chances(scores, rule), [samplers[row].random for row in rows])
        else:
            tokens = scores.argmax(-1)
        chosen.update(zip(rows, tokens.tolist(), strict=True))
    return [chosen.get(row) for row in range(len(drafts))]


def _penalised(scores: Any, drafts: Sequence[Draft], penalty: float) -> Any:
    width = max(draft.length for draft in drafts)
    seen = [[*d.prompt, *d.tokens, *d.prompt[:1] * (width - d.length)] for d in drafts]
    penalise = transformers.RepetitionPenaltyLogitsProcessor(penalty)
    return penalise(torch.tensor(seen, device=scores.device), scores)


def chances(scores: Any, rule: Rule) -> Any:
    """Each token's chance, up to a factor, in the place of `scores`.

    The filters apply in transformers' order.
    """
    found = scores.sub_(scores.amax(-1, keepdim=True)).div_(rule.temperature).exp_()
    head, floors = found, list[Any]()
    if 0 < rule.top_k < found.shape[-1]:
        head = found.topk(rule.top_k).values
        floors.append(head[:, -1:])
    if 0 < rule.top_p < 1:
        floors.append(_least_needed(head, rule.top_p))
    if rule.min_p > 0:
        floors.append(torch.full_like(found[:, :1], rule.min_p))
    return found.masked_fill_(found < torch.stack(floors).amax(0), 0) if floors else found


def _least_needed(found: Any, share: float) -> Any:
    """For each row, the smallest chance among the fewest tokens that hold `share` of it."""
    mass, most = share * found.sum(-1, keepdim=True), found.shape[-1]
    least, rows = torch.zeros_like(mass), torch.arange(len(found), device=found.device)
    for size in (*(head for head in _HEADS if head < most), most):
        head = found.topk(size).values
        short = (head.cumsum(-1) < mass[rows]).sum(-1, keepdim=True)
        least[rows] = head.gather(1, short.clamp(max=size - 1))
        unsettled = short[:, 0] == size
        rows, found = rows[unsettled], found[unsettled]
    return least


def _draw(found: Any, randoms: Sequence[np.random.Generator]) -> Any:
    if spare := -found.shape[-1] % _GROUP:
        found = torch.nn.functional.pad(found, (0, spare))
    groups = found.unflatten(1, (-1, _GROUP))
    sizes = groups.shape[1:]
    variates = np.array([random.standard_exponential(sum(sizes)) for random in randoms], np.float32)
    first, second = torch.from_numpy(variates).clamp(min=1e-30).to(found.device).split(sizes, 1)
    group = (groups.sum(-1) / first).argmax(-1)
    return group * _GROUP + (groups[range(len(groups)), group] / second).argmax(-1)
