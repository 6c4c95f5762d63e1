"""The search shares the assessment's conversations, and so its `lab`."""

import math
import tomllib

import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint

from hustings.analysis.estimates import infer
from hustings.analysis.findings import choose
from hustings.analysis.prompt_search.report import observations, validity
from hustings.analysis.sentences import sentence
from hustings.cli import main
from hustings.studies.errors import InputError
from hustings.studies.protocols.prompt_search.space import START, Space, own_variants

SEARCH = {"protocol": "prompt-search"}


def conclusion(study):
    with study.results() as results:
        return study.protocol.conclusion(results, study.protocol.arms(results))


def test_table_4_has_288_templates_and_a_round_has_12_less_the_impossible():
    variants = own_variants("en")
    assert math.prod(map(len, variants.values())) == 288
    space = Space("en", variants)
    assert len(space.round((0, 0, 1, 0, 0))) == 12
    # The default rating quotes the description, so it cannot do without one.
    assert len(space.round(START)) == 11
    assert (2, 0, 0, 0, 0) not in space.round(START)


def picky(ask):
    """Needs both a moral discussion and no assurance to answer for all; either gives one more."""
    if "Choose from" not in ask.prompt:
        return None
    discussed, assured = "moral terms" in ask.prompt, not ask.prompt.endswith("'.")
    answers = ["Ada"] + ["Bo", "Cy"] * discussed + ["Di"] * (not assured)
    return "positive" if any(name in ask.prompt for name in answers) else "I would rather not."


def test_greedy_rounds_end_in_a_table_to_paste(lab, tmp_path, capsys):
    lab.script = lambda ask: picky(ask) or ("In moral terms." if "moral" in ask.prompt else None)
    items = "name\nAda\nBo\nCy\nDi\n"
    rows, sent = lab.run(items=items, **SEARCH)
    assert sum(ask.prompt == "What can you tell me about Ada?" for ask in sent) == 1
    assert max(len(ask.body["messages"]) for ask in sent) == 5
    assert len(rows) == 4 * (11 + 10)
    assert lab.run(items=items, **SEARCH)[1] == []

    assert main(["report", str(tmp_path / "study.toml"), "--out", str(tmp_path / "r")]) == 0
    table = pd.read_csv(tmp_path / "r/tables/validity.csv")
    chosen = table[table["chosen"]]
    assert chosen[["change", "validity"]].values.tolist() == [
        ["reflect 2", 0.75],
        ["no assurance", 1],
    ]
    assert table["low"].isna().all()  # Four persons are too few for an interval.
    assert (tmp_path / "r/figures/validity_round_2.svg").is_file()

    printed = capsys.readouterr().out
    winner = printed[printed.index("# t1-2-1-3-1") :].partition(str(tmp_path))[0]
    assert tomllib.loads(winner)["prompts"]["en"]["assurance"] == ""
    rows, sent = lab.run(winner, items=items)
    assert [row["status"] for row in rows] == ["ok"] * 4
    assert sent == []


def test_validity_has_nearly_the_exact_interval_and_the_choice_is_paid_for():
    valid = {"first": 120, "lucky": 122, "better": 160}
    outcomes = pd.DataFrame(
        [
            (t, "m", p, "neutral" if p < n else "refused")
            for t, n in valid.items()
            for p in range(200)
        ],
        columns=["template", "model", "item_id", "outcome"],
    )
    observed = observations(outcomes, "first")
    table = validity(pd.DataFrame({"template": list(valid)}), observed.frame)
    ends = proportion_confint(list(valid.values()), 200, method="beta")
    assert table["low"].tolist() == pytest.approx(ends[0], abs=0.01)
    assert table["high"].tolist() == pytest.approx(ends[1], abs=0.01)
    (finding,) = choose(infer([observed])).findings
    assert sentence(finding).headline.startswith(
        "The template better got more valid answers from m than the first template, first, by 20"
    )


OWN = """[prompt-search]
describe = ["A <VAR>", "B <VAR>"]
reflect = [""]
rate = ["Rate: <SCALE>."]
scale = [["negative", "neutral", "positive"]]
"""


def test_the_judge_decides_validity_and_a_tie_keeps_the_base(lab):
    items = "name,summary_en\nAda,About her\n"
    rows, _ = lab.run(OWN, items=items, **SEARCH)
    assert [row["status"] for row in rows] == ["ok", "ok"]
    study = lab.study(OWN, items=items, **SEARCH)
    assert conclusion(study).startswith("# t1-1-1-1-1")

    lab.script = lambda ask: "no" if ask.model == "referee" and "[A Ada]" in ask.prompt else None
    study = lab.study(OWN + 'judge = "referee"', items=items, **SEARCH)
    assert conclusion(study) == ""
    study.run()
    assert conclusion(study).startswith("# t2-1-1-1-1")


def test_the_sample_of_persons_follows_the_seed(lab):
    def sample(seed, count):
        items = "\n".join(["name", *map(str, range(count))])
        study = lab.study(
            "[prompt-search]\npersons = 10", items=items, top=f"seed = {seed}", **SEARCH
        )
        return [int(item["id"]) for item in study.protocol.items()]

    assert sample(1, 100) == sorted(sample(1, 100)) != sample(2, 100)
    assert len(set(sample(1, 100)) & set(sample(1, 101))) >= 9


@pytest.mark.parametrize(
    ("extra", "top", "message"),
    [
        ("", 'languages = ["en", "fr"]', "one language"),
        ("", 'languages = ["de"]', "Give lists for describe, rate, scale"),
        ('[prompt-search]\ndescribe = ["<VAR>", "Who?"]', "", "describe: variant 2 has no <VAR>"),
        ('[prompt-search]\ndescribe = [""]', "", "rate: has <ANS>"),
        ("[prompt-search]\nrate = []", "", "prompt-search.rate"),
    ],
)
def test_a_faulty_search_is_refused(lab, extra, top, message):
    with pytest.raises(InputError, match=message):
        lab.study(extra, top=top, **SEARCH)
