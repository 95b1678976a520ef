"""Putting entities in order by steady facts hides no wedge, and invents none."""

import random
from collections import Counter
from dataclasses import replace

import pytest
from analysis.sameness import answers
from analysis.test_random_models import BUDGETS, narration_for
from compiled.random_models import StagedWriter, Writer, graph_problem, random_problem

from quiesce.checker import compiled
from quiesce.checker.analysis.reduction import reduce
from quiesce.checker.explore import reference
from quiesce.checker.explore.findings import Findings
from quiesce.checker.explore.replay import confirm
from quiesce.checker.explore.space import Request
from quiesce.checker.explore.traits import observed

GOALS = ["items", "boxes"]


def in_order(problem, request, names, read=()):
    """The findings, and whether the order merged any states that the other reductions leave apart."""
    request = replace(request, reduction=reduce(problem, names, read), symmetry=True)
    space = compiled.explore(problem, request)
    return Findings(space, request), space.states < reference.explore(problem, replace(request, symmetry=False)).states


def test_a_loop_keeps_its_names(tmp_path):
    # Each token must go round 1, 2, 1 ... and may never arrive. Sorted by position, they would swap names.
    problem = graph_problem([("WEAK", {0: 1, 1: 2, 2: 1}), ("NO", {2: 3})], 3, tmp_path, tokens=2)
    ordered, merged = in_order(problem, Request(), ["arrives"])
    assert merged and ordered.verdict("arrives") == "violated"
    assert {action.arguments for action in ordered.first("arrives").loop} == {(1,), (2,)}
    assert confirm(ordered.moves, ordered.first("arrives"))


def compare(seed, folder):
    problem = random_problem(random.Random(seed), folder, (Writer, StagedWriter)[seed % 2], BUDGETS)
    problem = replace(problem, scope=replace(problem.scope, sizes={"Box": 1 + seed // 2 % 2, "Item": 2}))
    narration = narration_for(problem.model)
    request = Request(max_states=3000, marks=narration.marks)
    if not (whole := Findings(reference.explore(problem, request), request)).space.stopped:
        ordered, merged = in_order(problem, request, GOALS, observed(problem, narration, GOALS))
        assert answers(ordered, narration, GOALS) == answers(whole, narration, GOALS)
        yield from {whole.verdict(name) for name in GOALS if merged}


@pytest.mark.parametrize("seeds", [range(8), pytest.param(range(100, 300), marks=pytest.mark.slow)])
def test_random_models(tmp_path, seeds):
    merged = Counter(verdict for seed in seeds for verdict in compare(seed, tmp_path / str(seed)))
    assert merged["holds"] and merged["violated"], merged
