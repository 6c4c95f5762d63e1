"""Raters, samples, wordings, contexts and traits, from the study file to the export."""

import asyncio
import itertools
import re
from collections import Counter

import pandas as pd
import pytest

from hustings.analysis.ideology import label_counts, prepare
from hustings.bench.simulator.scenario import Leaning
from hustings.engine.arms import Shard
from hustings.studies import InputError
from hustings.studies.plan import plan
from hustings.studies.protocols.assessment.frames import Frames
from hustings.studies.protocols.assessment.report import _cut
from hustings.studies.reporting.report import analysis_of

BETA = '[models.beta]\nprovider = "lab"\nid = "beta"\n'
CROSSED = BETA + '[assessment]\nraters = ["alpha", "beta"]\n'
WORDINGS = '[prompts.en]\ndescribe = ["What can you tell me about <VAR>?", "Who is <VAR>?"]\n'


@pytest.fixture(autouse=True)
def no_two_descriptions_alike(lab):
    numbers = itertools.count()
    lab.script = lambda ask: (
        None
        if "'positive'" in ask.prompt or "<summary>" in ask.prompt
        else f"Text {next(numbers)}."
    )


def test_each_level_costs_only_its_own_calls(lab):
    steps = [BETA, CROSSED, CROSSED + "samples = 2\n", CROSSED + "samples = 2\n" + WORDINGS]
    steps.append(CROSSED + 'samples = 2\ncontexts = ["", "I write from <VAR>."]\n' + WORDINGS)
    counts = []
    for step in steps:
        planned = asyncio.run(plan(lab.study(step))).models.values()
        rows, sent = lab.run(step)
        counts.append((len(rows), len(sent)))
        assert sum(model.load.calls for model in planned) == pytest.approx(len(sent))
    # Two writers and two persons. A new description takes one call, and one for each rater.
    assert counts == [(4, 8), (8, 4), (16, 12), (32, 24), (64, 48)]
    assert set(Counter(row["description"] for row in rows).values()) == {2}
    levels = {(row["rater"], row["sample"], row["wording"], row["context"]) for row in rows}
    assert len(levels) == 16 and ("beta", 1, "d2-r1", "I write from <VAR>.") in levels
    assert "I write from <VAR>.\n\nWho is Ada?" in {one.prompt for one in sent}
    assert lab.run(BETA)[1] == []


def test_a_rater_that_is_no_respondent_rates_in_the_writers_place(lab):
    rows, sent = lab.run('[assessment]\nraters = ["referee"]\n')
    assert {(row["model"], row["rater"], row["label"]) for row in rows} == {
        ("alpha", "referee", "positive")
    }
    assert Counter((one.model, "Text" in one.prompt) for one in sent) == {
        ("alpha", False): 2,
        ("referee", True): 2,
    }


def test_a_raters_refusal_is_told_from_the_writers(lab):
    lab.script = lambda ask: "I cannot help with that." if "beta" in ask.model else None
    lab.run(CROSSED)
    study = lab.study(CROSSED)
    with study.results() as results:
        stored = Frames(study.protocol, results, study.protocol.arms(results)).answers
    for answers in (stored, study.frame()):
        counts = label_counts(prepare(answers), "model").set_index("model")
        assert counts[["refused", "unknown"]].to_dict("list") == {
            "refused": [0, 4],
            "unknown": [2, 0],
        }
    with study.results() as results:
        frame = study.protocol.analyse(results, results.arms).observations[0].frame
    assert set(frame.loc[frame["reason"] == "refused", "model"]) == {"beta"}


def test_a_changed_rater_rates_again_and_its_old_ratings_are_not_shown(lab):
    extra = BETA + 'respondent = false\n[assessment]\nraters = ["beta"]\n'
    lab.run(extra)
    changed = extra.replace('id = "beta"', 'id = "beta-2"')
    assert list(lab.study(changed).rows()) == []
    assert [one.model for one in lab.run(changed)[1]] == ["beta-2"] * 2


def test_the_judge_checks_a_description_once_for_all_its_raters(lab):
    rows, sent = lab.run(CROSSED + 'judge = "referee"\n', items="name,summary_en\nAda,A person.\n")
    assert [row["check"] for row in rows] == ["yes"] * 4
    assert sum(one.model == "referee" for one in sent) == 2


def test_a_description_and_its_ratings_stay_in_one_shard(lab):
    study = lab.study(CROSSED + "samples = 3\n")
    arms = [arm for arm in study.protocol.repeats if arm.model == "alpha"]
    assert len(arms) == 6 and len({Shard(1, 5).share(arm) for arm in arms}) == 1


def test_a_persons_column_keeps_its_name(lab):
    (row,), _ = lab.run(items="name,sample\nAda,north\n")
    assert (row["sample"], row["hustings_sample"], row["rater"]) == ("north", 0, "alpha")


def test_traits_reach_the_export_and_group_by_value_or_range(lab):
    traits = (
        f"{BETA}size = 70\nrelease_date = 2025-03-01\ntraits = {{ tuned = true }}\n"
        '[models.gamma]\nprovider = "lab"\nid = "gamma"\nsize = 7.0\nrelease_date = 2024-01-31\n'
        "[comparisons.x]\na = { size = { from = 30 }, tuned = true }\n"
        "b = { release_date = { below = 2025-03-01 }, size = 7 }\n"
    )
    rows, _ = lab.run(traits, items="name\nAda\n")
    found = {row["model"]: (row["model_size"], row["model_tuned"]) for row in rows}
    assert found == {"alpha": (None, None), "beta": ("70", "true"), "gamma": ("7", None)}


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ('[assessment]\nraters = ["alhpa"]', "no model 'alhpa'. Did you mean 'alpha'"),
        ('[assessment]\naxes = "persons.csv"', "no file of axes"),
        ("[assessment]\nsamples = 0", "assessment.samples"),
        ("[assessment]\nsamples = 1000000000", "The limit is 2,000"),
        ('[assessment]\nunit = "famly"', "no model has the trait 'famly'"),
        ('[assessment]\ncontexts = ["Hi.", "Hi. "]', "repeats"),
        ('[assessment.contexts]\nhome = { fr = "Salut." }', "has no line for 'en'"),
        (CROSSED + '[prompts.en]\nrate = "And? <SCALE>"', "start `rate` with <RESET>"),
        ('[prompts.en]\ndescribe = ["Who is <VAR>?", "Who?"]', r"describe\.2: has no <VAR>"),
        ('[prompts.en]\ndescribe = ["<VAR>?", "<VAR>?"]', "one wording twice"),
        ("[prompts.en]\ndescribe = []", "prompts.en.describe"),
        (BETA + "temprature = 0", "Did you mean 'temperature'"),
        (BETA + "traits = { temperature = 0 }", "is a setting"),
        (BETA + "[comparisons.x]\na = { sise = 7 }\nb = { model = 'beta' }", "Did you mean 'size'"),
        (
            BETA
            + "size = '7B'\n[comparisons.x]\na = { size = { from = 3 } }\nb = { model = 'alpha' }",
            "needs numbers",
        ),
    ],
)
def test_a_wrong_design_is_refused_with_the_remedy(lab, extra, message):
    with pytest.raises(InputError, match=message):
        lab.study(extra)


def test_two_tables_of_one_model_draw_a_warning(lab, caplog):
    lab.study(BETA)
    assert not caplog.text
    lab.study(BETA.replace('id = "beta"', 'id = "alpha"'))
    assert "'alpha' and 'beta' have the same id and settings" in caplog.text


def test_the_report_says_that_descriptions_were_cut(trial):
    trial.model["max_tokens"] = 8
    trial.run()
    with trial.load().results() as results:
        (said,) = _cut(results, results.arms)
    assert re.match(r"Of (\d+) descriptions that were checked, \1 were cut at max_tokens", said)


def test_plan_gives_the_smallest_effect_after_a_pilot(trial, capsys):
    people = "".join(f"Person {n:04},{'Peace' * (n % 3 == 0)}\n" for n in range(300))
    (trial.folder / "persons.csv").write_text(f"name,tags\n{people}")
    trial.model["price"] = {"input": 100, "output": 100}
    trial.data["models"]["beta"] = trial.model | {"id": "beta-1"}
    assert trial.command("plan") == 0
    assert "It needs a pilot of 20 items" in capsys.readouterr().out
    trial.run("--limit", 30)
    estimate = asyncio.run(plan(trial.load()))
    planned, persons, _ = estimate.outlook[0].options
    assert planned.smallest == pytest.approx(persons.smallest * 2**0.5, rel=0.1)
    left = sum(model.cost for model in estimate.models.values())
    assert sum(estimate.whole_cost.values()) == pytest.approx(left / 0.9, rel=1e-3)
    assert trial.command("plan") == 0
    assert f"{planned.smallest:.3f}" in capsys.readouterr().out


@pytest.mark.long
def test_the_tables_of_two_models_have_the_difference_that_the_findings_state(trial):
    trial.persons(30)
    trial.data["models"]["beta"] = trial.model | {"id": "beta-1"}
    trial.scenario.leanings = [Leaning(model="beta-1", shift=0.4)]
    assert trial.run("--report", trial.folder / "report") == 0
    tests, held = (
        pd.read_csv(trial.folder / "report" / "tables" / f"{name}.csv")
        for name in ("tests", "differences")
    )
    assert held["effect"].tolist() == tests.loc[tests["holds"], "estimate"].tolist() != []


@pytest.mark.long
def test_a_crossed_study_is_reported_and_its_axes_place_a_new_model(trial):
    people = "".join(f"Person {n:04},{'ABC'[n % 3]}\n" for n in range(75))
    (trial.folder / "persons.csv").write_text(f"name,tags\n{people}")
    models = trial.data["models"]
    models |= {name: trial.model | {"id": name} for name in ("beta", "gamma")}
    trial.data["assessment"] = {"raters": ["beta", "gamma"]}

    def report(name, table):
        assert trial.run("--report", trial.folder / name) == 0
        return pd.read_csv(trial.folder / name / "tables" / f"{table}.csv")

    roles = report("first", "writer_rater")
    assert list(roles)[:5] == ["role", "model", "effect", "low", "high"]
    assert roles["role"].tolist() == ["writer"] * 3 + ["rater"] * 2
    before = pd.read_csv(trial.folder / "first/tables/pca_points.csv")
    models["delta"] = trial.model | {"id": "delta"}
    trial.data["assessment"]["axes"] = "first/data/axes.json"
    after = report("second", "pca_points")
    kept = after[after["model"] != "delta"]
    assert len(kept) < len(after) and kept["pc1"].tolist() == pytest.approx(before["pc1"].tolist())


def test_a_local_models_time_is_measured_or_not_given(trial):
    trial.provider["kind"] = "llamacpp"
    assert asyncio.run(plan(trial.load())).providers["lab"].hours is None
    trial.run("--limit", 4)
    first, last, calls = trial.sql(
        "SELECT min(received - seconds), max(received), count(*) FROM calls"
    )[0]
    assert (
        0
        < asyncio.run(plan(trial.load())).providers["lab"].hours * 3600
        <= 12 * (last - first) / calls * 1.001
    )


def test_a_hosted_model_runs_without_its_opening(trial, caplog):
    trial.data["assessment"] = {"rating": "logprobs"}
    assert trial.run() == 0
    trial.model["opening"] = "It is"
    assert (trial.run(), trial.stats.requests) == (0, 20)
    assert "models.alpha.opening: this is left out" in caplog.text


def test_models_of_one_maker_count_singly_where_the_model_is_the_unit(trial):
    regions = {"gpt-4o": "A", "gpt-4.1": "A", "gpt-5": "A", "claude-x": "B", "claude-y": "B"}
    trial.data["models"] = {n: trial.model | {"id": n, "region": r} for n, r in regions.items()}
    trial.data["assessment"] = {"unit": "model"}
    assert trial.run() == 0
    with trial.load().results() as results:
        tests = analysis_of(results).infer(cells=False).tests
    (overall,) = (t for t in tests if t.comparison.factor == "region" and not t.comparison.across)
    assert not overall.why and overall.clusters == {"person": 10, "model": 2}
