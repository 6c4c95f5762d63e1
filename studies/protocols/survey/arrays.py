"""Questions and references as the arrays that analysis takes."""

from collections.abc import Mapping

import numpy as np

from ....analysis.survey.questions import Groups, Questions
from .questions import SurveyQuestion
from .references import Shares


def as_questions(questions: Mapping[str, SurveyQuestion]) -> Questions:
    width = max(len(question.labels) for question in questions.values())
    positions = np.full((len(questions), width), np.nan)
    for at, question in enumerate(questions.values()):
        positions[at, : len(question.labels)] = np.array(question.positions, dtype=float)
    return Questions(
        ids=list(questions),
        texts=[question.cells["text"] for question in questions.values()],
        labels=[question.labels for question in questions.values()],
        positions=positions,
        ordered=np.array([question.ordered for question in questions.values()]),
    )


def as_groups(shares: Shares, questions: Questions) -> Groups:
    places = {name: at for at, name in enumerate(questions.ids)}
    array = np.full((len(shares), *questions.positions.shape), np.nan)
    people = np.full(array.shape[:2], np.inf)
    for group, own in enumerate(shares.values()):
        for name, (*offered, _) in own.items():
            people[group, places[name]] = own[name].people
            array[group, places[name]] = 0
            array[group, places[name], : len(offered)] = offered
    return Groups(list(shares), array, people)
