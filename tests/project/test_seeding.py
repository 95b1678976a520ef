"""Property-based tests draw the same examples in whatever order the tests run."""

import re
from importlib import import_module

from hypothesis import given, settings
from strategies import RANDOMS, text
from support import ROOT


def examples():
    drawn = []

    @settings(max_examples=200)
    @given(RANDOMS, text(4))
    def draw(random, word):
        drawn.append((random.random(), word))

    draw()
    return drawn


def test_importing_a_module_changes_no_example(tmp_path, monkeypatch):
    before = examples()
    (tmp_path / "literals.py").write_text(f"LITERALS = {[*range(300), *map(str, range(300))]}")
    monkeypatch.syspath_prepend(tmp_path)
    import_module("literals")
    assert examples() == before
    assert len(set(before)) > 100


def test_no_test_uses_a_strategy_that_draws_from_literals():
    unsteady = re.compile(r"\bst\.(randoms|text|binary|floats|integers\((?!\d, \d\d?\)))")
    sources = {path.name: path.read_text(encoding="utf-8") for path in ROOT.glob("tests/*/*.py")}
    assert [name for name, source in sources.items() if unsteady.search(source)] == []
