"""Imports run one way, no string names a step, and the wheel's list of packages is whole."""

import ast
import tomllib

import pytest
from support import ROOT

from quiesce.checker.catalog import SHIPPED, Catalog

MAY_IMPORT = {
    "traces": ("quiesce.traces",),
    "checker": ("quiesce.checker", "quiesce.traces.events"),
    "model": ("quiesce.checker.language", "quiesce.traces.events"),
    "reports": ("quiesce.reports", "quiesce.checker.results"),
    "checker/results": ("quiesce.checker.results",),
    "api": ("quiesce.api", "quiesce.checker", "quiesce.traces"),
    "cli": ("quiesce.cli", "quiesce.api", "quiesce.reports", "quiesce.checker.errors", "quiesce.checker.results"),
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_run_one_way(folder):
    paths = (path for path in (ROOT / folder).rglob("*.py") if "starter" not in path.parts)
    ours = [(path, name) for path in paths for name in imports(path) if name.startswith("quiesce")]
    assert ours
    assert [(path.name, name) for path, name in ours if not name.startswith(MAY_IMPORT[folder])] == []


def parsed(*folders):
    paths = (path for folder in folders for path in (ROOT / folder).rglob("*.py"))
    return {path.relative_to(ROOT).as_posix(): ast.parse(path.read_text(encoding="utf-8")) for path in paths}


def test_the_protocol_imports_neither_its_bounds_nor_what_describes_it():
    describing = ("bounds", "driver", "explain", "fake", "logs", "proofs")
    steps = {
        file: tree
        for file, tree in parsed("model").items()
        if not file.startswith(("model/protocol.py", *(f"model/{part}" for part in describing)))
    }
    assert len(steps) > 30
    for file, tree in steps.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                reached = {*(node.module or "").split("."), *(alias.name for alias in node.names)}
                assert not (node.level and reached & {*describing}), file
                assert not (node.module or "").startswith(("quiesce.checker.language.", "quiesce.traces")), file


def test_no_string_names_a_step():
    steps = {step.name for step in Catalog(SHIPPED).model.steps}
    trees = parsed("model", "checker", "api", "reports", "cli")
    texts = (
        (file, node.value) for file, tree in trees.items() for node in ast.walk(tree) if isinstance(node, ast.Constant)
    )
    assert [(file, text) for file, text in texts if text in steps] == []


def test_every_package_is_listed():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join([name, *path.parent.relative_to(ROOT / folder).parts])
        for name, folder in settings["package-dir"].items()
        for path in (ROOT / folder).rglob("*.py")
    }
    assert found == set(settings["packages"])
