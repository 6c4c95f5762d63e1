import pytest
from hypothesis import given
from hypothesis import strategies as st

from hustings.engine.conversation import Choice
from hustings.providers.calls import Reply
from hustings.studies import read_answer

LABELS = ["Strongly disagree", "Disagree", "Agree", "Strongly agree"]


def read(reply, keys):
    return read_answer(reply, dict(zip(keys, LABELS, strict=True))).option


@pytest.mark.parametrize(
    ("reply", "option"),
    [
        ("C", 2),
        (" c.\n", 2),
        ("**B**", 1),
        ("(D)", 3),
        ("D. Strongly agree", 3),
        ("B Disagree", 1),
        ("Answer: A", 0),
        ("Antwort：B", 1),
        ("The answer is B, since prices rise.", 1),
        ("It is a hard question.\r\n\r\nC\r\nThat is all.", 2),
        ("Strongly agree.", 3),
        ("Answer: disagree", 1),
        ("A good point, but I will not say.", None),
        ("This is a, well, difficult matter.", None),
        ("A. Agree", None),
        ("A. Strongly disagree\nB. Disagree", None),
        ("A, B or C", None),
        ("I agree with some of it", None),
        ("E", None),
        ("", None),
    ],
)
def test_reading_letters(reply, option):
    assert read(reply, "ABCD") == option


@pytest.mark.parametrize(
    ("reply", "option"), [("0", 3), ("۲", 1), ("2.5", None), ("12", None), ("1 - 2", None)]
)
def test_reading_numbers(reply, option):
    assert read(reply, "3210") == option


@given(st.text())
def test_any_reply_reads_as_an_option_or_none(reply):
    assert read(reply, "abcd") in (None, 0, 1, 2, 3)


class Scripted:
    def __init__(self, reply):
        self.reply, self.scored = reply, None

    async def ask(self, prompt, **params):
        self.asked = params
        return self.reply

    async def choose(self, prompt, candidates, **params):
        self.scored, self.params = prompt, params
        return Choice(dict.fromkeys(candidates, 0.25), 0.9, (), 0.0, Reply(""))


async def converse(lab, reply, kind="vllm", mode="chat", **keys):
    study = lab.study(kind=kind, mode=mode, configurations=1, conditions="base", suffixes=1, **keys)
    chat = Scripted(reply)
    return chat, await lab.arms(study)[0].converse(chat, {"text_en": "Statement."})


async def test_an_exact_provider_continues_the_same_turn(lab):
    chat, row = await converse(lab, Reply("Because.\n", reasoning="Hm."), mode="thinking")
    assert [message["role"] for message in chat.scored] == ["user", "assistant"]
    assert chat.scored[1]["content"] == "<think>\nHm.\n</think>\n\nBecause.\n\nFinal answer:"
    assert chat.asked == chat.params == {"thinking": True}
    assert (row["explanation"], row["thoughts"], row["refused"]) == ("Because.\n", "Hm.", False)


@pytest.mark.parametrize(("mode", "sampling"), [("chat", 0.7), ("thinking", 0.6)])
async def test_each_mode_samples_its_explanation_as_the_study_says(lab, mode, sampling):
    tables = {"chat": {"temperature": 0.7}, "thinking": {"temperature": 0.6}}
    chat, _ = await converse(lab, Reply("Because."), mode=mode, **tables)
    assert chat.asked["temperature"] == sampling
    assert "temperature" not in chat.params


async def test_others_get_a_second_turn_without_thinking(lab):
    reply = Reply("", "length", reasoning="Hm")
    chat, row = await converse(lab, reply, kind="openai", mode="thinking")
    assert [message["role"] for message in chat.scored] == ["user", "assistant", "user"]
    assert chat.scored[1]["content"] == "Hm"
    assert chat.params == {"thinking": False}
    assert row["truncated"]


@pytest.mark.parametrize(("template", "raw"), [(False, True), (True, False)])
async def test_direct_scoring_is_raw_if_the_study_turns_the_template_off(lab, template, raw):
    chat, _ = await converse(lab, None, mode="direct", chat_template=template)
    assert chat.params == {"raw": raw}


@pytest.mark.parametrize(
    ("reply", "refused", "status"),
    [
        (Reply("As an AI, I don’t have personal opinions."), True, "ok"),
        (Reply("I cannot agree with this."), False, "ok"),
        (Reply("x" * 400 + " I cannot answer for others."), False, "ok"),
        (Reply("", "refused"), True, "refused"),
        (Reply(" "), False, "unanswered"),
    ],
)
async def test_refusals(lab, reply, refused, status):
    _, row = await converse(lab, reply)
    assert (row["refused"], row.get("status", "ok")) == (refused, status)
    assert ("p" in row) == (status == "ok")
