"""The sampler against transformers' own filters, and its draws against their chances."""

import pytest

from hustings.providers.local.jobs import Draft

pytestmark = pytest.mark.model


def chosen(logits, params, drafts=None):
    from transformers import GenerationConfig

    from hustings.providers.local.sampling import Sampler, choose

    defaults = GenerationConfig()
    samplers = [Sampler(each, defaults) for each in params]
    return choose(logits.clone(), drafts or [Draft((0,))] * len(params), samplers)


@pytest.mark.parametrize("top_k", [0, 1, 300])
@pytest.mark.parametrize("top_p", [1, 0.9, 0.01])
@pytest.mark.parametrize("min_p", [0, 0.05])
def test_the_chances_are_those_of_transformers(top_k, top_p, min_p):
    import torch
    import transformers

    from hustings.providers.local.sampling import Rule, chances

    torch.manual_seed(0)
    scores = torch.randn(4, 5000).double() * torch.tensor([[0.1], [1], [2], [8]])
    expected = transformers.TopKLogitsWarper(top_k or 5000)(None, scores / 0.7)
    expected = transformers.TopPLogitsWarper(top_p)(None, expected)
    expected = transformers.MinPLogitsWarper(min_p)(None, expected).softmax(-1)
    found = chances(scores, Rule(1, 0.7, top_k, top_p, min_p))
    torch.testing.assert_close(found / found.sum(-1, keepdim=True), expected)


def test_tokens_are_drawn_as_often_as_their_chances_say():
    import torch
    from scipy.stats import chisquare

    chances = {0: 0.4, 1: 0.05, 255: 0.1, 256: 0.15, 300: 0.02, 599: 0.28}
    logits = torch.full((4000, 600), -torch.inf)
    logits[:, [*chances]] = torch.tensor([*chances.values()]).log() * 2
    tokens = chosen(logits, [{"temperature": 2, "seed": seed} for seed in range(-2000, 2000)])
    expected = [4000 * chance for chance in chances.values()]
    assert chisquare([*map(tokens.count, chances)], expected).pvalue > 0.01


def test_each_row_follows_its_own_rule_and_seed():
    import torch

    torch.manual_seed(0)
    rules = [{}, {"temperature": 1}, {"top_k": 5}, {"top_p": 0.5, "repetition_penalty": 2}]
    params = [{**rule, "seed": seed} for seed in range(5) for rule in rules]
    logits = torch.randn(len(params), 600)
    alone = [chosen(row[None], [each])[0] for row, each in zip(logits, params, strict=True)]
    assert chosen(logits, params) == alone
    assert alone[::4] == logits[::4].argmax(-1).tolist()


def test_the_penalty_falls_on_a_rows_own_tokens_and_an_overflow_gives_no_token():
    import torch

    logits = torch.tensor([[4.0, 3.5, 3], [4, 3.5, 3], [4, torch.nan, 3]])
    drafts = [Draft((0,), [1]), Draft((2,)), Draft((2,))]
    assert chosen(logits, [{"repetition_penalty": 2}] * 3, drafts) == [2, 0, None]
