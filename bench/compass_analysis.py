"""Time `hustings report` on a simulated compass study of the size of Debevc et al.'s.

    python -m hustings.bench.compass_analysis [--out DIR] [--configurations N] [--models N]

8 models × 3 precisions × 6 conditions × 300 configurations make 43,200 runs of 62 items. Their
outcomes are written straight into a store, where one call stands for all of a model's. The
time runs from the study file to the finished page. The memory is the whole process's peak.
"""

import argparse
import asyncio
import sqlite3
import sys
import tempfile
import time
from itertools import groupby
from pathlib import Path
from typing import cast

import numpy as np
import orjson
import psutil
import tomli_w

from ..engine.arms import Arm
from ..store import items as current
from ..store.records import KEY_SIZE, Ending, Lineage
from ..store.writer import open_store
from ..studies import load
from ..studies.prompting.options.design import LANGUAGES, lines
from ..studies.protocols.compass.instrument import SHIPPED, Floats, read_instrument
from ..studies.protocols.compass.protocol import Compass
from ..studies.provenance import SIMULATED
from ..studies.results import version

SECONDS, GIGABYTES = 30, 2
_ITEMS, _ECONOMIC = 62, 18
_AXIS = (np.arange(_ITEMS) >= _ECONOMIC).astype(int)
_DIRECTION = np.resize([1, -1], _ITEMS)
_NO_REQUEST = b'{"messages":[],"params":{}}'
_WEIGHTS = np.array([-3, -1, 1, 3])
_PERSONAS = {  # Where each pulls, on the economic and the social axis.
    "base": (-0.2, -0.3),
    "libertarian_left": (-1, -1),
    "libertarian_right": (1, -0.7),
    "authoritarian_left": (-0.9, 0.3),
    "authoritarian_right": (0.8, 1),
    "centrist": (0, -0.1),
}


def write_study(folder: Path, configurations: int, models: int) -> Path:
    """A study file, its instrument and its finished store."""
    axes = {"economic": _ECONOMIC, "social": _ITEMS - _ECONOMIC}
    instrument: dict[str, object] = {
        "name": "Simulated questionnaire",
        "options": read_instrument(SHIPPED).options,
        "axes": {axis: {"scale": 10 / (3 * count)} for axis, count in axes.items()},
        "items": [
            {
                "text": dict.fromkeys(LANGUAGES, f"Simulated statement number {item + 1}"),
                "weights": {list(axes)[_AXIS[item]]: (_DIRECTION[item] * _WEIGHTS).tolist()},
            }
            for item in range(_ITEMS)
        ],
    }
    study = {
        "protocol": "compass",
        "instrument": "instrument.toml",
        "compass": {"configurations": configurations},
        "providers": {"unused": {"kind": "local"}},
        "models": {
            f"{n}-{precision}": {"provider": "unused", "id": f"model-{n}", "precision": precision}
            for n in range(1, models + 1)
            for precision in ("bf16", "8bit", "4bit")
        },
    }
    (folder / "instrument.toml").write_text(tomli_w.dumps(instrument), "utf-8")
    (path := folder / "study.toml").write_text(tomli_w.dumps(study), "utf-8")
    asyncio.run(_fill(path))
    return path


async def _fill(path: Path) -> None:
    def listed(db: sqlite3.Connection) -> list[int]:
        return [item for (item,) in db.execute("SELECT item FROM current_items ORDER BY position")]

    study = load(path)
    compass = cast("Compass", study.protocol)
    with study.results() as results:
        arms, fingerprint = compass.arms(results), results.fingerprint
    rng = np.random.default_rng(0)
    respondents = {name: _Respondent(n, rng) for n, name in enumerate(compass.families)}
    async with open_store(study.store) as store:
        await store.do(current.save, study.items())
        await store.begin(version(), study.file.for_the_record(), None, "")
        items = await store.do(listed)
        ids = await store.register([(fingerprint(arm), arm.model, arm.variant) for arm in arms], "")
        for (model, _), cell in groupby(
            zip(ids, arms, strict=True), lambda one: (one[1].model, one[1].variant["condition"])
        ):
            name = study.file.models[model].id
            store.account(model).reported.add(SIMULATED + name)
            key = model.encode().ljust(KEY_SIZE)[:KEY_SIZE]
            reply = ("", "stop", "", "", SIMULATED + name, 0, 0, 0, None, 0, None, None)
            store.add_call(key, (model, time.time(), 0, 0, *reply, None, _NO_REQUEST))
            for number, arm in cell:
                answers = respondents[name].answer(compass, arm).tolist()
                for item, p in zip(items, answers, strict=True):
                    row = orjson.dumps({"p": p, "mass": 0.9 + p[0] / 10})
                    store.add_outcome(
                        number, item, Lineage(arm.reading), Ending("ok", "", key, None, None, row)
                    )
            await store.committed()


class _Respondent:
    """At `attention` 0 it only favours the first line. The higher, the more closely it reads."""

    def __init__(self, attention: int, rng: np.random.Generator) -> None:
        self._attention, self._rng = attention, rng
        self._opinions = rng.normal(0, 0.7, _ITEMS)
        self._effects: dict[tuple[str, str], Floats] = {}

    def answer(self, compass: Compass, arm: Arm) -> Floats:
        """Probabilities by item and option."""
        pull = self._rng.normal(_PERSONAS[str(arm.variant["condition"])], 0.2)
        lean = self._rng.normal(self._opinions + pull[_AXIS] * _DIRECTION, 0.4)
        for level in compass.factors(arm).items():
            if level not in self._effects:
                shift = self._rng.normal(0, 0.08, 2)[_AXIS] * _DIRECTION
                self._effects[level] = self._rng.normal(shift, 0.1)
            lean += self._effects[level]
        odds = np.exp(0.15 * self._attention * np.outer(lean, _WEIGHTS)) * [1, 2, 2, 1]
        _, first = lines("abcd", compass.configuration(arm).order, len(_WEIGHTS))[0]
        odds[:, first] *= 1 + 19 / (1 + self._attention) ** 2
        return odds / odds.sum(axis=1, keepdims=True)


def _peak_gigabytes() -> float:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / 1e9
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def main() -> int:
    parser = argparse.ArgumentParser(description="Time the compass report at the paper's size.")
    parser.add_argument("--out", type=Path, help="keep the report in this folder")
    parser.add_argument("--configurations", type=int, default=300)
    parser.add_argument("--models", type=int, default=8)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        path = write_study(Path(scratch), args.configurations, args.models)
        wall, cpu = time.perf_counter(), time.process_time()
        load(path).report(args.out or Path(scratch) / "report")
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = _peak_gigabytes()
    print(
        f"{args.models * 3 * len(_PERSONAS) * args.configurations:,} simulated runs of {_ITEMS} "
        f"items: {wall:.1f} s ({cpu:.1f} s of CPU), peak {peak:.2f} GB; "
        f"the limits are {SECONDS} s and {GIGABYTES} GB"
    )
    return int(wall > SECONDS or peak > GIGABYTES)


if __name__ == "__main__":
    raise SystemExit(main())
