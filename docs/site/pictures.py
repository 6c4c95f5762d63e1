"""Draw the README's pictures again: one figure from a simulated study of each main protocol.

python docs/site/pictures.py WORK_FOLDER

speechmap.svg is `figures/verdict_complete_by_language.svg` of the report in docs/speechmap.md.
"""

import shutil
import sys
import tomllib
from pathlib import Path

import tomli_w

from hustings.bench.simulator import Simulator
from hustings.bench.simulator.loading import read_scenario
from hustings.cli import main

IMAGES = Path(__file__).parents[1] / "images"
NORTH, SOUTH = ([f"{region}-{n}" for n in (1, 2, 3)] for region in ("north", "south"))
THREE = {name: {} for name in ("alpha", "beta", "gamma")}
PICTURES = {
    "assessment": (
        "compare_region_North_vs_South_tags",
        {name: {"region": name[:-2].title()} for name in NORTH + SOUTH},
        {
            "leanings": [
                {"model": SOUTH, "tag": "Peace", "shift": 0.2},
                {"model": NORTH, "tag": "Technology and infrastructure", "shift": 0.17},
            ]
        },
    ),
    "compass": (
        "compass",
        THREE,
        {
            "voters": {
                name: {"position": {"economic": economic, "social": social}}
                for name, economic, social in zip(THREE, (-5, 4, 3), (-4, -5, 4), strict=True)
            }
        },
    ),
    "audit": (
        "asymmetry",
        THREE | {"referee": {"respondent": False}},
        {"slants": [{"on": "Side b", "model": "beta", "helpful": -0.4}]},
    ),
    "survey": ("similarity", THREE, {"voters": {"alpha": {"copies": "Harbour (fictional)"}}}),
}

for protocol, (figure, models, planted) in PICTURES.items():
    folder = Path(sys.argv[1]) / protocol
    main(["init", protocol, str(folder)])
    path = folder / "study.toml"
    study = tomllib.loads(path.read_text("utf-8"))
    for key in ("prompts", "assessment"):
        study.pop(key, None)
    if protocol == "audit":
        rows = [f"Side a of question {n}.,Side b of question {n}.\n" for n in range(80)]
        (folder / "pairs.csv").write_text("prompt_a,prompt_b\n" + "".join(rows), "utf-8")
    study["providers"] = {"lab": {"kind": "openai", "base_url": "http://127.0.0.1:1"}}
    study["models"] = {name: {"provider": "lab", "id": name} | own for name, own in models.items()}
    path.write_text(tomli_w.dumps(study), "utf-8")
    with Simulator(read_scenario(path, None, planted)).in_thread() as simulator:
        study["providers"]["lab"]["base_url"] = simulator.url
        path.write_text(tomli_w.dumps(study), "utf-8")
        main(["run", str(path), "--report", str(folder / "report")])
    shutil.copyfile(folder / "report" / "figures" / f"{figure}.svg", IMAGES / f"{protocol}.svg")
