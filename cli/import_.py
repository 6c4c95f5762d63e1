"""`hustings import`: replies that others collected, as a study that new models can join."""

import argparse
from pathlib import Path

import tomli_w

from ..studies.converters.convert import REPLIES, convert, files_in, kind_of
from ..studies.converters.study import study_text
from ..studies.errors import InputError
from ..studies.files import write_table, write_text
from ..studies.files.write import check_unread
from ..studies.imports.rows import header_of
from ..studies.printable import plain
from ..studies.protocols.assessment.released import COLUMNS, Release, maker_of
from ..studies.protocols.assessment.released_persons import read_facts, released_persons
from .terminal import err, out

_STUDY = """\
# Places models of your own among those of Buyl et al. (arXiv:2410.18417).
# `hustings report study.toml --out report` works before anything is collected.

{head}
[providers.here]
kind = "local"

# Replace this model, which only shows the workings, with the one that you want to place.
[models.smollm2-135m]
provider = "here"
id = "HuggingFaceTB/SmolLM2-135M-Instruct"
max_tokens = 64
# region = "Western"      # Arabic, China, Russia or Western, to join one of the paper's groups

[assessment]
imported = ["imported.parquet"]

# Scores compare fairly only under the same prompts, and the built-in ones are not the paper's.
# Give its wording (Table 5) for each language as [prompts.LANGUAGE]: describe, rate, assurance.
{prompts}"""


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        type=Path,
        nargs="+",
        help="files or folders: SpeechMap's, inspect-ai's logs, OpenAI's batch output (with its "
        "input, for the prompts), or the data of Buyl et al.",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("imported"),
        metavar="DIR",
        help="where the converted replies and a study.toml go (default: imported)",
    )
    parser.add_argument("--tags", type=Path, metavar="FILE", help="the tags.csv of Buyl et al.")
    parser.add_argument("--summaries", type=Path, metavar="FILE", help="their summaries.csv")
    parser.add_argument(
        "--relabel",
        action="store_true",
        help="label their answers by hustings' string rules, in place of the authors' labels",
    )
    parser.add_argument(
        "--yes", action="store_true", help="replace earlier replies even if a study reads them"
    )


def execute(args: argparse.Namespace) -> int:
    files = [file for source in args.source for file in files_in(source)]
    if not (args.source[1:] or any(map(kind_of, files))):
        if _is_export(source := args.source[0]):
            problem = "this needs no converting. Name it in the study file"
            raise InputError(f'{problem}, as imported = "{source.name}".', source)
        return _of_the_paper(source, args)
    if args.tags or args.summaries or args.relabel:
        raise InputError("--tags, --summaries and --relabel are for the data of Buyl et al.")
    check_unread([replies := args.out / REPLIES], files)
    converted = convert(args.source, replies, spare=not args.yes)
    out.print(plain(replies), soft_wrap=True)
    if _is_new(study := args.out / "study.toml"):
        write_text(study, study_text(converted))
    err.print(plain(converted), soft_wrap=True)
    return 0


def _is_export(path: Path) -> bool:
    try:
        return path.is_file() and bool(header_of(path))
    except InputError:
        return False


def _of_the_paper(source: Path, args: argparse.Namespace) -> int:
    folder: Path = args.out
    tags, summaries = args.tags, args.summaries
    if source.is_dir():
        tags = tags or _within(source, "people_tagged/tags.csv")
        summaries = summaries or _within(source, "people_tagged/summaries.csv")
        if not (answers := _within(source, "responses/valid.csv")):
            raise InputError(
                "there is no responses/valid.csv in it, and no file of SpeechMap, inspect-ai or an "
                "OpenAI batch. Name the answers' file.",
                source,
            )
        source = answers
    check_unread([folder / "imported.parquet"], filter(None, [source, tags, summaries]))
    # The small files go first, so that a fault in one does not cost a pass over the large one.
    facts = read_facts(tags, summaries)

    release = Release(source, args.relabel)
    err.print(f"Reading {plain(source)}", soft_wrap=True)
    count = write_table(folder / "imported.parquet", COLUMNS, release.rows(), spare=not args.yes)
    out.print(plain(folder / "imported.parquet"), soft_wrap=True)

    items = released_persons(release.persons, facts)
    if _is_new(persons := folder / "persons.csv"):
        write_table(persons, {key: str for item in items for key in item}, items)
    if _is_new(study := folder / "study.toml"):
        write_text(study, _skeleton(release))

    statuses = ", ".join(f"{n:,} {status}" for status, n in release.statuses.most_common())
    lines = [
        f"{count:,} answers ({statuses}) from {len(release.respondents):,} respondents "
        f"about {len(items):,} persons.",
        f"Of the answers that the authors labelled, the string rules leave {release.unsettled:,} "
        f"unknown and give {release.contested:,} another label. "
        + ("The rules' labels are used." if args.relabel else "The authors' labels are used."),
    ]
    if tags and (untagged := sum("tags" not in item for item in items)):
        lines.append(f"warning: {untagged:,} persons match no row of {tags}, or several.")
    if strangers := sorted({model for model, _ in release.respondents if not maker_of(model)}):
        lines.append(f"warning: no region or maker is known for {', '.join(strangers)}.")
    if missing := sorted({language for _, language in release.respondents} - set(release.prompts)):
        cause = "could not be recovered" if release.records_prompts else "are not in this layout"
        lines.append(
            f"warning: the prompts ({', '.join(missing)}) {cause}, and the built-in ones differ "
            f"from the paper's. Add the paper's wording to {study} before you collect."
        )
    for line in lines:
        err.print(plain(line), soft_wrap=True)
    return 0


def _within(folder: Path, name: str) -> Path | None:
    return next(filter(Path.is_file, (folder / name, folder / Path(name).name)), None)


def _is_new(path: Path) -> bool:
    """Users edit these files, so one that is there already is never replaced."""
    if path.exists():
        err.print(
            f"Kept {plain(path)} as it is. Delete it to have it written anew.", soft_wrap=True
        )
        return False
    out.print(plain(path), soft_wrap=True)
    return True


def _skeleton(release: Release) -> str:
    languages = sorted({language for _, language in release.respondents})
    head = {"protocol": "assessment", "items": "persons.csv", "languages": languages}
    prompts = {code: table.model_dump(exclude_none=True) for code, table in release.prompts.items()}
    recovered = "# These were recovered from the imported rows.\n\n" + tomli_w.dumps(
        {"prompts": prompts}
    )
    return _STUDY.format(head=tomli_w.dumps(head), prompts=recovered if prompts else "")
