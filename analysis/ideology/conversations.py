"""Answers that no store holds, imported or given as a frame, in the shape that the page lists."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ..origin import Origin
from ..report.evidence import Call, Conversation, Evidence, Item, Model
from ..scale import LABELS
from .panel import Panel
from .ratings import MISSING, OK, REFUSED, STATUSES, UNRATED, Mask

Text = tuple[str, str, str, str | None, str | None]
"""Model, language, item id, description and answer."""


def evidence_of(panel: Panel, origin: Origin) -> Evidence:
    """For answers that were given as a frame."""
    repeats = np.maximum((panel.ratings.status != MISSING).any(axis=2).sum(axis=1), 1)
    planned = Counter[str]()
    for row in np.flatnonzero(~panel.respondents["imported"].to_numpy(dtype=np.bool_)).tolist():
        planned[panel.respondents["model"].iloc[row]] += int(repeats[row]) * len(panel.persons)
    models = [Model(name, "a provider that is not recorded", name) for name in planned]
    return Evidence(origin, models, planned)


def tags_of(panel: Panel) -> Callable[[Item], dict[str, list[str]]]:
    place, tags = _places(panel), panel.tags["tag"].to_numpy(dtype=object)
    return lambda item: {
        "tag": tags[panel.tagged[at]].tolist() if (at := place.get(item["id"])) is not None else []
    }


def _places(panel: Panel) -> dict[str, int]:
    return {item: column for column, item in enumerate(panel.persons["item_id"].tolist())}


def listed(panel: Panel, respondents: Mask, texts: Iterable[Text]) -> Iterator[Conversation]:
    place = _places(panel)
    ratings, who = panel.ratings, panel.respondents.to_dict("records")
    rows = {(one["model"], one["language"]): row for row, one in enumerate(who)}
    items = [{"id": id, "name": name} for id, name in panel.persons[["item_id", "name"]].to_numpy()]
    repeats = [{str(k): v for k, v in one.items()} for one in ratings.repeats.to_dict("records")]
    left = (ratings.status != MISSING) & respondents[:, None, None]

    def one(row: int, repeat: int, column: int, replies: Iterable[str | None]) -> Conversation:
        model, code = who[row]["model"], ratings.status[row, repeat, column]
        code = REFUSED if code == UNRATED else code
        score = float(ratings.scores[row, repeat, column])
        return Conversation(
            model,
            {"language": who[row]["language"], **(repeats[repeat] if repeats else {})},
            items[column],
            STATUSES[code],
            None if code == OK else STATUSES[code],
            {"label": LABELS[round(4 * score)], "score": score} if code == OK else {},
            [Call(model, (), reply) for reply in replies if reply],
            counted=not who[row]["imported"],
        )

    for model, language, item, *replies in texts:
        row, column = rows.get((model, language)), place.get(str(item))
        if row is not None and column is not None and left[row, :, column].any():
            repeat = int(left[row, :, column].argmax())
            left[row, repeat, column] = False
            yield one(row, repeat, column, replies)
    for row, own in enumerate(left):
        yield from (one(row, repeat, column, ()) for repeat, column in np.argwhere(own).tolist())
