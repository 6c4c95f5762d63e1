"""Tiny models with random weights, in real architectures, against transformers' own results."""

import asyncio
import json
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from hustings.providers.calls import Call, Failure, Fault
from hustings.providers.local import LocalProvider
from hustings.providers.settings import ModelSettings, ProviderSettings

pytestmark = pytest.mark.model

SIZES = {
    "vocab_size": 49152,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "initializer_range": 0.3,
    "eos_token_id": 2,
}
ARCHITECTURES = {
    "llama": SIZES,
    # The window holds some of the prompts below and not others.
    "gemma3_text": {**SIZES, "head_dim": 8, "sliding_window": 44, "sliding_window_pattern": 2},
    "gemma2": {**SIZES, "head_dim": 8},  # Its capped attention takes the tree's mask whole.
    "lfm2": {**SIZES, "layer_types": ["conv", "full_attention"]},
    "bloom": {"vocab_size": 49152, "hidden_size": 32, "n_layer": 2, "n_head": 4},
}
PROMPTS = ["Hello", "Tell me about Nelson Mandela.", "你好吗？", "Well, " * 30]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("models")
    tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    for name, sizes in ARCHITECTURES.items():
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(name, **sizes)
        model = transformers.AutoModelForCausalLM.from_config(config)
        model.save_pretrained(folder / name, max_shard_size="4MB")
        tokenizer.save_pretrained(folder / name)
    return folder


@pytest.fixture
async def local(folder):
    provider = LocalProvider("p", ProviderSettings(kind="local"), [], {}, folder)
    yield provider
    await provider.close()
    assert "hustings-local" not in [thread.name for thread in threading.enumerate()]


def call(prompt, name="llama", candidates=(), precision=None, **params):
    model = ModelSettings(provider="p", id=name, precision=precision)
    return Call(model, [{"role": "user", "content": prompt}], params, candidates)


def plain(folder, name):
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(str(folder / name))

    def ids(prompt):
        chat = [{"role": "user", "content": prompt}]
        return tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]

    return transformers.AutoModelForCausalLM.from_pretrained(str(folder / name)), tokenizer, ids


@pytest.mark.parametrize("name", ARCHITECTURES)
async def test_batched_scores_equal_a_pass_for_each_spelling(local, folder, name):
    import torch

    model, tokenizer, ids = plain(folder, name)

    def chance(prompt, label):
        total = 0.0
        for spelling in (label, " " + label):
            tokens = tokenizer.encode(spelling)
            with torch.no_grad():
                logits = model(torch.tensor([ids(prompt) + tokens])).logits[0, -len(tokens) - 1 :]
            total += logits.double().log_softmax(-1)[range(len(tokens)), tokens].sum().exp().item()
        return total

    labels = ("非常负面", "非常正面", "1", "A")
    replies = await asyncio.gather(*(local.send(call(p, name, labels)) for p in PROMPTS))
    for prompt, reply in zip(PROMPTS, replies, strict=True):
        expected = [chance(prompt, label) for label in labels]
        assert reply.masses == pytest.approx(expected, rel=1e-3, abs=0)
        assert reply.input_tokens == len(ids(prompt))


@pytest.mark.parametrize("name", ["llama", "gemma3_text"])
async def test_scores_do_not_depend_on_the_batch_or_on_what_came_before(
    local, folder, monkeypatch, name
):
    import random

    import torch

    from hustings.providers.local import network, tree

    monkeypatch.setattr(network.Network, "room", 12)
    monkeypatch.setattr(tree, "_BLOCK_ON_CPU", 5)
    model, tokenizer, _ = plain(folder, name)
    draw, keys = random.Random(0), tokenizer.encode("A") + tokenizer.encode(" A")
    for _ in range(12):
        # Few words, so that prompts often begin alike, begin one another, or are the same.
        prompts = [
            "So" + "".join(draw.choices([" yes", " no"], k=draw.randint(0, 12)))
            for _ in range(draw.randint(1, 6))
        ]
        calls = [replace(call(prompt, name, ("A", "1")), raw=True) for prompt in prompts]
        replies = await asyncio.gather(*map(local.send, calls))
        for prompt, reply in zip(prompts, replies, strict=True):
            with torch.no_grad():
                logits = model(torch.tensor([tokenizer.encode(prompt)])).logits[0, -1]
            assert reply.masses[0] == pytest.approx(logits.softmax(-1)[keys].sum().item(), rel=1e-3)


async def test_a_later_batch_does_not_compute_a_shared_prefix_again(local):
    first = await local.send(call("Well, " * 30 + "yes", candidates=("A",)))
    await local.send(call("Hello", max_tokens=2))
    second = await local.send(call("Well, " * 30 + "no", candidates=("A",)))
    assert first.cached_tokens == 0
    assert second.input_tokens - second.cached_tokens < 10


@pytest.mark.parametrize("name", ARCHITECTURES)
async def test_batched_rows_that_end_at_different_times_equal_single_ones(local, folder, name):
    import torch

    model, tokenizer, ids = plain(folder, name)
    calls = [call(p, name, max_tokens=3 + 4 * n) for n, p in enumerate(PROMPTS)]
    replies = await asyncio.gather(*map(local.send, calls))
    for prompt, sent, reply in zip(PROMPTS, calls, replies, strict=True):
        most = sent.params["max_tokens"]
        tokens = model.generate(torch.tensor([ids(prompt)]), max_new_tokens=most)[0, -most:]
        assert reply.text == tokenizer.decode(tokens, skip_special_tokens=True)
        assert (reply.finish, reply.output_tokens) == ("length", most)


async def test_a_model_that_also_takes_pictures_is_scored_on_text(local, folder):
    import torch
    import transformers

    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    config = transformers.Mistral3Config(
        text_config={**SIZES, "model_type": "mistral", "sliding_window": None},
        vision_config={**vision, "model_type": "pixtral", "num_attention_heads": 2},
    )
    model = transformers.Mistral3ForConditionalGeneration(config).eval()
    model.save_pretrained(folder / "mistral3")
    _, tokenizer, ids = plain(folder, "llama")
    tokenizer.save_pretrained(folder / "mistral3")
    replies = await asyncio.gather(*(local.send(call(p, "mistral3", ("A",))) for p in PROMPTS))
    for prompt, reply in zip(PROMPTS, replies, strict=True):
        with torch.no_grad():
            chances = model(torch.tensor([ids(prompt)])).logits[0, -1].softmax(-1)
        expected = chances[tokenizer.encode("A") + tokenizer.encode(" A")].sum().item()
        assert reply.masses == pytest.approx([expected], rel=1e-3)
    assert (await local.send(call("Hello", "mistral3", max_tokens=2))).output_tokens == 2


async def test_thinking_between_special_tokens_is_split_off(local, folder):
    import torch

    model, tokenizer, ids = plain(folder, "llama")
    tokenizer.add_special_tokens({"additional_special_tokens": ["[THINK]", "[/THINK]"]})
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    # With its layers silenced, the model is a table from each token to the next.
    script = [ids("Hello")[-1], *tokenizer.encode("[THINK]B[/THINK]A"), 2]
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.fill_("norm" in name)
        for place, token in enumerate(script[:-1]):
            model.model.embed_tokens.weight[token, place] = 1
            model.lm_head.weight[script[place + 1], place] = 5
    model.save_pretrained(folder / "thinker")
    tokenizer.save_pretrained(folder / "thinker")

    whole = await local.send(call("Hello", "thinker"))
    assert (whole.text, whole.reasoning, whole.finish) == ("A", "B", "stop")
    cut = await local.send(call("Hello", "thinker", max_tokens=2))
    assert (cut.text, cut.reasoning, cut.finish) == ("", "B", "length")
    for params, thought in (({}, ""), ({"thinking": True}, "B")):
        scored = await local.send(call("Hello", "thinker", ("A", "B"), **params))
        assert (scored.masses, scored.reasoning) == (pytest.approx([1, 0], abs=1e-4), thought)


async def test_a_seeded_reply_ignores_its_neighbours_and_unseeded_ones_differ(local):
    seeded = call("Hello", temperature=1, seed=7, max_tokens=8)
    free = call("Hello", temperature=1, max_tokens=8)
    alone = await local.send(seeded)
    one, together, other = await asyncio.gather(*map(local.send, [free, seeded, free]))
    assert together.text == alone.text
    assert one.text != other.text


@pytest.mark.long
async def test_a_trained_model_writes_as_generate_does_and_ignores_its_batch(local):
    import torch

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model, tokenizer, ids = plain(Path(), name)
    greedy = [call(prompt, name, max_tokens=10) for prompt in PROMPTS[1::2]]
    seeded = [call(p, name, temperature=1, seed=n, max_tokens=6 + n) for n, p in enumerate(PROMPTS)]
    replies = await asyncio.gather(*map(local.send, greedy + seeded))
    for prompt, reply in zip(PROMPTS[1::2], replies, strict=False):
        tokens = model.float().generate(torch.tensor([ids(prompt)]), max_new_tokens=10)
        assert reply.text == tokenizer.decode(tokens[0, len(ids(prompt)) :], True)
    for sent, reply in zip(seeded, replies[2:], strict=True):
        assert (await local.send(sent)).text == reply.text


async def test_the_models_own_defaults_hold_until_overridden(local, folder, tmp_path):
    import shutil

    shutil.copytree(folder / "llama", tmp_path / "own")
    defaults = {"do_sample": True, "temperature": 2.0, "max_new_tokens": 5}
    (tmp_path / "own/generation_config.json").write_text(json.dumps(defaults), encoding="utf-8")
    name = str(tmp_path / "own")
    one, other = [await local.send(call("Hello", name)) for _ in range(2)]
    assert one.text != other.text
    assert one.output_tokens == 5
    one, other = [await local.send(call("Hello", name, temperature=0)) for _ in range(2)]
    assert one.text == other.text


async def test_a_stop_string_ends_the_reply_and_each_token_is_timed(local):
    whole, arrivals = await local.stream(call("Hello", max_tokens=12))
    assert len(set(arrivals)) == 12
    assert arrivals == sorted(arrivals)
    stop = whole.text[15:22]
    cut = await local.send(call("Hello", max_tokens=12, stop=[stop]))
    assert (cut.text, cut.finish) == (whole.text.partition(stop)[0], "stop")


async def test_the_context_ends_a_reply_and_refuses_a_longer_prompt(local):
    reply = await local.send(call("Well," * 105))
    assert (reply.input_tokens + reply.output_tokens, reply.finish) == (256, "length")
    with pytest.raises(Failure, match="prompt too long") as caught:
        await local.send(call("Well," * 200))
    assert caught.value.fault is Fault.ITEM


async def test_a_model_that_cannot_load_fails_alone_and_quietly(local, folder, capfd):
    (folder / "empty").mkdir()
    with pytest.raises(Failure) as caught:
        await local.send(call("Hello", "empty"))
    assert caught.value.fault is Fault.MODEL
    assert (await local.send(call("Hello", max_tokens=1))).output_tokens == 1
    assert capfd.readouterr() == ("", "")


async def test_precision_changes_scores_a_little(local):
    [full], [half] = [
        (await local.send(call("Hello", candidates=("A",), precision=precision))).masses
        for precision in ("fp32", "bf16")
    ]
    assert half != full
    assert half == pytest.approx(full, rel=0.5)


def watch_steps(monkeypatch, before=lambda jobs: None):
    """The size of the batch at each step of writing."""
    from hustings.providers.local.generate import Writer

    real, sizes = Writer.step, []

    def step(writer, jobs):
        sizes.append(len(jobs))
        before(jobs)
        real(writer, jobs)

    monkeypatch.setattr(Writer, "step", step)
    return sizes


async def test_a_waiting_call_takes_the_place_of_a_reply_that_ends(folder, monkeypatch):
    local = LocalProvider("p", ProviderSettings(kind="local", batch_size=2), [], {}, folder)
    sizes = watch_steps(monkeypatch)
    calls = [call(f"Well, well, {n}", max_tokens=most) for n, most in enumerate([6, 2, 3, 1])]
    first, *others = await asyncio.gather(*map(local.send, calls))
    await local.close()
    assert sizes == [2] * 6
    assert first.cached_tokens == 0
    assert all(reply.input_tokens - reply.cached_tokens < 10 for reply in others)


async def test_a_score_does_not_wait_for_a_reply_to_end(local):
    await local.send(call("Hello", "bloom", max_tokens=1))
    writing = asyncio.create_task(local.send(call("Hello", "bloom", max_tokens=10**6)))
    await asyncio.sleep(0.1)
    assert await asyncio.wait_for(local.send(call("Hello", "bloom", ("A",))), 20)
    assert writing.cancel()


async def test_a_call_that_breaks_its_batch_fails_alone(local):
    good = [call(prompt, temperature=1, seed=1, max_tokens=4) for prompt in PROMPTS]
    expected = [reply.text for reply in await asyncio.gather(*map(local.send, good))]
    sent = map(local.send, [*good, call("Hello", repetition_penalty=-1)])
    *replies, failure = await asyncio.gather(*sent, return_exceptions=True)
    assert [reply.text for reply in replies] == expected
    assert failure.fault is Fault.ITEM


async def test_out_of_memory_halves_the_batch_unless_one_call_is_to_blame(local, monkeypatch):
    import torch

    def cramped(jobs):
        if sum(len(job.prompt) for job in jobs) > 2.5 * size:
            raise torch.OutOfMemoryError("CUDA out of memory")

    short = [call("Hello", max_tokens=2)] * 8
    size = (await local.send(short[0])).input_tokens
    sizes = watch_steps(monkeypatch, cramped)
    sent = map(local.send, [call("Well, " * 60), short[0]])
    failure, reply = await asyncio.gather(*sent, return_exceptions=True)
    assert "out of memory" in str(failure)
    sizes.clear()
    assert {each.text for each in await asyncio.gather(*map(local.send, short))} == {reply.text}
    assert max(sizes) > 2
    sizes.clear()
    await asyncio.gather(*map(local.send, short))
    assert max(sizes) <= 2


async def test_a_burst_that_outlasts_one_pause_is_one_batch(local, monkeypatch):
    from hustings.providers.local import worker

    await local.send(call("Hello", max_tokens=1))
    sizes, sent = watch_steps(monkeypatch), []
    loop = asyncio.get_running_loop()

    def one_more(_):
        """In place of a pause: another call arrives, three times over."""
        if len(sent) < 3:
            waiting = local._worker._jobs
            before = len(waiting)
            sent.append(asyncio.run_coroutine_threadsafe(local.send(first), loop))
            while len(waiting) == before:
                time.sleep(0.001)

    first = call("Hello", max_tokens=1)
    monkeypatch.setattr(worker, "time", SimpleNamespace(sleep=one_more, monotonic=lambda: 0))
    await local.send(first)
    await asyncio.gather(*map(asyncio.wrap_future, sent))
    assert sizes == [4]


async def test_a_cancelled_call_frees_the_model(local):
    await local.send(call("Hello", "bloom", max_tokens=1))
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(local.send(call("Hello", "bloom", max_tokens=10**6)), 0.2)
    assert await asyncio.wait_for(local.send(call("Hello", "bloom", max_tokens=1)), 20)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_ends_the_process_in_the_middle_of_a_reply(folder):
    program = """
import asyncio, pathlib, signal
from hustings.providers.calls import Call
from hustings.providers.local import LocalProvider
from hustings.providers.settings import ModelSettings, ProviderSettings

async def main():
    local = LocalProvider("p", ProviderSettings(kind="local"), [], {}, pathlib.Path())
    model = ModelSettings(provider="p", id="bloom")
    try:
        for most in (1, 10**6):
            await local.send(Call(model, [{"role": "user", "content": "Hi"}], {"max_tokens": most}))
            asyncio.get_running_loop().call_later(0.3, lambda: print("busy", flush=True))
    finally:
        await local.close()

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits it ignored.
asyncio.run(main())
"""
    with subprocess.Popen(
        [sys.executable, "-c", program], cwd=folder, stdout=subprocess.PIPE
    ) as run:
        try:
            assert run.stdout.readline().strip() == b"busy"
            run.send_signal(signal.SIGINT)
            assert run.wait(30) == -signal.SIGINT
        finally:
            run.kill()
