"""`hustings fetch`: download the weights of a study's own models, for nodes with no network."""

import argparse
from pathlib import Path

from ..providers import SetupError, hub
from ..providers.hosted.checks import kind_name
from ..studies.printable import plain
from ..studies.running.connections import environment
from ..studies.studyfile import StudyFile
from .terminal import err, out


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", type=Path, metavar="STUDY", help="the study file")


def execute(args: argparse.Namespace) -> int:
    study = StudyFile(args.study)
    env, code = environment(study), 0
    own = {
        name: (model, provider)
        for name, model in study.models.items()
        if kind_name(provider := study.providers[model.provider]) in ("vllm", "local")
        if not provider.base_url
    }
    if not own:
        out.print("Nothing to fetch: hustings loads none of this study's models itself.")
    for name, (model, provider) in own.items():
        try:
            place = hub.fetch(model, study.path.parent, env | provider.env)
        except SetupError as error:
            err.print(plain(f"{name}: {error}"), style="red", soft_wrap=True)
            code = 3
        else:
            out.print(plain(f"{name}: {place}"), soft_wrap=True)
    return code
