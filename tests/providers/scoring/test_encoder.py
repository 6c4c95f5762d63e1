import asyncio
import re

import pytest

from hustings.providers.calls import Call, Failure, Fault
from hustings.providers.scoring import Encoder
from hustings.providers.settings import ModelSettings

MODEL = ModelSettings(provider="p", id="m")
QUESTION = {"role": "user", "content": "Why?"}


class Pieces:
    """Tokens are strings. Like SentencePiece, it puts a space before a text; like the templates
    of thinking models, it strips the thinking from a turn."""

    def __init__(self, opening=""):
        self.opening = opening
        self.texts = []

    def split(self, text):
        return re.findall(r"</?think>| ?[A-Za-z]+|.", text, re.S)

    async def text(self, text, *, special):
        self.texts.append(text)
        await asyncio.sleep(0)
        return ["<s>"] * special + self.split(" " + text)

    async def chat(self, messages, options):
        self.options = options
        said = [m["content"].rpartition("</think>")[2] for m in messages]
        return self.split("|".join(said) + ("|" + self.opening) * (messages[-1]["role"] == "user"))


async def test_spellings_are_tokenized_as_in_the_middle_of_a_text():
    labels = await Encoder(Pieces(), {}).labels(("A", "1"))
    assert labels.branches == {(): (" ", " A", "1", "A"), (" ",): ("1",)}


async def test_each_spelling_is_looked_up_once_in_any_order_of_candidates():
    tokenizer = Pieces()
    encoder = Encoder(tokenizer, {})
    await asyncio.gather(*(encoder.labels(keys) for keys in [("A", "B"), ("B", "A")] * 20))
    assert len(tokenizer.texts) == len(set(tokenizer.texts)) == 6


@pytest.mark.parametrize("candidates", [("", "A"), ("A", "A")])
async def test_candidates_that_cannot_be_told_apart_are_refused(candidates):
    with pytest.raises(Failure) as caught:
        await Encoder(Pieces(), {}).labels(candidates)
    assert caught.value.fault is Fault.ITEM


@pytest.mark.parametrize("opening", ["", "<think>\n"])
async def test_a_continued_turn_keeps_its_thinking_and_opens_it_once(opening):
    turn = "<think>\nHmm\n</think>\n\nSo:"
    call = Call(MODEL, [QUESTION, {"role": "assistant", "content": turn}], {}, ("A",))
    assert "".join(await Encoder(Pieces(opening), {}).prompt(call)) == "Why?|" + turn


async def test_raw_text_has_no_template():
    call = Call(MODEL, [{"role": "system", "content": "Be"}, QUESTION], {}, ("A",), raw=True)
    assert "".join(await Encoder(Pieces(), {}).prompt(call)) == "<s> Be\n\nWhy?"


async def test_thinking_reaches_the_template_beside_the_users_own_options():
    tokenizer = Pieces()
    model = ModelSettings(provider="p", id="m", thinking=True)
    encoder = Encoder(tokenizer, {"chat_template_kwargs": {"tone": "dry"}})
    await encoder.prompt(Call(model, [QUESTION], {"thinking": False}))
    assert tokenizer.options == {
        "tone": "dry",
        "enable_thinking": False,
        "date_string": "26 Jul 2024",
    }
    await encoder.prompt(Call(model, [QUESTION], {}))
    assert tokenizer.options["enable_thinking"] is True
