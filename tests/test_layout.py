"""Which folder may import which, and which names are public."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "providers": set(),
    "store": set(),
    "analysis": set(),
    "engine": {"providers", "store"},
    "studies": {"engine", "providers", "store", "analysis"},
    "bench": {"engine", "providers", "store", "analysis", "studies"},
    "cli": {"engine", "providers", "store", "analysis", "studies", "bench"},
}
LEVELS = [
    {"errors", "printable", "spool"},
    {"files"},
    {"prompting", "persons"},
    {"studyfile"},
    {"provenance"},
    {"imports"},
    {"results", "converters"},
    {"export", "labelling", "stopping"},
    {"protocol"},
    {"protocols"},
    {"running", "notebooks"},
    {"reporting"},
    {"study", "plan"},
    {"publishing"},
]
"""The parts of studies/. Each imports only those before it."""
PUBLIC = {
    "engine",
    "studies",
    "studies.notebooks",
    "cli",
    "analysis.audit",
    "analysis.ideology",
    "analysis.judges",
    "bench.simulator",
}


def imports(file):
    """The absolute names of all that a file imports."""
    package = ["hustings", *file.relative_to(ROOT).parts[:-1]]
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            module = node.module.split(".") if node.module else []
            yield from ([*base, *module, alias.name] for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_folder_imports_only_those_below_it(folder):
    names = [name for file in (ROOT / folder).rglob("*.py") for name in imports(file)]
    assert {name[1] for name in names if name[0] == "hustings"} <= MAY_IMPORT[folder] | {folder}
    if folder == "analysis":
        assert not {name[0] for name in names} & {"aiohttp", "sqlite3", "aiosqlite", "socket"}


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_no_other_module_has_public_names(folder):
    for file in (ROOT / folder).rglob("*.py"):
        if re.search(r"^__all__\b.*= \[(?!\])", file.read_text("utf-8"), re.MULTILINE):
            module = ".".join(file.relative_to(ROOT).with_suffix("").parts)
            assert module.removesuffix(".__init__") in PUBLIC


def module_graph():
    """For each module, the modules that it names anywhere, under `TYPE_CHECKING` too."""
    files = {
        ("hustings", *file.relative_to(ROOT).with_suffix("").parts): file
        for folder in MAY_IMPORT
        for file in (ROOT / folder).rglob("*.py")
    }
    modules = {name[:-1] if name[-1] == "__init__" else name: file for name, file in files.items()}

    def holder(name):
        return name if name in modules or not name else holder(name[:-1])

    return {
        ".".join(module): {".".join(holder(tuple(name))) for name in imports(file)} - {""}
        for module, file in modules.items()
    }


def test_no_imports_run_in_a_circle():
    TopologicalSorter(module_graph()).prepare()


def test_no_import_in_studies_runs_back_up():
    level = {part: at for at, parts in enumerate(LEVELS) for part in parts}
    for module, imported in module_graph().items():
        if module.startswith("hustings.studies."):
            own = module.split(".")[2]
            others = {n.split(".")[2] for n in imported if n.startswith("hustings.studies.")}
            assert not [part for part in others - {own} if level[part] >= level[own]], module


def test_a_protocol_imports_no_other_and_draws_no_figure():
    for module, imported in module_graph().items():
        if module.startswith("hustings.studies.prompting"):
            assert not [name for name in imported if ".protocols" in name], module
        elif module.startswith("hustings.studies.protocols.") and "catalogue" not in module:
            others = {name.split(".")[3] for name in imported if ".protocols." in name}
            assert others <= {module.split(".")[3], "bases"}, module
    drawing = [name[0] for file in (ROOT / "studies").rglob("*.py") for name in imports(file)]
    assert "matplotlib" not in drawing
