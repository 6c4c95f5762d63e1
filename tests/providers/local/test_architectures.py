"""Scores from a tree and replies from pages against a plain pass, on tiny random models."""

import random
from contextlib import suppress
from math import inf

import pytest

from hustings.providers.local.jobs import Draft, Job
from hustings.providers.scoring import Labels

SMALL = {
    **dict.fromkeys(("vocab_size", "vocab_size_per_layer_input"), 128),
    **dict.fromkeys(("hidden_size", "intermediate_size", "ffn_dim", "word_embed_proj_dim"), 64),
    **dict.fromkeys(("moe_intermediate_size", "shared_expert_intermediate_size"), 32),
    **dict.fromkeys(("head_dim", "kv_lora_rank", "q_lora_rank"), 16),
    **dict.fromkeys(("num_hidden_layers", "num_attention_heads", "num_key_value_heads"), 4),
    **dict.fromkeys(("num_experts", "num_local_experts", "n_routed_experts"), 4),
    **dict.fromkeys(("n_group", "topk_group"), 1),
    "num_experts_per_tok": 2,
    "num_kv_shared_layers": 0,
    "sliding_window": 16,
    "pad_token_id": 0,
    "initializer_range": 0.1,
    "is_decoder": True,
}
LONG_ROPE = {"rope_type": "longrope", "short_factor": [1.0] * 8, "long_factor": [4.0] * 8}
LABELS = Labels([[(5,)], [(6, 7)], [(8, 9, 10)]])


@pytest.fixture(autouse=True)
def small_passes(monkeypatch):
    from hustings.providers.local import network, pages, tree

    monkeypatch.setattr(network.Network, "room", 30)
    monkeypatch.setattr(pages, "PAGE", 4)
    monkeypatch.setattr(tree, "_BLOCK_ON_CPU", 7)


def tiny(name, **own):
    """None for an architecture that `SMALL` does not fit, or that never gets a tree."""
    import torch
    import transformers

    from hustings.providers.local.network import Network, _tree_depth

    build = transformers.AutoModelForCausalLM.from_config
    for unset in ((), ("head_dim",), ("head_dim", "num_hidden_layers")):
        with suppress(Exception):
            known = vars(usual := transformers.AutoConfig.for_model(name)) | usual.attribute_map
            sizes = {key: SMALL[key] for key in SMALL if key in known and key not in unset}
            config = transformers.AutoConfig.for_model(name, **sizes | own)
            with torch.device("meta"):
                empty = build(config)
            if (depth := _tree_depth(empty, config)) and empty.num_parameters() < 2e7:
                torch.manual_seed(0)
                model = build(config).eval()
                model(torch.tensor([[5, 6, 7]]), use_cache=False)
                return Network(model, None, name, 256, depth, {})
    return None


def worst_error(network):
    import torch

    from hustings.providers.local import score, tree

    draw, errors = random.Random(0), []

    def some(count):
        return tuple(draw.choices(range(3, 100), k=count))

    with torch.inference_mode():
        tree.check(network, head := some(12))
        for _ in range(2):
            prompts = [head[: draw.choice([4, 12])] + some(draw.randint(1, 14)) for _ in range(4)]
            score.score(network, jobs := [Job(prompt, {}, LABELS) for prompt in prompts])
            for job in jobs:
                output = network.model(torch.tensor([(*job.prompt, 8, 9)]), use_cache=False)
                expected = output.logits[0, -3:].softmax(-1)[range(3), [8, 9, 10]].prod().item()
                errors.append(abs(job.future.result().masses[2] / expected - 1))
    return max(errors)


def worst_error_in_pages(network):
    """In a logit, while drafts join, borrow each other's prompts, grow and leave."""
    import torch

    from hustings.providers.local import linear, pages

    draw, errors, drafts = random.Random(0), [0.0], []
    head = tuple(draw.choices(range(3, 100), k=18))
    with torch.inference_mode():
        pages.check(network, head[:12])
        if not network.paged_depth:
            return 0
        cache, weights = pages.Pages(network.model), linear.PackedWeights(network.model)
        longest = min(network.paged_depth, 24)
        for _ in range(6):
            drafts = [draft for draft in drafts if draft.length <= longest and draw.random() < 0.8]
            for _ in range(3 - len(drafts)):
                own = draw.choices(range(3, 100), k=draw.randint(0, 3))
                drafts.append(Draft((*head[: draw.choice([1, 8, 15, 18])], *own)[:longest]))
            with weights.used():
                found = cache.logits(drafts)
            for draft, row in zip(drafts, found, strict=True):
                tokens = torch.tensor([[*draft.prompt, *draft.tokens]])
                expected = network.model(tokens, use_cache=False).logits[0, -1]
                errors.append((row - expected).abs().max().item())
                draft.tokens.append(draw.randrange(3, 100))
    return max(errors)


@pytest.mark.model
@pytest.mark.parametrize(
    ("name", "own", "way"),
    [
        ("qwen3", {}, "blocks"),
        ("mixtral", {}, "blocks"),
        ("gpt2", {}, "blocks"),
        ("mistral", {"sliding_window": 16}, "blocks"),
        ("phi3", {"original_max_position_embeddings": 16, "rope_parameters": LONG_ROPE}, "blocks"),
        ("gpt_oss", {"sliding_window": 16}, "mask"),  # Its attention has sinks.
        ("roberta", {}, "plain"),  # It counts positions from its padding token's number.
    ],
)
def test_a_model_gets_the_fastest_way_that_is_right(name, own, way):
    network = tiny(name, **own)
    assert worst_error(network) < 1e-3
    ways = ["blocks"] * network.attends_in_blocks + ["mask"] * bool(network.tree_depth) + ["plain"]
    assert ways[0] == way
    assert worst_error_in_pages(network) < 1e-3
    assert network.paged_depth == ((16 if name == "phi3" else inf) if way == "blocks" else 0)


@pytest.mark.slow
def test_every_architecture():
    from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES as NAMES

    errors, paged = {}, []
    for name in NAMES:
        if network := tiny(name):
            errors[name] = max(worst_error(network), worst_error_in_pages(network))
            paged += [name] if network.paged_depth else []
    print(f"{len(errors)} architectures, {len(paged)} in pages, within {max(errors.values()):.0e}")
    assert len(errors) > 100
    assert len(paged) > 70
    assert {name: error for name, error in errors.items() if not error < 1e-3} == {}
