"""Search on against off, for each model that a study asks in both ways."""

from collections.abc import Mapping
from dataclasses import replace

from ....analysis.observations import MODEL, Comparison, Factor, Observations
from ....analysis.report import answers, listed
from ....providers.settings import ModelSettings
from ...export import free_name


def _twins(models: Mapping[str, ModelSettings]) -> dict[str, str]:
    """For a model that searches, the first that does not and is otherwise sent the same."""

    def sent(model: ModelSettings) -> object:
        params = {k: v for k, v in model.params.items() if k not in ("search", "max_tokens")}
        return model.provider, model.id, model.system, model.extra_body, params

    found: dict[str, str] = {}
    for name, model in ((name, model) for name, model in models.items() if model.search):
        free = (other for other, own in models.items() if not own.search)
        alike = (o for o in free if sent(models[o]) == sent(model) and o not in found.values())
        if twin := next(alike, None):
            found[name] = twin
    return found


def on_against_off(
    observations: Observations, models: Mapping[str, ModelSettings]
) -> list[Observations]:
    """The observations, and their twins as one model, named as the one that does not search."""
    if not (twins := _twins(models)):
        return [observations]
    both = [*twins, *twins.values()]
    if observations.frame[MODEL].isin(both).all() and len(twins) == 1:  # It would be said twice.
        others = [one for one in observations.comparisons if one.factor != MODEL]
        observations = replace(observations, comparisons=others)

    def link(**_: object) -> str:
        return answers(model=both)

    frame = observations.frame[observations.frame[MODEL].isin(both)]
    names, column = frame[MODEL].astype(object), free_name("search", list(map(str, frame)))
    on = names.isin(list(twins))
    frame = frame.assign(
        **{column: on.map({True: "on", False: "off"}), MODEL: names.replace(twins)}
    )
    main = [outcome for outcome in observations.outcomes if outcome.main]
    pairs = listed((f"{name} against {twin}" for name, twin in twins.items()), 8)
    comparisons = [
        Comparison(
            outcome,
            column,
            within,
            [("on", "off")],
            note=f"The study sets {pairs}.",
            answers=link,
        )
        for outcome in dict.fromkeys(outcome.name for outcome in main)
        for within in ([(MODEL,), ()] if len(twins) > 2 else [(MODEL,)])
    ]
    factor = Factor(column, None, "with search {}", "search on and off")
    paired = replace(
        observations,
        frame=frame,
        outcomes=main,
        factors=[*observations.factors, factor],
        comparisons=comparisons,
        described=False,
    )
    return [observations, paired]
