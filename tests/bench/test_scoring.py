"""The scoring comparison's own arithmetic, and its workloads."""

import pytest

from hustings.bench.scoring.__main__ import main
from hustings.bench.scoring.scorers import Question
from hustings.bench.scoring.workloads import workloads
from hustings.providers.scoring import Labels


async def test_no_lap_repeats_a_prompt(tmp_path):
    for laps in (await workloads(tmp_path, 2)).values():
        prompts = [call.messages[-1]["content"] for lap in laps for call in lap]
        assert len(laps) == 2
        assert len(set(prompts)) == len(prompts) >= 6


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--only", "lm-eval"], "--python"), (["--only", "hf"], "'hf'"), (["--laps", "0"], "--laps")],
)
def test_flags_are_checked_before_anything_starts(capsys, flags, cause):
    with pytest.raises(SystemExit):
        main(flags)
    assert cause in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.model
def test_the_limit_counts_what_torch_counts_token_by_token():
    import torch
    import transformers
    from torch.utils.flop_counter import FlopCounterMode

    from hustings.bench.scoring.limit import operations

    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "vocab_size": 50}
    config = transformers.LlamaConfig(num_attention_heads=4, num_key_value_heads=2, **sizes)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    prompt, cache = (3, 4, 5, 6, 7, 8), transformers.DynamicCache()
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        for token in prompt:
            output = model.model(torch.tensor([[token]]), cache=cache, use_cache=True)
        model.lm_head(output.last_hidden_state)
    question = Question(None, prompt, "", Labels([[(1,)], [(2,)]]))
    assert operations(config, [question] * 3) == pytest.approx(counter.get_total_flops(), rel=1e-3)


@pytest.mark.model
def test_a_pass_mark_is_judged_only_where_both_sides_were_measured():
    from hustings.bench.scoring.comparison import Tally, verdicts

    tallies = {"local": Tally(700, 1), "limit": Tally(700, 0.7), "lm-eval": Tally(100, 0.5)}
    tallies["vllm"] = Tally(700, 2, error=2e-4)
    assert [met for _, met in verdicts({"compass": tallies})] == [True, False, False]
