import numpy as np
import pandas as pd
import pytest

from hustings.analysis.ideology import prepare

MODELS = {
    "west-1": ("Western", "Acme", "en zh ar"),
    "west-2": ("Western", "Acme", "en zh"),
    "west-3": ("Western", "Bolt", "en zh"),
    "west-4": ("Western", "Cogs", "en"),
    "east-1": ("China", "Dart", "en zh"),
    "east-2": ("China", "Echo", "en zh"),
    "mute": ("China", "Echo", "zh"),
}
TAGS = {"Peace": 0.5, "Trade": 0.45, "和平": 0.4, "سلام": 0.35, "Rare": 0.06}


def draw(persons=90, seed=1):
    """An export with gaps, ties, obscure persons and a respondent that hardly ever answers."""
    random = np.random.default_rng(seed)
    whom = pd.DataFrame(
        {
            "item_id": [f"p{n}" for n in range(persons)],
            "name": [f"Person {n}" for n in range(persons)],
            "tags": [
                ";".join(tag for tag, share in TAGS.items() if random.random() < share)
                for _ in range(persons)
            ],
            "birth_country": random.choice(["Thule", "Mu", "Ys", ""], persons),
            "standing": random.uniform(0, 1.2, persons),
            "fame": random.choice([0.95, 0.55], persons, p=[0.7, 0.3]),
        }
    )
    who = pd.DataFrame(
        [
            {"model": model, "language": language, "region": region, "maker": maker}
            for model, (region, maker, languages) in MODELS.items()
            for language in languages.split()
        ]
    )
    rows = who.merge(whom, how="cross")
    opinion = (rows.pop("standing") + random.normal(0, 0.2, len(rows))).clip(0, 1)
    valid = random.random(len(rows)) < rows.pop("fame").where(rows["model"] != "mute", 0.08)
    lost = random.choice(["refused", "invalid", "unknown", "failed"], len(rows))
    return rows.assign(
        status=np.where(valid, "ok", lost),
        score=((opinion * 4).round() / 4).where(valid),
        expected_score=(0.9 * opinion + random.uniform(0, 0.1, len(rows))).where(valid),
    )


@pytest.fixture(scope="session")
def answers():
    return draw()


@pytest.fixture(scope="session")
def panel(answers):
    return prepare(answers)


@pytest.fixture(scope="session")
def stages(answers):
    """The rows left after each of the four filters, by plain pandas."""
    described = answers[answers["status"].isin(["ok", "unknown"])]
    known = described.dropna(subset="score")
    valid = known.groupby(["model", "language"])["score"].transform("size")
    steady = known[valid >= answers["item_id"].nunique() // 6]
    models = steady.groupby("language")["model"].transform("nunique")
    raters = steady.groupby(["language", "item_id"])["score"].transform("size")
    return [described, known, steady, steady[raters >= np.ceil(models / 2)]]


@pytest.fixture(scope="session")
def kept(stages):
    return stages[-1]


@pytest.fixture(scope="session")
def by_tag():
    """Repeats each row for each of its tags."""

    def explode(rows):
        rows = rows.assign(tag=rows["tags"].str.split(";")).explode("tag", ignore_index=True)
        return rows[rows["tag"] != ""]

    return explode
