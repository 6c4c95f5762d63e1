"""What the model has read when its candidates are scored."""

import re

import pytest

from hustings.engine import keys
from hustings.providers import Call, ModelSettings, ProviderSettings, Reply, SetupError, connect
from hustings.providers.calls import Failure, Fault
from hustings.providers.scoring import Encoder, score_answer

FINAL = "<|channel|>final<|message|>"
HARMONY = f"<|channel|>analysis<|message|>Hm<|end|><|start|>assistant{FINAL}"


class Model:
    """A token is a character or `mark`. If it `thinks`, it opens its turn with the mark."""

    def __init__(self, mark="", template="", thinks=False, thought=None):
        self.mark, self.template, self.thinks = mark, template, thinks
        self.thought = thought or Reply("A", reasoning="Hm")

    async def text(self, text, *, special):
        return re.findall(f"{re.escape(self.mark or 'a')}|.", text, re.S)

    async def chat(self, messages, options):
        return await self.text("Q|" + self.template, special=False)

    async def score(self, prompt, labels):
        fresh = "".join(prompt) == "Q|" + self.template
        if self.mark in labels.branches[()]:
            return Reply("", masses=[float(self.thinks)])
        return Reply("".join(prompt), masses=[0.01 if fresh else 0.9])

    async def write(self, call):
        assert not call.candidates
        return self.thought

    async def ask(self, *turns, **params):
        messages = [{"role": "user", "content": "Q"}]
        messages += [{"role": "assistant", "content": turn} for turn in turns]
        call = Call(ModelSettings(provider="p", id="m"), messages, params, ("A",))
        return await score_answer(call, Encoder(self, {}), self.score, self.write)


@pytest.mark.parametrize(
    ("model", "params", "read"),
    [
        (Model(), {}, ""),
        (Model(), {"thinking": True}, ""),
        (Model(), {"opening": "Answer: "}, "Answer:"),
        (Model("<think>"), {}, ""),
        (Model("<think>", thinks=True), {}, "<think>\n\n</think>\n\n"),
        (Model("<think>", "<think>\n"), {}, "<think>\n</think>\n\n"),
        (Model("<think>", "<think>\n"), {"thinking": True}, "<think>\nHm\n</think>\n\n"),
        (Model("[THINK]", thinks=True), {}, "[THINK][/THINK]"),
        (Model("<|channel|>"), {}, FINAL),
        (Model("<|channel|>"), {"opening": "So:"}, FINAL + "So:"),
        (Model("<|channel|>"), {"reasoning_effort": "low"}, HARMONY),
    ],
)
async def test_candidates_are_scored_where_the_answer_stands(model, params, read):
    assert (await model.ask(**params)).text == "Q|" + read


async def test_a_continued_turn_gets_the_models_own_marks_and_no_opening():
    reply = await Model("<|channel|>").ask("<think>\nHm\n</think>\n\nSo:", opening="No")
    assert reply.text == f"Q|{HARMONY}So:"


async def test_nothing_is_scored_after_a_thought_that_was_cut_off():
    model = Model("<think>", thought=Reply("", "length", reasoning="A, or"))
    reply = await model.ask(thinking=True)
    assert (reply.masses, reply.finish, reply.reasoning) == ([None], "length", "A, or")


def test_an_opening_asks_again_for_the_scores_alone():
    plain = ModelSettings(provider="p", id="m")
    opened = plain.model_copy(update={"opening": "Answer:"})
    assert keys.parameters(opened, {}, False) == keys.parameters(plain, {}, True) == {}
    assert keys.parameters(opened, {}, True) == {"opening": "Answer:"}


def test_a_hosted_model_cannot_be_given_an_opening(tmp_path):
    model = ModelSettings(provider="p", id="m", opening="Answer:")
    with pytest.raises(SetupError, match="opening: only vllm, sglang and local"):
        connect("p", ProviderSettings(kind="ollama"), [model], {}, tmp_path)


async def test_a_model_without_a_chat_template_is_scored_on_the_bare_prompt():
    class Base(Model):
        async def chat(self, messages, options):
            raise Failure(Fault.MODEL, "HTTP 400", "You must provide a chat template.")

    assert (await Base().ask(opening="So:")).text == "Q"
