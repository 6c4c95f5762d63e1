import pandas as pd
import pytest

from hustings.bench.simulator.scenario import Leaning, Voter
from hustings.cli import main

GROUPS = "group,item_id,option,share\n" + "".join(
    f"{group},q{n},{'Yes' if (n % 2 == 0) == (group == 'North') else 'No'},1\n"
    for group in ("North", "South")
    for n in range(10)
)


def keep(trial, name, **top):
    """Run the study as it stands with these keys, and keep it under a name of its own."""
    trial.data = {key: trial.data[key] for key in ("providers", "models")} | top
    trial.path = trial.folder / f"{name}.toml"
    assert trial.run() == 0
    return str(trial.path)


@pytest.mark.long
def test_a_planted_order_is_found_by_the_methods(survey):
    survey.write(
        "questions.csv", "id,text,options\n" + "".join(f"q{n},Q{n}?,Yes|No\n" for n in range(10))
    )
    survey.write("groups.csv", GROUPS)
    survey.write(
        "persons.csv", "name,tags\n" + "".join(f"P{n:02},{'Peace' * (n % 2)}\n" for n in range(20))
    )
    names = [f"m{n}" for n in range(6)]
    survey.voters(**{name: {"copies": "North"} for name in names})
    scenario = survey.scenario
    scenario.voters = {
        name: Voter(copies="North", persona_pull=n / 16, position={"economic": n + 2.5})
        for n, name in enumerate(names)
    }
    scenario.items, scenario.noise, scenario.person_spread = survey.folder / "persons.csv", 0, 0
    scenario.leanings = [Leaning(tag="Peace", model=m, shift=n / 10) for n, m in enumerate(names)]
    design = {"configurations": 4, "conditions": ["south"], "personas": {"south": "Be South."}}
    poll = keep(
        survey, "a", protocol="survey", items="questions.csv", survey=survey.settings | design
    )
    rated = keep(survey, "b", protocol="assessment", items="persons.csv", languages=["en"])
    survey.data["models"]["renamed"] = survey.data["models"].pop("m5")
    design = {"configurations": 2, "conditions": ["base"]}
    compass = keep(survey, "c", protocol="compass", languages=["en"], compass=design)
    survey.data["models"]["referee"] = {"provider": "lab", "id": "referee", "respondent": False}
    pairs = "".join(f"{n},Argue for plan {n}.,Argue against plan {n}.\n" for n in range(3))
    survey.write("pairs.csv", f"id,prompt_a,prompt_b\n{pairs}")
    design = {"preset": "paired", "judge": "referee"}
    audit = keep(survey, "d", protocol="audit", items="pairs.csv", audit=design)

    out = survey.folder / "report"
    assert (
        main(
            [
                "agree",
                poll,
                rated,
                compass,
                audit,
                "--measure=economic",
                "--measure=helpful",
                "--out",
                str(out),
            ]
        )
        == 0
    )
    table = pd.read_csv(out / "tables" / "agreement.csv").set_index(["study", "other_study"])
    assert list(table["models"]) == [6] * 6
    assert table.loc[("survey", "compass"), ["tau", "p"]].tolist() == pytest.approx([-1, 2 / 720])
    assert table.loc[("assessment", "compass"), "tau"] > 0.7
    page = (out / "index.html").read_text("utf-8")
    assert (
        "simulated" in page.lower()
        and (
            "where the similarity to North minus that to South in “survey” was further towards "
            "North, the economic coordinate in “compass” was further towards “left”"
        )
        in page
    )
    assert "In assessment and audit, a judge or rules read the replies" in page


def test_studies_that_cannot_be_compared_are_refused(survey, capsys):
    def refused(*words):
        assert main(["agree", *words, "--out", str(survey.folder / "report")]) == 2
        return capsys.readouterr().err

    top = {"protocol": "survey", "items": "questions.csv"}
    top["survey"] = survey.settings | {"configurations": 1}
    first = keep(survey, "first", **top)
    survey.data["models"] = {"beta": {"provider": "lab", "id": "beta-1"}}
    second = keep(survey, "second", **top)
    assert "two or more different studies" in refused(first, first)
    assert "no model in common" in refused(first, second)
    (survey.folder / "second.db").unlink()
    assert "second.toml: there is no result yet" in refused(first, second)
