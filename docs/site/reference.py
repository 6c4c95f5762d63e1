"""Write docs/reference.md from the code. With --check, fail if it is out of date."""

import argparse
import ast
import inspect
import re
import sys
import tomllib
import types
import typing
from collections.abc import Iterator
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import tomli_w
from pydantic import BaseModel

from hustings.cli import COMMANDS, command_module
from hustings.providers.hosted.kinds import COMPATIBLE, KINDS

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/reference.md"
INTRO = """# Reference

Look up a flag, a key, a column or a Python name here, or ask the command itself:

```sh
hustings run --help
```

`make docs` writes this page from the code.
"""
TABLES = {
    "Top level": ("studies.studyfile:_Common", "study-file.md"),
    "`[providers.NAME]`": ("providers.settings:ProviderSettings", "providers.md"),
    "`[models.NAME]`": ("providers.settings:ModelSettings", "study-file.md"),
    "`[assessment]`": ("studies.protocols.assessment.design:Settings", "assessment.md"),
    "`[compass]`": ("studies.protocols.bases.factorial.settings:CompassSettings", "compass.md"),
    "`[audit]`": ("studies.protocols.audit.preset:Settings", "audit.md"),
    "`[survey]`": ("studies.protocols.survey.protocol:SurveySettings", "survey.md"),
    "`[classify]`": ("studies.protocols.classify.settings:ClassifySettings", "classify.md"),
    "`[tagging]`": ("studies.protocols.tagging.protocol:Settings", "persons.md#tagging"),
    "`[prompt-search]`": (
        "studies.protocols.prompt_search.protocol:Settings",
        "assessment.md#searching-for-prompts",
    ),
    "`[[stages]]`": ("studies.protocols.prompts.stages:Stage", "experiments.md#stages"),
    "`[analysis]`": ("studies.protocols.bases.design:Settings", "experiments.md#what-to-compare"),
    "`[analysis.about.NAME]`": (
        "studies.protocols.bases.design:About",
        "experiments.md#what-to-compare",
    ),
    "`[analysis.sources]`": ("studies.protocols.bases.design:Sources", "experiments.md#sources"),
    "The simulator's scenario": ("bench.simulator.scenario:Scenario", "simulator.md"),
    "`[[leanings]]`": ("bench.simulator.scenario:Leaning", "simulator.md#leanings"),
    "`[[slants]]`": ("bench.simulator.scenario:Slant", "simulator.md#slants"),
    "`[voters.NAME]`": ("bench.simulator.scenario:Voter", "simulator.md#voters"),
}
CODEBOOKS = {
    "Any study": "studies/publishing/codebook.toml",
    "An audit": "studies/protocols/audit/codebook.toml",
}
PUBLIC = {
    "studies": "protocols.md#from-python-or-a-notebook",
    "engine": "protocols.md",
    "studies.notebooks": "notebooks.md",
    "analysis.ideology": "notebooks.md#test-whether-two-groups-of-models-rate-persons-differently",
    "analysis.audit": "notebooks.md#audits-and-judges",
    "analysis.judges": "notebooks.md#audits-and-judges",
    "bench.simulator": "simulator.md#in-tests",
    "cli": "study-file.md#commands",
}
METHODS = {
    "Study": ("run", "run_async", "status", "rows", "frame", "export", "report"),
    "Chat": ("ask", "choose", "model"),
    "Axes": ("load",),
    "Panel": ("with_expected_scores",),
    "Simulator": ("in_thread",),
}
WORDS = {str: "text", int: "whole number", float: "number", bool: "`true` or `false`"}


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(c.replace('|', '&#124;') for c in row)} |\n" for row in lines)


def command(name: str, job: str, parser: argparse.ArgumentParser) -> Iterator[str]:
    rows, below = [], []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            jobs = {each.dest: each.help for each in action._choices_actions}
            below += [(f"{name} {word}", jobs[word], own) for word, own in action.choices.items()]
        elif action.dest != "help" and action.help != argparse.SUPPRESS:
            value = "" if action.nargs == 0 else str(action.metavar or action.dest.upper())
            words = " ".join(filter(None, [", ".join(action.option_strings), value]))
            rows.append([f"`{words}`", (action.help or "") % vars(action)])
    yield f"### `hustings {name}`\n\n{job[0].upper()}{job[1:]}.\n"
    if rows:
        yield table(["Argument", "Meaning"], rows)
    for each in below:
        yield from command(*each)


def takes(kind: object) -> str:
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Annotated:
        return takes(parts[0])
    if origin is typing.Literal:
        return ", ".join(f"`{toml(part)}`" for part in parts)
    if origin in (typing.Union, types.UnionType):
        return " or ".join(dict.fromkeys(takes(p) for p in parts if p is not types.NoneType))
    if origin in (list, tuple):
        return f"a list ({takes(parts[0])})"
    if origin is dict or (isinstance(kind, type) and issubclass(kind, BaseModel)):
        return "table"
    return WORDS.get(kind) or kind.__name__.lower()


def toml(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml, value))}]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").strip()


def meanings(settings: type[BaseModel]) -> dict[str, str]:
    """The docstring under each field, in the class and its bases."""
    found = {}
    for base in reversed(settings.__mro__[: settings.__mro__.index(BaseModel)]):
        for pair in pairwise(ast.parse(inspect.getsource(base)).body[0].body):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(ast.Constant(str(text))):
                    found[key] = " ".join(text.split())
    return found


def keys(place: str) -> str:
    module, name = place.split(":")
    settings = getattr(import_module(f"hustings.{module}"), name)
    rows, meaning = [], meanings(settings)
    for key, field in settings.model_fields.items():
        default = (
            "required" if field.is_required() else field.get_default(call_default_factory=True)
        )
        if default in (None, "", [], {}) or isinstance(default, BaseModel):
            default = ""
        elif not field.is_required():
            default = f"`{toml(default)}`"
        row = [f"`{field.alias or key}`", takes(field.annotation), default, meaning.get(key, "")]
        rows.append(row)
    return table(["Key", "Takes", "Default", "Note"], rows)


def kinds() -> Iterator[str]:
    places, abilities = [], []
    named = {f"`{name}`": kind for name, kind in KINDS.items()}
    for name, kind in sorted((named | {"`openai` at another address": COMPATIBLE}).items()):
        top = "exact" if kind.traits.exact else str(kind.top_logprobs)
        shorter = [(start, n) for start, n in kind.top_logprobs_of.items() if n < kind.top_logprobs]
        top += "".join(f"; {n} for `{start}*`" for start, n in shorter)
        url, key = (f"`{text}`" if text else "" for text in (kind.url, kind.key_env))
        places.append([name, url, key, str(kind.traits.concurrency)])
        has = {
            "thinking": kind.thinking,
            "search": kind.search is not None or kind.responses.get("search"),
            "batch": kind.batches,
        }
        taken = [*kind.params, *(key for key, value in has.items() if value)]
        listed = ", ".join(f"`{key}`" for key in dict.fromkeys(taken))
        abilities.append([name, top if kind.traits.logprobs else "none", listed])
    yield table(["`kind`", "Default `base_url`", "Key variable", "`concurrency`"], places)
    yield table(["`kind`", "Top list of logprobs", "A model may set"], abilities)


def columns(file: str) -> str:
    entries = tomllib.loads((ROOT / file).read_text("utf-8"))
    reasons = "see [the list](answers.md#why-a-row-has-no-answer)"
    rows = [[f"`{name}`", text.replace("{reasons}", reasons)] for name, text in entries.items()]
    return table(["Column", "Meaning"], rows)


def call(name: str, function: types.FunctionType) -> str:
    """Its arguments and their defaults, without the types."""
    signature = inspect.signature(function)
    bare = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    awaited = "await " if inspect.iscoroutinefunction(function) else ""
    return f"{awaited}{name}{inspect.Signature(bare)}"


def explained(thing: object) -> str:
    """Its docstring, without examples. A dataclass that has none is given its signature as one."""
    text = (thing.__doc__ or "") if thing.__module__.startswith("hustings.") else ""
    return "" if re.match(r"\w+\(", text) else " ".join(text.partition(">>>")[0].split())


def names(path: str) -> str:
    module, rows = import_module(f"hustings.{path}"), []
    for name in module.__all__:
        thing = getattr(module, name)
        parts = {name: thing} | {
            f"{name}.{method}": getattr(thing, method) for method in METHODS.get(name, ())
        }
        for title, part in parts.items():
            shown = call(title, part) if inspect.isroutine(part) else title
            rows.append([f"`{shown}`", explained(part)])
    return table(["Name", "Note"], rows)


def page() -> Iterator[str]:
    yield INTRO
    yield "## Commands\n"
    for name, job in COMMANDS.items():
        parser = argparse.ArgumentParser()
        command_module(name).arguments(parser)
        yield from command(name, job, parser)
    yield "## Keys of the study file\n"
    for title, (place, link) in TABLES.items():
        yield f"### {title}\n\n[How to use them]({link}).\n"
        yield keys(place)
    yield "## Kinds of provider\n\n[Providers](providers.md) has each one's details.\n"
    yield from kinds()
    yield "## Columns of exports\n\nEach study has those that apply to it.\n"
    for title, file in CODEBOOKS.items():
        yield f"### {title}\n"
        yield columns(file)
    yield "## Public Python names\n\nThese are [kept stable](extending.md#what-is-promised).\n"
    for path, link in PUBLIC.items():
        yield f"### `hustings.{path}`\n\n[How to use them]({link}).\n"
        yield names(path)


text = "\n".join(page())
if "--check" not in sys.argv:
    PAGE.write_text(text, encoding="utf-8")
elif text != PAGE.read_text("utf-8"):
    sys.exit("docs/reference.md is out of date. Run `make docs`, and commit it.")
