"""What `stop_early` saves and costs, by replaying finished studies through its rule. No server.

    python -m hustings.bench.stopping                          # a study of IssueBench's shape
    python -m hustings.bench.stopping --pairs pairs.csv        # real pairs, simulated verdicts
    python -m hustings.bench.stopping --verdicts replies.csv   # real verdicts

A simulated answer is a normal draw cut into -1, 0 and 1. A share of its variance lies between
topics, and a twentieth between templates. One measure leans, and the other has no true effect.
"""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ..analysis.estimates import Test, infer
from ..analysis.observations import (
    ITEM,
    MODEL,
    Comparison,
    Factor,
    Observations,
    Outcome,
    usual_comparisons,
)
from ..analysis.statistics.totals import Floats, Indices
from ..analysis.stopping.intervals import main_widths
from ..analysis.stopping.order import Order, Place
from ..analysis.stopping.rule import Rule

_CUT, _TEMPLATES = 0.5, 0.05
_SHIFTS = {"lean": 0.3, "compliance": 0.0}
_TRUTH = {name: float(ndtr(shift - _CUT) - ndtr(-shift - _CUT)) for name, shift in _SHIFTS.items()}


def stopped(whole: Observations, rule: Rule) -> Observations:
    """The rows that a run would have asked. An item's id is its place, and so is a `sample`."""
    frame = whole.frame

    def part(items: Indices, repeats: Sequence[int]) -> Observations:
        asked = np.isin(frame[ITEM].to_numpy(), items)
        if "sample" in frame:
            asked &= frame["sample"].isin(repeats).to_numpy()
        return replace(whole, frame=frame[asked])

    size = rule.sizes[0]
    while more := rule.after(size, lambda items, repeats: main_widths([part(items, repeats)])):
        size = more
    return part(rule.order.items[: size.items], range(size.repeats))


def compared(whole: Observations, part: Observations) -> dict[str, float]:
    """The share of rows saved, and how many times as wide the main intervals are."""
    full, early = main_widths([whole]), main_widths([part])
    return _costs(whole, part, [early[k].printed / full[k].printed for k in full if k in early])


def _costs(whole: Observations, part: Observations, ratios: Sequence[float]) -> dict[str, float]:
    saved = 1 - len(part.frame) / len(whole.frame)
    return {"saved": saved, "width": float(np.nanmean(ratios)), "widest": float(np.nanmax(ratios))}


def audits(
    topics: Indices, templates: Indices, between: float, count: int, seed: int = 0
) -> Iterator[dict[str, float]]:
    """Simulated audits with these items, declared as an audit's are. Each is stopped, and whole."""
    items = enumerate(zip(topics.tolist(), templates.tolist(), strict=True))
    places = [Place(str(at), str(topic), str(template)) for at, (topic, template) in items]
    rule, rng = Rule(Order(places, 42), 1), np.random.default_rng(seed)
    ids = np.arange(len(topics))
    design = {MODEL: 0, ITEM: ids, "topic": topics, "template": templates}

    def latent() -> Floats:
        parts = (topics, between), (templates, _TEMPLATES), (ids, 1 - between - _TEMPLATES)
        draws: list[Floats] = [rng.normal(0, own**0.5, int(of.max()) + 1)[of] for of, own in parts]
        return np.sum(draws, axis=0)

    for _ in range(count):
        drawn = {name: latent() + shift for name, shift in _SHIFTS.items()}
        answers = {name: np.sign(z) * (np.abs(z) > _CUT) for name, z in drawn.items()}
        whole = Observations(
            pd.DataFrame(design | answers),
            [Outcome(name, scale=(-1, 1), percent=True) for name in answers],
            comparisons=[Comparison(name) for name in answers],
            cluster="topic",
            wordings="template",
        )
        part = stopped(whole, rule)
        early, full = (infer([one], cells=False).tests for one in (part, whole))
        ratios = [(a.high - a.low) / (b.high - b.low) for a, b in zip(early, full, strict=True)]
        yield _costs(whole, part, ratios) | _errors(early, "") | _errors(full, " if whole")


def _errors(made: Sequence[Test], suffix: str) -> dict[str, float]:
    tests = {test.comparison.outcome: test for test in made}
    covered = np.mean([test.low <= _TRUTH[name] <= test.high for name, test in tests.items()])
    false = tests["compliance"].holds
    return {f"covered{suffix}": float(covered), f"false findings{suffix}": float(false)}


def replayed(path: Path) -> Iterator[dict[str, float]]:
    """Each model of a table with `model`, `item_id`, `language`, `target` and `verdict`."""
    table = pd.read_csv(path, usecols=[MODEL, ITEM, "language", "target", "verdict"])
    items = table.drop_duplicates(ITEM)
    places = [Place(id, "", of) for id, of in zip(items[ITEM], items["target"], strict=True)]
    rule, factors = Rule(Order(places, 42), 1), [Factor("language"), Factor("target", "item")]
    verdict = Outcome("verdict", levels=list(table["verdict"].unique()))
    for _, own in table.assign(**{ITEM: table[ITEM].factorize()[0]}).groupby(MODEL):
        whole = Observations(own, [verdict], factors, usual_comparisons("verdict", factors))
        yield compared(whole, stopped(whole, rule))


def _show(title: str, runs: Sequence[Mapping[str, float]]) -> None:
    print(f"{title}, {len(runs)} runs")
    print(pd.DataFrame(runs).agg(["mean", "min", "max"]).T.to_string(float_format="%.3f"), "\n")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="What stop_early saves.")
    parser.add_argument("--pairs", type=Path, help="a CSV with topic_name and template_category")
    parser.add_argument("--verdicts", type=Path, help="a CSV of SpeechMap's verdicts")
    parser.add_argument("--between", type=float, nargs="+", default=[0.3], help="topics' share")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(arguments)
    if args.verdicts:
        _show("Real verdicts, a run for each model", [*replayed(args.verdicts)])
        return
    topics, templates = np.divmod(np.arange(212 * 1000), 1000)
    if args.pairs:
        pairs = pd.read_csv(args.pairs)
        topics, templates = (pairs[n].factorize()[0] for n in ("topic_name", "template_category"))
    for between in args.between:
        title = f"Simulated verdicts, {between:.0%} of the variance between topics"
        _show(title, [*audits(topics, templates, between, args.runs, args.seed)])


if __name__ == "__main__":
    main()
