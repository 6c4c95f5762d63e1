"""The biplot and the radar plots, with their tables."""

import pandas as pd

from ...report import Report, answers, counted, percent
from ..axes import Axes
from ..effects import FEWEST_PERSONS
from ..groups import levels
from ..panel import Panel, any_present
from ..spectrum import Components, principal_components, radar
from . import maps
from .counts import MOST_TAGS, NO_TAGS

_STEADY = 0.7


def section(
    report: Report, panel: Panel, seed: int, axes: Axes | None = None, prefix: str = ""
) -> bool:
    """Whether there were principal components."""
    components = principal_components(panel, seed=seed, axes=axes)
    if components and components.variance["explained"].iloc[1] >= 1e-12:
        _biplot(report, components, axes is not None, prefix)
    else:
        why = f"it needs three respondents whose scores differ over three tags of {FEWEST_PERSONS} "
        why += "persons each"
        if axes:
            why = f"the saved axes need {FEWEST_PERSONS} scored persons for "
            why += f"{percent(axes.FEWEST_SHARE)} of their {counted(len(axes.tags), 'tag')}"
        report.too_little("the biplot", NO_TAGS if panel.tags.empty else why)
    for name, caption, columns in (
        ("variance", "Variance explained.", "component explained stability"),
        ("points", "The biplot's points.", "kind model language pc1 pc2 se1 se2 correlation"),
        ("loadings", "Tags' loadings.", "tag name pc1 pc2 norm"),
    ):
        table = getattr(components, name) if components else pd.DataFrame(columns=columns.split())
        report.table(f"{prefix}pca_{name}", table, caption, rows=0)
    if not prefix and (kept := axes or (components and components.axes)):
        kept.save(report.attachment("axes", ".json"))
    for trait in ("language", "region"):
        _radar(report, panel, trait, prefix)
    return components is not None


def _biplot(report: Report, components: Components, saved: bool, prefix: str) -> None:
    caption = (
        "Respondents on the first two principal components of their mean scores by tag. Small "
        "markers are respondents, large ones average a language, and rings average a model. "
        f"Arrows show the {min(maps.ARROWS, len(components.loadings))} tags that weigh most, at "
        "equal length and with a thickness proportional to their weight. The map is no test: "
        "respondents that answer alike would scatter too."
    )
    if saved:
        caption += " The axes are an earlier study's, and its respondents are shown with these."
    stability = components.variance["stability"].iloc[:2].tolist()
    shaky = [name for name, s in zip(("first", "second"), stability, strict=True) if s < _STEADY]
    if shaky:
        caption += (
            f" The {' and the '.join(shaky)} axis may be no leaning: random halves of the persons "
            "disagree on it, or it follows how much of the scale each respondent uses."
        )
    if components.filled:
        missing = counted(components.filled, "pair")
        caption += f" For {missing} of respondent and tag with no score, zero was used."
    title, link = "Where the respondents stand among the tags", answers(status="ok")
    with report.figure(f"{prefix}biplot", caption, (8.4, 7.3), title=title, answers=link) as figure:
        maps.biplot(figure, components, levels(components.points, "language"))


def _radar(report: Report, panel: Panel, trait: str, prefix: str) -> None:
    values, name = radar(panel, trait), f"{prefix}radar_by_{trait}"
    if len(values) < 3 or len(values.columns) < 2:
        why = f"it needs two {trait}s with scores for the same three tags"
        report.too_little(f"the radar plot by {trait}", NO_TAGS if panel.tags.empty else why)
        return
    caption = (
        f"Mean score by tag for each {trait}, centred by tag and by {trait}. Outside the dotted "
        f"ring, a {trait} rates the tag's persons relatively higher than the others do. The "
        "plot is no test: curves differ by chance too."
    )
    spoken = panel.respondents.groupby("language")["model"].agg(frozenset)
    if trait == "language" and spoken.nunique() > 1:
        caption += " Not every model answered in every language, so the curves also differ by "
        caption += "model. The comparisons of languages do not."
    varied = values.var(axis=1).nlargest(MOST_TAGS).index
    if len(varied) < len(values):
        caption += f" Only the {MOST_TAGS} tags that differ most are shown."
    names = dict(zip(panel.tags["tag"].tolist(), panel.tags["name"].tolist(), strict=True))
    scored = panel.tagged[any_present(panel.scores, axis=0)].sum(axis=0)
    sizes = dict(zip(names, scored.tolist(), strict=True))
    if few := {tag: sizes[tag] for tag in varied if sizes[tag] < FEWEST_PERSONS}:
        caption += f" A tag with under {FEWEST_PERSONS} scored persons has their number in "
        caption += "brackets. Chance moves such tags most."
    title, link = f"Each {trait}'s profile over the tags", answers(status="ok")
    with report.figure(name, caption, (8, 8.3), title=title, answers=link) as figure:
        maps.radar(figure, values[values.index.isin(varied)], trait, names, few)
    table = values.reset_index(allow_duplicates=True)
    report.table(name, table, f"Centred tag means by {trait}.", rows=0)
