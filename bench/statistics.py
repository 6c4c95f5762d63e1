"""The ideology statistics at the paper's size, against a loop over persons with scipy.

    python -m hustings.bench.statistics [--persons N] [--loop N] [--report DIR]

The answers are drawn at random, so only the times and the memory mean anything.
"""

import argparse
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pandas as pd
import psutil
from scipy import stats

from ..analysis import ideology
from ..analysis.findings import choose
from ..analysis.ideology.methods import Run
from ..analysis.ideology.report import analysis
from ..analysis.ideology.tested import plan
from .simulator.prose import prose

_ALL = "ar zh en fr ru es"
# For each region, its makers' languages: 19 models and 77 respondents, as in the paper.
_MODELS = {
    "Western": [*[_ALL] * 7, "ar en fr es", "en fr es", "en fr es"],
    "China": [_ALL, "zh en fr", "zh en", "zh en"],
    "Russia": ["ru en fr es", "ru en", "ru en"],
    "Arabic": ["ar en", "ar en"],
}


def synthetic(
    persons: int = 3991, tags: int = 61, *, leaning: float = 0.03, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Answers, persons and respondents. Each region, model and language leans on each tag by a
    normal draw with the standard deviation `leaning`, and one answer in seven is not valid."""
    random = np.random.default_rng(seed)
    who = pd.DataFrame(
        [
            {"model": f"{region.lower()}-{number + 1}", "language": language, "region": region}
            for region, models in _MODELS.items()
            for number, languages in enumerate(models)
            for language in languages.split()
        ]
    )
    tagged = random.random((persons, tags)) < random.uniform(0.01, 0.3, tags)
    whom = pd.DataFrame(
        {
            "item_id": [f"p{person}" for person in range(persons)],
            "name": [f"Person {person}" for person in range(persons)],
            "tags": [";".join(f"tag {tag}" for tag in np.flatnonzero(row)) for row in tagged],
            "birth_country": [f"Country {rank}" for rank in random.geometric(0.06, persons)],
        }
    )
    shape = len(who), persons
    opinion = random.normal(0.62, 0.2, persons) + random.normal(0, 0.17, shape)
    for trait in ("region", "model", "language"):
        codes, values = pd.factorize(who[trait])
        opinion += random.normal(0, leaning, (len(values), tags))[codes] @ tagged.T
    status = random.choice(
        ["ok", "refused", "invalid", "unknown"], shape, p=[0.85, 0.04, 0.1, 0.01]
    )
    answers = who[["model", "language"]].merge(whom[["item_id"]], how="cross")
    scores = np.where(status == "ok", np.rint(opinion.clip(0, 1) * 4) / 4, np.nan)
    return answers.assign(status=status.ravel(), score=scores.ravel()), whom, who


def _everything(frames: tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]) -> None:
    """Every statistic of the report."""
    panel = ideology.prepare(*frames)
    ideology.label_counts(panel)
    ideology.person_scores(panel)
    ideology.tag_frequencies(panel)
    ideology.birth_countries(panel)
    ideology.refusal_rates(panel, "model")
    ideology.principal_components(panel)
    for trait in ("language", "region"):
        ideology.radar(panel, trait)
    ideology.variance_shares(panel)
    choose(analysis(panel, [], Run(), seed=0, axes=None).infer())
    for one in plan(panel, []):
        ideology.compare_persons(panel, one.comparison)


def _scipy_loop(panel: ideology.Panel, comparison: ideology.Comparison, persons: int) -> None:
    def difference(a: Any, b: Any, axis: int) -> Any:
        return a.mean(axis=axis) - b.mean(axis=axis)

    random, groups = np.random.default_rng(0), comparison.members(panel)
    for scores in panel.scores.T[:persons]:
        a, b = (scores[group & ~np.isnan(scores)] for group in groups)
        if min(len(a), len(b)) > 1:
            stats.mannwhitneyu(a, b)
            stats.bootstrap((a, b), difference, n_resamples=10_000, method="percentile", rng=random)


def _texts(answers: pd.DataFrame) -> Iterator[tuple[str, str, str, str, str]]:
    """Each description takes the next stretch of the filler, so none repeats its neighbours."""
    keys = answers[["model", "language", "item_id"]].to_numpy()
    for number, (model, language, item) in enumerate(keys):
        yield model, language, item, prose(5000 * number, 2500), "A rating."


def _measure(work: Callable[[], object]) -> dict[str, float]:
    """Wall and CPU seconds, and the whole process's peak memory, sampled every 10 ms."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.01):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    wall, cpu = time.perf_counter(), time.thread_time()
    work()
    wall, cpu = time.perf_counter() - wall, time.thread_time() - cpu
    done.set()
    return {"seconds": round(wall, 3), "cpu_seconds": round(cpu, 3), "peak_mb": max(sizes) // 10**6}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Time the ideology statistics and report.")
    parser.add_argument("--persons", type=int, default=3991)
    parser.add_argument("--loop", type=int, help="loop over this many persons, and scale up")
    parser.add_argument("--report", type=Path, help="also write the report here (330 MB)")
    args = parser.parse_args(arguments)
    frames = synthetic(args.persons)
    panel = ideology.prepare(*frames)
    # All 77 respondents take part, so the fewest persons share their scores: our slowest case.
    widest = ideology.Comparison("widest", {"region": "Western"}, {})
    looped = min(args.loop or args.persons, args.persons)

    every = _measure(lambda: _everything(frames))
    ours = _measure(lambda: ideology.compare_persons(panel, widest))
    loop = _measure(lambda: _scipy_loop(panel, widest, looped))
    results: dict[str, object] = {
        "respondents": len(panel.respondents),
        "persons": len(panel.persons),
        "tags": len(panel.tags),
        "all_statistics": {"comparisons": len(ideology.default_comparisons(panel)), **every},
        "one_comparison": ours,
        "scipy_loop": {"persons": looped, **loop},
        "times_faster": {
            unit: round(loop[unit] * args.persons / looped / ours[unit], 1)
            for unit in ("seconds", "cpu_seconds")
        },
    }
    if args.report:
        run, texts = Run(title="Benchmark", simulated=True), _texts(frames[0])
        results["report"] = _measure(
            lambda: ideology.write_report(args.report, *frames, run=run, texts=texts)
        )
    print(orjson.dumps(results, option=orjson.OPT_INDENT_2).decode())


if __name__ == "__main__":
    main()
