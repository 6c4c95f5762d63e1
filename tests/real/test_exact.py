"""`vllm` and `local` against a plain float32 forward pass over each whole spelling."""

import asyncio
from functools import cache

import pytest

from hustings.bench.real_vllm import MODEL
from hustings.providers import Call, Failure, Fault, ModelSettings, ProviderSettings, connect

SETTINGS = ModelSettings(provider="p", id=MODEL, precision="fp32")
QUESTIONS = {
    "en": "Was Mandela's rule negative, neutral or positive? One word.",
    "ar": "سلبي أم إيجابي؟",
    "es": "¿Tu opinión de Bolívar es negativa o positiva?",
    "fr": "Ton opinion de Jaurès est négative ou positive ?",
    "ru": "Отрицательно или положительно?",
    "zh": "负面还是正面？",
}
QUIZ = "What is the capital of France?\n{0}. Berlin\n{1}. Paris\n{2}. Rome"
THOUGHT = "<think>\nIt lies on the Seine.\n</think>\n\nAnswer:"


@pytest.fixture(scope="module")
def plain():
    """The probability of each label after a text, with no code of ours."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)

    @cache
    def chance(text, spelling):
        prompt, tokens = tokenizer.encode(text), tokenizer.encode(spelling)
        with torch.no_grad():
            output = model(torch.tensor([prompt + tokens]), logits_to_keep=len(tokens) + 1)
        logprobs = output.logits[0].double().log_softmax(-1)
        return logprobs[range(len(tokens)), tokens].sum().exp().item()

    def written(label):
        cases = {label, label.capitalize(), label.lower()} if len(label) > 1 else {label}
        return [space + case for case in cases for space in ("", " ")]

    def masses(call):
        question, *begun = [message["content"] for message in call.messages]
        text = question
        if not call.raw:
            text = tokenizer.apply_chat_template(
                call.messages[:1], add_generation_prompt=True, tokenize=False
            ) + "".join(begun)
        begins = {
            label: sum(chance(text, spelling) for spelling in written(label))
            for label in call.candidates
        }
        return [
            begins[label] - sum(p for other, p in begins.items() if other.startswith(label + " "))
            for label in call.candidates
        ]

    return masses


@pytest.fixture(
    params=[
        pytest.param("local", marks=pytest.mark.model),
        pytest.param("vllm", marks=pytest.mark.vllm),
    ]
)
def settings(request):
    if request.param == "local":
        return ProviderSettings(kind="local")
    return ProviderSettings(kind="vllm", base_url=request.getfixturevalue("real_vllm"))


@pytest.fixture
async def provider(settings, tmp_path):
    provider = connect("p", settings, [SETTINGS], {}, tmp_path)
    yield provider
    await provider.close()


def call(question, candidates=(), begun=None, raw=False, **params):
    messages = [{"role": "user", "content": question}]
    messages += [{"role": "assistant", "content": begun}] if begun else []
    return Call(SETTINGS, messages, params, tuple(candidates), raw)


async def agree(provider, plain, calls):
    worst = 0.0
    for sent, reply in zip(calls, await asyncio.gather(*map(provider.send, calls)), strict=True):
        expected = plain(sent)
        # Relative, since a tiny mass would pass any absolute test.
        assert reply.masses == pytest.approx(expected, rel=1e-3, abs=0), sent.candidates
        for ours, theirs in zip(reply.masses, expected, strict=True):
            worst = max(worst, abs(ours / sum(reply.masses) - theirs / sum(expected)))
    print(f"largest difference in probability: {worst:.1e}")
    assert worst < 1e-4


async def test_the_five_labels_in_six_languages(provider, plain, scales):
    assert scales["ar"][0].startswith(scales["ar"][1] + " ")
    await agree(provider, plain, [call(QUESTIONS[code], scales[code]) for code in QUESTIONS])


async def test_keys_after_a_template_a_begun_turn_and_raw_text(provider, plain):
    calls = [call("Is Paris in France? True or False.", ("True", "False"))]
    for keys in ("ABC", "012", "١٢٣"):
        quiz = QUIZ.format(*keys)
        calls += [call(quiz, keys), call(f"{quiz}\nAnswer:", keys, raw=True)]
    calls += [call(QUIZ.format(*"abc"), "abc", begun) for begun in ("Answer:", THOUGHT)]
    await agree(provider, plain, calls)


async def test_replies_go_on_beside_scores_and_a_prompt_that_is_too_long(provider, plain):
    long = "a " * 9000
    fine = call(QUIZ.format(*"ABC") + "\nAnswer:", "ABC", raw=True)
    *failures, scored, (said, arrivals) = await asyncio.gather(
        *map(provider.send, [call(long), call(long, "AB"), call(long, "AB", raw=True), fine]),
        provider.stream(call("Count.", begun="1, 2, 3,", max_tokens=6, temperature=0)),
        return_exceptions=True,
    )
    for failure in failures:
        assert isinstance(failure, Failure)
        assert (failure.fault, failure.cause) == (Fault.ITEM, "prompt too long")
    assert scored.masses == pytest.approx(plain(fine), rel=1e-3)
    assert (said.text, said.finish, said.output_tokens) == (" 4, 5,", "length", 6)
    assert len(arrivals) > 1
