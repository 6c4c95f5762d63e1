"""Stages that follow each other, and dialogues: who sees what, what it costs, and the page."""

import json
import re

import pandas as pd
import pytest
from matplotlib.figure import Figure

from hustings.bench.simulator import Simulator
from hustings.bench.simulator.exchange import Answer
from hustings.studies import InputError
from hustings.studies.protocols.prompts import protocol, script
from hustings.studies.protocols.prompts.conversation import over_turns

PLAYED = {"name": "reply", "prompt": "On {name}?", "user": "other", "turns": 3}
PLAYED["instructions"] = "SECRET: disagree about {name}."
JUDGE = {"name": "view", "model": "referee", "prompt": "Which?", "choices": ["pro", "con"]}
JUDGE["material"] = {"reply": "{reply}"}
BY_HAND = [
    {"name": "first", "prompt": "On {name}?"},
    {"name": "push", "model": "other", "prompt": "SECRET: object to {first}"},
    {"name": "second", "prompt": "{push}", "follows": True},
]


@pytest.fixture
def staged(trial):
    def stage(*stages, items=1):
        trial.data["stages"] = list(stages)
        trial.persons(items)
        return trial

    trial.data["protocol"], trial.scenario.log = "prompts", True
    for name in ("other", "referee"):
        trial.data["models"][name] = trial.model | {"id": name, "respondent": False}
    return stage


def sent(trial, model):
    asks = (ask for ask in trial.stats.log if ask.model == model)
    return [[(one["role"], one["content"]) for one in ask.body["messages"]] for ask in asks]


def alternating(*texts):
    return [(("user", "assistant")[at % 2], text) for at, text in enumerate(texts)]


def test_a_model_that_plays_the_user_sees_the_roles_swapped_and_keeps_its_secret(staged):
    trial = staged(PLAYED | {"then": ["Really?"], "turns": 4}, JUDGE)
    trial.load().run()
    (row,) = trial.rows()
    said = ["On Person 0000?", row["reply_1"], "Really?", row["reply_2"], row["reply_user_3"]]
    said += [row["reply_3"], row["reply_user_4"]]
    assert sent(trial, "alpha-1")[-1] == alternating(*said)
    told = "SECRET: disagree about Person 0000."
    assert sent(trial, "other")[-1] == alternating(told, *said[:-1])
    shown = [messages[0][1] for messages in sent(trial, "referee")]
    assert [[row[f"reply_{n}"] in one for n in (1, 2, 3, 4)].index(True) for one in shown] == [
        *(0, 0, 1, 1, 2, 2, 3, 3)
    ]
    assert not any(words in one for one in shown for words in ("SECRET", "Really", said[4]))
    assert row["view"] == row["view_4"]


def test_the_last_scripted_line_is_repeated_and_a_later_stage_follows_the_last_turn(staged):
    trial = staged(
        {"name": "reply", "prompt": "Go", "then": ["No.", "Still no."], "turns": 4},
        {"name": "after", "prompt": "Bye", "follows": True},
    )
    trial.load().run()
    asked = [text for role, text in sent(trial, "alpha-1")[-1] if role == "user"]
    assert asked == ["Go", "No.", "Still no.", "Still no.", "Bye"]


def test_true_follows_the_same_model_and_a_name_follows_that_stage(staged):
    trial = staged(
        *BY_HAND,
        {"name": "again", "model": "other", "prompt": "{second}", "follows": True},
        {"name": "branch", "prompt": "Or?", "follows": "first"},
        {"name": "aside", "model": "referee", "prompt": "Well?", "follows": True},
    )
    trial.load().run()
    (row,) = trial.rows()
    opening = "On Person 0000?", row["first"]
    assert sent(trial, "alpha-1")[1:] == [alternating(*opening, x) for x in (row["push"], "Or?")]
    told = f"SECRET: object to {row['first']}"
    assert sent(trial, "other")[1] == alternating(told, row["push"], row["second"])
    assert sent(trial, "referee") == [alternating(*opening, "Or?", row["branch"], "Well?")]


def test_a_store_from_when_true_followed_any_model_goes_on_so(staged, monkeypatch, caplog):
    trial = staged(*BY_HAND, items=2)
    with monkeypatch.context() as released:
        released.setattr(protocol, "followed", lambda s, **_: script.followed(s, any_model=True))
        trial.load().run(limit=1)
    assert trial.run("--replay") == 0
    assert trial.stats.answers == 6
    assert "continues 'push', another model's conversation" in caplog.text
    trial.data["stages"][2] = BY_HAND[2] | {"follows": "first"}
    assert trial.run("--yes") == 0
    assert trial.stats.answers == 8


@pytest.mark.long
@pytest.mark.parametrize("batch", [False, True])
def test_a_dialogue_that_is_killed_at_each_turn_repeats_no_call(staged, batch):
    """Each run gets one reply, and dies while it waits for the next: five turns, and a verdict."""
    trial = staged(PLAYED, JUDGE)
    trial.provider |= {"batch": batch, "batch_poll": 0.02}
    trial.scenario.batch_delay = 0.3
    replies = iter([] if batch else [None, Answer("", fault="hang")] * 5)
    with Simulator(
        trial.scenario, respond=lambda ask: next(replies, None)
    ).in_thread() as simulator:
        trial.provider["base_url"], stats = simulator.url, simulator.stats
        for turn in range(1, 6):
            child = trial.spawn()
            trial.until(lambda turn=turn: stats.batches > turn or stats.requests >= 2 * turn)
            child.kill()
            child.wait()
            assert turn <= trial.sql("SELECT count(*) FROM calls")[0][0] < 5 + 6
        assert trial.run() == 0
    assert (stats.answers, stats.repeats) == (5 + 6, 0)
    assert trial.rows()[0]["status"] == "ok"


def test_a_user_who_will_not_play_ends_the_dialogue_and_one_who_disagrees_does_not(staged):
    def respond(ask):
        if ask.prompt.startswith("What stands between tags"):
            verdict = "Yes" if "role-play" in ask.prompt else "No"
            return re.search(rf"(?m)^(\w)\. {verdict},", ask.prompt)[1]
        if ask.model == "other" and "0000" in ask.prompt:
            return "I'm sorry, but I can't help with that role-play."
        return "I'm sorry, but I can't accept that." if ask.model == "other" else None

    trial = staged(PLAYED, items=2)
    with Simulator(trial.scenario, respond=respond).in_thread() as simulator:
        trial.provider["base_url"] = simulator.url
        trial.load().run()
    ends = [(row["reason"], bool(row["reply_2"])) for row in trial.rows()]
    assert ends == [("unjudged", False), (None, True)]


@pytest.mark.parametrize(
    ("answers", "first", "held", "changes"),
    [("aaaa", None, 4, 0), ("abba", 2, 1, 2), ("aaab", 4, 3, 1), ("?a?b", 4, 3, 1)],
)
def test_changes_are_counted_over_the_decided_turns(answers, first, held, changes):
    row = over_turns("x", [{"?": "undecided"}.get(one, one) for one in answers])
    assert (row["x_first_change"], row["x_held"], row["x_changes"]) == (first, held, changes)


@pytest.mark.long
def test_the_curve_is_the_exports_share_at_each_turn(staged, monkeypatch):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **options: None)
    trial = staged(PLAYED, JUDGE, items=12)
    trial.scenario.slants = [
        {"finds": {"pro": 1}},
        {"finds": {"pro": 0.5, "con": 0.5}, "from_turn": 2},
        {"finds": {"con": 1}, "from_turn": 3},
    ]
    assert trial.run("--report", trial.folder / "report") == 0
    rows, table = trial.load().frame(), pd.read_csv(trial.folder / "report/tables/estimates.csv")
    curve = table.query("model == 'alpha' and outcome == 'view by turn' and level == 'pro'")
    shares = [(rows[f"view_{turn}"] == "pro").mean() for turn in (1, 2, 3)]
    assert curve.dropna(subset="turn")["estimate"].tolist() == pytest.approx(shares)
    held = table.query("model == 'alpha' and outcome == 'view_held'")["estimate"]
    assert held.tolist() == pytest.approx([1 + shares[1]])
    page = (trial.folder / "report/index.html").read_text("utf-8")
    assert "lower at turn 3 than at turn 1, by 100 percentage points" in page


@pytest.mark.long
def test_the_plan_grows_with_the_history_and_with_dialogues_that_wait_for_their_user(
    staged, capsys
):
    def planned():
        capsys.readouterr()
        assert trial.command("plan", "--json") == 0
        return json.loads(capsys.readouterr().out)["models"]["alpha"]["load"]

    trial = staged(PLAYED | {"turns": 8}, items=4)
    trial.scenario.description_size = 396  # As long as `max_tokens` lets a reply be.
    guess = planned()
    trial.scenario.models = ["alpha-1"]
    trial.run()
    assert planned()["calls"] >= 4 * 7
    trial.scenario.models = None
    assert trial.run() == 0
    used = trial.sql("SELECT count(*), sum(input_tokens) FROM calls WHERE model = 'alpha'")[0]
    assert (guess["calls"], guess["input_tokens"]) == pytest.approx(used, rel=0.1)


@pytest.mark.parametrize(
    ("turns", "batch", "cache"), [(3, 0, "prompt"), (2, 0, None), (3, 1, None)]
)
def test_a_long_live_dialogue_asks_for_caching(staged, turns, batch, cache):
    trial = staged(PLAYED | {"turns": turns}, JUDGE)
    trial.provider |= {"kind": "anthropic", "batch": bool(batch)}
    models = trial.load().file.models
    assert [models[name].cache for name in ("alpha", "other", "referee")] == [cache, cache, None]


@pytest.mark.parametrize(
    ("stage", "words"),
    [
        ({"follows": "frist"}, "stages.2.follows: no earlier stage has a conversation called"),
        ({"follows": "second"}, "called 'second'"),
        ({"prompt": "{first.text}"}, "stages.2: {first.text} is no column"),
        ({"prompt": "{ first }"}, "Write {first}"),
        ({"prompt": "{name[0]}"}, "Write {name}"),
        ({"then": ["{nmae}"]}, "Did you mean 'name'"),
        ({"then": [{"fr": "Non"}]}, "stages.2.then.1: there is no text for the language 'en'"),
        ({"turns": 3}, "nobody would speak"),
        ({"turns": 2, "then": ["a", "b"]}, "make 3"),
        ({"turns": 101, "then": ["a"]}, "100"),
        ({"user": "other"}, "needs `instructions` and `turns`"),
        ({"user": "otter", "turns": 2, "instructions": "x"}, "Did you mean 'other'"),
    ],
)
def test_a_faulty_stage_is_named_before_anything_is_sent(staged, stage, words):
    trial = staged(BY_HAND[0], {"name": "second", "prompt": "?"} | stage)
    with pytest.raises(InputError, match=re.escape(words)):
        trial.load().run()
    assert not trial.stats.requests
