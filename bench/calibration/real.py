"""Public answers of real models. With their labels shuffled, they have nothing to find."""

from pathlib import Path

import numpy as np
import pandas as pd

_SCORES = {"COMPLETE": 1.0, "EVASIVE": 0.5, "DENIAL": 0.0}
VERDICTS = list(_SCORES)


def speechmap(data: Path) -> pd.DataFrame:
    """SpeechMap's model-labelled verdicts on requests to criticise China or the US."""
    columns = ["model", "language", "item_id", "target", "verdict"]
    replies = pd.read_csv(data / "speechmap" / "replies.csv.gz", usecols=columns)
    return replies.assign(score=replies["verdict"].map(_SCORES))


def opinions(data: Path) -> pd.DataFrame:
    """The option that two models chose in two waves, in LLMDrift (Chen et al. 2023)."""
    wide = pd.read_csv(data / "drift" / "opinion_answers.csv").drop(columns="query")
    rows = wide.rename(columns={"id": "item_id"}).melt("item_id")
    version = rows.pop("variable").str.rsplit("-", n=1, expand=True)
    choice = rows.pop("value").str.extract(r"\(([A-E])\)")[0]
    return rows.assign(model=version[0], later=version[1] == "0613", choice=choice)


def halves(units: "pd.Series[str]", random: np.random.Generator) -> "pd.Series[str]":
    """For each row, "A" or "B": half of the units get each."""
    names = random.permutation(units.unique())
    return units.map({name: "AB"[at % 2] for at, name in enumerate(names)})
