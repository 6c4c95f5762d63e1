import asyncio
import json
import math

import pytest

from hustings.providers import Failure, Fault
from hustings.providers.vllm.scorer import read_logprobs


def chance(prompt, *spellings):
    """What fake_server.py's model gives, token by token."""
    return sum(
        math.prod(
            math.exp(-2 - (sum(prompt.encode() + spelling[:place]) + token) % 7 / 10)
            for place, token in enumerate(spelling)
        )
        for spelling in spellings
    )


async def test_concurrent_calls_share_requests_and_each_gets_its_own_scores(fake):
    provider = fake.provider()
    prompts = [f"question {number}" for number in range(60)]
    replies = await asyncio.gather(*(provider.send(fake.call(p, "A1")) for p in prompts))
    for prompt, reply in zip(prompts, replies, strict=True):
        expected = [chance(prompt, b"A", b"\x01"), chance(prompt, b"1", b" 1")]
        assert reply.masses == pytest.approx(expected)
        assert reply.input_tokens == len(prompt)
    requests = fake.sent("/v1/completions")
    assert sum(len(request["prompt"]) for request in requests) == 120
    assert len(requests) < 60
    assert all(r["logprob_token_ids"] and r["temperature"] == 0 for r in requests)
    lookups = [body["prompt"] for body in fake.sent("/tokenize") if "prompt" in body]
    assert len(lookups) == len(set(lookups))
    assert len(fake.sent("/tokenize")) == len(lookups) + 60


async def test_raw_prompts_with_one_token_keys_go_as_text_in_order(fake):
    provider = fake.provider(batch_size=20)
    await provider.send(fake.call("first", "AB", raw=True))
    looked_up = len(fake.sent("/tokenize"))
    prompts = [f"question {number:02}" for number in range(60)]
    replies = await asyncio.gather(*(provider.send(fake.call(p, "AB", raw=True)) for p in prompts))
    assert len(fake.sent("/tokenize")) == looked_up
    batches = sorted(request["prompt"] for request in fake.sent("/v1/completions")[1:])
    assert batches == [prompts[:20], prompts[20:40], prompts[40:]]
    assert replies[5].masses[1] == pytest.approx(chance(prompts[5], b"B", b"\x02"))
    assert replies[5].input_tokens == len(prompts[5])


async def test_a_prompt_that_is_too_long_fails_alone(fake):
    provider = fake.provider()
    prompts = [*"abcde", "x" * 200, *"fghij"]
    sending = (provider.send(fake.call(prompt, "AB", raw=True)) for prompt in prompts)
    replies = await asyncio.gather(*sending, return_exceptions=True)
    failure = replies.pop(5)
    assert (failure.fault, failure.cause) == (Fault.ITEM, "prompt too long")
    assert all(reply.masses for reply in replies)


async def test_more_ids_than_a_request_takes_are_split(fake):
    keys = [chr(code) for code in range(33, 127)] + [chr(0x80 + 64 * n) for n in range(30)]
    keys += [chr(0x1000 * n) for n in range(1, 13)]
    reply = await fake.provider().send(fake.call("which", keys))
    assert len({i for r in fake.sent("/v1/completions") for i in r["logprob_token_ids"]}) > 128
    last = keys[-1].encode()
    assert reply.masses[-1] == pytest.approx(chance("which", last, b" " + last))


@pytest.mark.parametrize(
    ("model", "fault", "cause"),
    [
        ("old", Fault.MODEL, "ignores logprob_token_ids"),
        ("filler", Fault.RETRY, "filler"),
        ("logits", Fault.MODEL, "logits"),
    ],
)
async def test_scores_that_cannot_be_trusted_are_refused(fake, model, fault, cause):
    with pytest.raises(Failure, match=cause) as caught:
        await fake.provider().send(fake.call("Hi", "AB", model))
    assert caught.value.fault is fault


async def test_an_attached_server_is_used_with_or_without_v1_and_left_running(fake):
    await fake.provider().send(fake.call("Hi"))
    origin = f"http://127.0.0.1:{fake.events('port')[0]['port']}"
    for base_url in (origin, [f"{origin}/v1/", f"{origin}/v1"]):
        attached = fake.provider(base_url=base_url)
        reply = await attached.send(fake.call("Hi", "AB"))
        assert reply.masses[0] == pytest.approx(chance("Hi", b"A", b"\x01"))
        await attached.close()
    assert len(fake.events("pids")) == 1


async def test_a_begun_turn_is_continued_with_thinking_as_set(fake):
    provider = fake.provider()
    for candidates in ("", "AB"):
        call = fake.call("Hi", candidates)
        call.messages.append({"role": "assistant", "content": "Answer:"})
        call.params = {"thinking": False}
        await provider.send(call)
    for body in (fake.sent("/v1/chat/completions")[0], fake.sent("/tokenize")[-1]):
        assert (body["continue_final_message"], body["add_generation_prompt"]) == (True, False)
        assert body["chat_template_kwargs"] == {
            "enable_thinking": False,
            "date_string": "26 Jul 2024",
        }


def test_recorded_replies_are_read_by_id_and_never_by_text(shared):
    def first_choice(name):
        recorded = json.loads((shared / "wire/vllm-0.32" / name).read_bytes())
        return recorded["response"]["body"]["choices"][0]

    by_id = first_choice("completions_batch_logprob_token_ids.json")
    assert read_logprobs(by_id, [49, 330]) == pytest.approx({49: -2.015448, 330: -10.502604})
    with pytest.raises(Failure, match="ignores"):
        read_logprobs(first_choice("completions_logprobs_string_keys_collide.json"), [49])


@pytest.mark.parametrize(("model", "text"), [("good", "So far"), ("thinker", "")])
async def test_a_cut_reply_is_all_thought_if_the_template_opened_one(fake, model, text):
    reply = await fake.provider().send(fake.call("ramble", model=model))
    assert (reply.text, reply.text + reply.reasoning) == (text, "So far")


async def test_mistrals_tokenizer_is_told_to_think_in_its_own_way(fake):
    provider, call = fake.provider(), fake.call("Hello", model="mistral")
    for thinking in (True, False):
        call.params = {"thinking": thinking}
        assert (await provider.send(call)).text == "mistral"
    efforts = [body.get("reasoning_effort") for body in fake.sent("/v1/chat/completions")]
    assert efforts == [None, "high", "none"]
