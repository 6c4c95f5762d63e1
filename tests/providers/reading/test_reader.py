"""The same reply gives the same answer in every format, fresh or from a store."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hustings.providers import Call, Failure, Fault, ModelSettings, Reply
from hustings.providers.reading import ReplyReader, reread

SCALE = ("negative", "neutral", "positive")
FORMS = [
    "<think>\n{}\n</think>\n\n{}",
    "{}\n</think>\n\n{}",
    "[THINK]{}[/THINK]{}",
    "{}[/THINK]{}",
    "<seed:think>{}</seed:think>{}",
    "<mm:think>{}</mm:think>{}",
    "◁think▷{}◁/think▷{}",
    "<|inner_prefix|>{}<|inner_suffix|>{}",
    "<|channel>thought\n{}<channel|>{}",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}",
    "<|start|>assistant<|channel|>analysis<|message|>{}<|end|><|channel|>final<|message|>{}<|return|>",
    "analysis{}assistantfinal{}",
    "<|START_THINKING|>{}<|END_THINKING|><|START_RESPONSE|>{}<|END_RESPONSE|>",
    "<|begin_of_thought|>{}<|end_of_thought|>\n<|begin_of_solution|>{}<|end_of_solution|>",
    "Here is my thought process:\n{}\nHere is my response:\n{}",
    "<thinking>{}</thinking>\n{}",
    "<thought>{}</thought>{}",
    "<think></think><think>{}</think>{}",
]
THOUGHT = 'Is it negative? No, I would say "neutral"'
BODIES = {
    "openai": lambda text, cut: {
        "choices": [{"message": {"content": text}, "finish_reason": "length" if cut else "stop"}]
    },
    "anthropic": lambda text, cut: {
        "content": [{"type": "text", "text": text}],
        "stop_reason": "max_tokens" if cut else "end_turn",
    },
    "gemini": lambda text, cut: {
        "candidates": [
            {
                "content": {"parts": [{"text": text}]},
                "finishReason": "MAX_TOKENS" if cut else "STOP",
            }
        ]
    },
}


def call(prompt="Rate it.", candidates=(), model="m", **params):
    settings = ModelSettings(provider="p", id=model)
    return Call(settings, [{"role": "user", "content": prompt}], params, candidates)


def read(text, asked=None, reader=None, **fields):
    reply = Reply(text, **fields)
    (reader or ReplyReader()).read(asked or call(), reply)
    return reply


@pytest.mark.parametrize("kind", BODIES)
async def test_thinking_is_split_off_in_every_format(client, kind):
    model = client(kind)
    for form in FORMS:
        reply = model.read(BODIES[kind](form.format(THOUGHT, "positive"), False))
        assert (reply.text, reply.reasoning, reply.finish) == ("positive", THOUGHT, "stop"), form
        cut = form.partition("{}")[0] + THOUGHT
        reply = model.read(BODIES[kind](cut, True))
        assert (reply.text, reply.reasoning, reply.finish) == ("", THOUGHT, "length"), form


async def test_a_mark_may_be_spread_over_a_streams_events(client, serve):
    pieces = ["[TH", "INK]negative?[/", "THINK]posi", "tive"]
    events = [{"choices": [{"delta": {"content": piece}}]} for piece in pieces]
    server = await serve("".join(f"data: {json.dumps(e)}\n\n" for e in events) + "data: [DONE]\n\n")
    reply = (await client(url=server.url).stream()).reply
    assert (reply.text, reply.reasoning) == ("positive", "negative?")


@pytest.mark.parametrize(
    "part",
    [
        {"type": "thinking", "thinking": "Hm"},
        {"type": "thinking", "thinking": ["H", {"type": "text", "text": "m"}]},
        {"type": "thinking", "text": "Hm"},
        {"type": "reasoning", "text": "Hm"},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm"}]},
    ],
)
async def test_a_part_that_holds_thinking(client, completion, part):
    reply = client().read(completion([part, {"type": "text", "text": "Yes"}]))
    assert (reply.text, reply.reasoning) == ("Yes", "Hm")


@pytest.mark.parametrize(
    "text",
    [
        "  She was a senator.\n",
        "Models write <think>x</think>.",
        "They end it with `</think>` and go on.",
        "analysis of her record shows little",
        "Thank you. Here is my response: positive",
        "<b>Ann</b> was [THINK] tank staff",
        "",
    ],
)
@pytest.mark.parametrize("finish", ["stop", "length"])
def test_an_ordinary_reply_is_left_as_it_is(text, finish):
    reply = read(text, finish=finish)
    assert reply == Reply(text, finish)
    assert reread(reply) is reply and reread(reply, call()) is reply


def test_tags_that_the_prompt_asks_for_are_the_users_own():
    text = "<reasoning>Because.</reasoning> B"
    assert read(text, call("Put your reasons in <reasoning> tags.")).text == text
    assert reread(Reply(text)).text == text
    assert reread(Reply(text), call()).text == "B"


PIECES = ["<think>", "</think>", "[THINK]", "[/THINK]", "assistantfinal", " ", "\n", "a", "`"]


@given(st.lists(st.sampled_from(PIECES), max_size=8), st.sampled_from(["stop", "length"]))
def test_a_stored_reply_reads_as_a_fresh_one_and_only_once(pieces, finish):
    fresh = read("".join(pieces), finish=finish)
    assert reread(Reply("".join(pieces), finish), call()) == fresh
    assert reread(fresh, call()) is fresh


@given(st.sampled_from(FORMS), st.text("ab .,:\n\"'正", max_size=20), st.sampled_from(SCALE))
def test_no_thought_changes_the_answer(form, thought, label):
    assert read(form.format("So " + thought, label)).text == label


def test_a_thought_that_never_closed_is_a_cut_reply_whatever_the_server_says():
    assert read("<think>It is negative", detail="stop").finish == "length"


def test_a_cut_thought_that_the_template_opened():
    cut = {"text": "Okay, it seems negative", "finish": "length"}
    assert read(asked=call(model="deepseek-ai/DeepSeek-R1"), **cut).text == ""
    assert reread(Reply(model="deepseek-r1:7b", **cut)).text == ""
    assert read(asked=call(model="deepseek-r1"), reasoning="Hm", **cut).text == cut["text"]
    reader = ReplyReader()
    assert read(reader=reader, **cut).text == cut["text"]
    read("Hm</think>neutral", reader=reader)
    assert read(reader=reader, **cut).text == ""
    assert read(asked=call(thinking=False), reader=reader, **cut).text == cut["text"]


def test_the_end_of_a_reply_in_any_vendors_words():
    assert read("Half", detail="MAX_TOKENS").finish == "length"
    assert reread(Reply("Half", "stop", "max_tokens")).finish == "length"
    assert read("Half", call(max_tokens=8), output_tokens=8).finish == "length"
    assert read("Whole", call(max_tokens=8), output_tokens=8, detail="stop").finish == "stop"


async def test_a_filter_is_told_from_a_model_that_declines(client, completion):
    declined = client().read(completion(None, message={"refusal": "No."}))
    assert (declined.finish, declined.filtered) == ("refused", False)
    assert not Reply("Yes").filtered
    assert client().read(completion(None, "content_filter", message={"refusal": "No."})).filtered
    assert client("anthropic").read({"content": [], "stop_reason": "refusal"}).filtered
    assert client("gemini").read({"promptFeedback": {"blockReason": "OTHER"}}).filtered


@pytest.mark.parametrize(
    ("prompt", "counted", "cut"),
    [
        ("She held several offices. " * 1000, 2050, True),
        ("She held several offices. " * 1000, 4096, True),
        ("She held several offices. " * 1000, 5001, False),
        ("她曾担任多个职务。" * 1000, 2048, True),
        ("她曾担任多个职务。" * 1000, 4096, False),
        ("-" * 50_000, 800, False),
        ("She held several offices. " * 1000, 20, False),  # No context is as small as that.
        ("She held several offices. " * 1000, None, False),
    ],
    ids=lambda value: str(value)[:8],
)
def test_a_prompt_that_the_server_cut(prompt, counted, cut):
    stored = Reply("neutral", input_tokens=counted, masses=[0.1, 0.8, 0.1])
    again = reread(stored, call(prompt, SCALE))
    if not cut:
        assert again is stored
        assert read("neutral", call(prompt), input_tokens=counted).text == "neutral"
        return
    assert (again.text, again.finish, again.masses) == ("", "length", [None] * 3)
    with pytest.raises(Failure, match=f"read {counted:,} tokens.*context") as caught:
        read("neutral", call(prompt), input_tokens=counted)
    assert (caught.value.fault, caught.value.maybe_billed) == (Fault.ITEM, True)


def logprobs(*tops):
    """Each top list is a dict whose first token was generated; a string is a certain token."""
    lists = [{top: 1.0} if isinstance(top, str) else top for top in tops]
    entries = [[{"token": t, "logprob": math.log(p)} for t, p in top.items()] for top in lists]
    return {"content": [{**top[0], "top_logprobs": top} for top in entries]}


GOOD, MIDDLE = "正面", "中性"
HARMONY = ["<|channel|>", "analysis", "<|message|>", {"negative": 0.9, "neutral": 0.1}, "<|end|>"]
FINAL = ["<|start|>", "assistant", "<|channel|>", "final", "<|message|>"]
ANSWER = {"positive": 0.8, "neutral": 0.1}


@pytest.mark.parametrize(
    ("text", "tops"),
    [
        (" positive", [{"Ġpositive": 0.8, "Ġneutral": 0.1}]),
        ("positive", [{"▁positive": 0.8, "▁neutral": 0.1}]),
        ("positive", [{"positive": 0.8, "Ġneutral": 0.1}]),
        ("\npositive", ["Ċ", ANSWER]),
        ("\npositive", ["<0x0A>", ANSWER]),
        ("positive", [*HARMONY, *FINAL, ANSWER, "<|return|>"]),
        ("positive", [*FINAL[2:], ANSWER]),
        ("[THINK]negative[/THINK]positive", ["[THINK]", "negative", "[/THINK]", ANSWER]),
        ("<answer>positive", ["<answer", ">", ANSWER]),
        (GOOD, [{"æŃ£": 0.8, "ä¸ŃæĢ§": 0.1}, "éĿ¢"]),
        (GOOD, [{"<0xE6>": 0.8, MIDDLE: 0.1}, "<0xAD>", "<0xA3>", "面"]),
        (GOOD, [{"bytes:\\xe6\\xad": 0.8, MIDDLE: 0.1}, "bytes:\\xa3", "面"]),
        (GOOD, [{"\ufffd": 0.8, MIDDLE: 0.1}, "\ufffd", "面"]),
        (GOOD, [{"\ufffd": 0.8, MIDDLE: 0.1}, "\ufffd", "\ufffd"]),
    ],
)
async def test_the_answer_is_found_whatever_the_tokens_spelling(client, completion, text, tops):
    candidates = ("负面", MIDDLE, GOOD) if text == GOOD else SCALE
    reply = client().read(completion(text, logprobs=logprobs(*tops)), candidates)
    assert reply.masses == [None, pytest.approx(0.1), pytest.approx(0.8)]


async def test_an_accent_is_not_taken_for_a_byte(client, completion):
    body = completion("négatif", logprobs=logprobs({"négatif": 0.5, "Ġ": 0.1, "neutre": 0.25}))
    assert client().read(body, ("négatif", "neutre")).masses == pytest.approx([0.5, 0.25])


async def test_tokens_that_cannot_be_read_never_give_another_label(client, completion):
    body = completion("Answer: positive", logprobs=logprobs({"token_id:7": 0.8, "neutral": 0.1}))
    assert client().read(body, SCALE).masses == [None] * 3


def test_stored_scores_that_missed_the_answer_are_dropped():
    for text in (" positive", "[THINK]neutral[/THINK]positive"):
        again = reread(Reply(text, masses=[0.01, 0.2, None]), call(candidates=SCALE))
        assert (again.text.strip(), again.masses, again.bound) == ("positive", [None] * 3, 1)
