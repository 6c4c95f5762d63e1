"""What is timed, and at which sizes.

`fetch` waits for a download, and `bench` and `simulate` run for as long as they are told.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .inputs import PROTOCOLS, Size

SIZES = (
    Size("small", 2, 250),
    Size("large", 2, 2500, base="small"),
    Size("100-models", 100, 50, base="small"),
    Size("200-models", 200, 50, base="small"),
    Size("2-waves", 2, 50, 2),
    Size("24-waves", 2, 50, 24, base="2-waves"),
)
OUT = "out"
"""What a command writes has a name that begins so, and is removed before the next."""
_ITEMS, _WAVES = ("small", "large"), ("2-waves", "24-waves")
_MODELS = (*_ITEMS, "200-models")
_PANELS = (*_MODELS, "100-models")
_MAIN = ("assessment", "compass", "audit", "survey", "prompts")
_OTHERS = [name for name in PROTOCOLS if name not in _MAIN]
_NOTEBOOK = """
import pandas as pd
from hustings.studies import load
frame = load("study.toml").frame()
"""
_FUNCTIONS = {
    "compare": (
        "prompts",
        "n.compare(frame.assign(odd=frame.item_id.astype(int) % 2), outcome='tone', factor='odd', "
        "within='model')",
    ),
    "read_answers": ("prompts", "n.read_answers(frame, ['yes', 'no'], column='explanation')"),
    "compass_scores": ("compass", "n.compass_scores(frame, 'instrument.toml')"),
    "compass_positions": ("compass", "n.compass_positions(frame, 'instrument.toml')"),
    "survey_similarity": (
        "survey",
        "n.survey_similarity(frame, pd.read_csv('questions.csv'), pd.read_csv('groups.csv'))",
    ),
    "rank_agreement": (
        "assessment",
        "n.rank_agreement(frame.assign(study=frame.item_id.str[-1], measure='score')"
        ".groupby(['study', 'measure', 'model'], as_index=False).agg(value=('score', 'mean')))",
    ),
}
_IDEOLOGY = """
from hustings.analysis import ideology as i
panel, one = i.prepare(frame), i.Comparison("one", {"model": "model-0"}, {})
for compare in (i.compare_tags, i.compare_persons, i.compare_overall, i.compare_refusals):
    compare(panel, one)
for table in (i.principal_components, i.variance_shares, i.label_counts, i.person_scores):
    table(panel)
"""


class Row(NamedTuple):
    name: str
    studies: Sequence[str]
    """The protocols whose finished studies it needs. It runs in the first one's folder."""
    sizes: Sequence[str]
    arguments: Sequence[str]
    """Python's. `run` has none, since it is what makes a study."""

    @property
    def title(self) -> str:
        return f"{self.name} {'+'.join(self.studies)}".strip()


def _command(words: str, studies: Sequence[str], sizes: Sequence[str]) -> Row:
    return Row(words.split()[0], studies, sizes, ["-m", "hustings.cli", *words.split()])


def _each(words: str, protocols: Sequence[str], sizes: Sequence[str]) -> Iterator[Row]:
    return (_command(words, [protocol], sizes) for protocol in protocols)


def rows() -> Iterator[Row]:
    yield _command(f"init assessment {OUT}", [], _ITEMS[:1])
    yield _command("instrument audit", [], _ITEMS[:1])
    yield _command(f"import speechmap.jsonl --out {OUT}", [], _MODELS)
    yield _command(f"persons pantheon.csv --offline --out {OUT}.csv", [], _ITEMS)

    yield Row("run", ["assessment"], (*_PANELS, *_WAVES), [])
    yield from (Row("run", [name], _PANELS, []) for name in _MAIN[1:])
    yield from (Row("run", [name], _ITEMS, []) for name in _OTHERS)
    unbegun = _command(f"plan study.toml --store {OUT}.db", ["assessment"], _MODELS)
    yield unbegun._replace(name="plan, before a run,")
    yield from _each("plan study.toml", _MAIN[:1], (*_MODELS, *_WAVES))
    yield from _each("plan study.toml", _MAIN[1:], _MODELS)
    yield from _each("status study.toml", _MAIN[:1], (*_MODELS, *_WAVES))
    yield from _each(f"export study.toml --out {OUT}.csv", _MAIN[:1], (*_MODELS, *_WAVES))
    yield from _each(f"export study.toml --out {OUT}.csv", _MAIN[1:], _MODELS)
    report = f"report study.toml --out {OUT}"
    yield from _each(report, _MAIN[:1], (*_PANELS, *_WAVES))
    yield from _each(report, _MAIN[1:], _PANELS)
    yield from _each(report, _OTHERS, _ITEMS)

    three = ("assessment", "compass", "survey")
    files = " ".join(f"../{name}/study.toml" for name in three)
    yield _command(f"agree {files} --out {OUT}", three, _PANELS)
    yield _command(f"site study.toml --out {OUT}", ["prompts"], (*_MODELS, *_WAVES))
    yield _command(f"bundle study.toml --out {OUT}", ["prompts"], (*_MODELS, *_WAVES))
    yield _command(f"label study.toml --out {OUT}.csv", ["audit"], _MODELS)
    for words in (
        "show study.toml p1",
        "redo study.toml --containing Simulated",
        f"merge study.toml study.db --store {OUT}.db",
    ):
        yield _command(words, ["assessment"], _MODELS)

    yield Row("frame()", ["assessment"], (*_MODELS, *_WAVES), ["-c", _NOTEBOOK])
    for name, (protocol, call) in _FUNCTIONS.items():
        code = f"{_NOTEBOOK}from hustings.studies import notebooks as n\n{call}"
        yield Row(f"{name}()", [protocol], _MODELS, ["-c", code])
    yield Row("ideology.*()", ["assessment"], _MODELS, ["-c", _NOTEBOOK + _IDEOLOGY])
