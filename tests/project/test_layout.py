"""Imports run one way, and the wheel's list of packages is whole."""

import ast
import tomllib

import pytest
from support import ROOT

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


def test_every_package_is_listed():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join([name, *path.parent.relative_to(ROOT / folder).parts])
        for name, folder in settings["package-dir"].items()
        for path in (ROOT / folder).rglob("*.py")
    }
    assert found == set(settings["packages"])
