"""`quiesce export`, as a user runs it."""

import json
import shutil

import networkx as nx
import pytest
import z3
from compiled import spin
from support import ROOT, quiesce

TOY = ("--model", ROOT / "tests" / "toy")


def test_promela_follows_the_options(tmp_path):
    options = ("--set", "checks_holder=false", "--fault", "crash", "--property", "one-writer", *TOY)
    assert quiesce("export", "promela", "plain", *options, "-o", tmp_path / "model.pml").returncode == 0
    checked = json.loads(quiesce("check", "plain", *options, "--no-reduce", "--no-symmetry", "--json").stdout)
    assert spin.run_file(tmp_path) == (checked["states"], {"one-writer"}, False)


@pytest.mark.slow
def test_graphml_is_the_whole_graph_or_the_part_around_a_counterexample(tmp_path):
    assert quiesce("export", "graphml", *TOY, "-o", tmp_path / "whole.graphml").returncode == 0
    assert quiesce("export", "graphml", *TOY, "--property", "served", "-o", tmp_path / "part.graphml").returncode == 0
    whole, part = (nx.read_graphml(tmp_path / f"{name}.graphml") for name in ("whole", "part"))
    checked = json.loads(quiesce("check", *TOY, "--json").stdout)
    assert (len(whole), whole.number_of_edges()) == (checked["states"], checked["transitions"])
    assert 0 < sum(told for _, told in part.nodes(data="told")) < len(part) < len(whole)


def test_smtlib_obligations_have_no_model(tmp_path):
    assert quiesce("export", "smtlib", *TOY, "--property", "one-writer", "-o", tmp_path).returncode == 0
    files = list(tmp_path.rglob("*.smt2"))
    assert files
    for file in files:
        solver = z3.Solver()
        solver.from_file(str(file))
        assert solver.check() == z3.unsat


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("graphml", "--property", "exclusive"), "its verdict is holds"),
        (("graphml", "--property", "exclusive", "--property", "served"), "one --property"),
        (("promela", "--property", "servd"), "did you mean served"),
        (("smtlib", "--fault", "crash"), "--fault does not apply"),
    ],
)
def test_refusals_write_nothing(tmp_path, arguments, message):
    done = quiesce("export", *arguments, *TOY, "-o", tmp_path / "out")
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert message in done.stderr


def test_an_input_is_never_overwritten(tmp_path):
    contract = shutil.copy(ROOT / "tests" / "toy" / "contracts" / "reaping.toml", tmp_path / "mine.toml")
    before = contract.read_bytes()
    assert quiesce("export", "promela", contract, *TOY, "-o", contract).returncode == 2
    assert contract.read_bytes() == before
