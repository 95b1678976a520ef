"""On random models, no rank is derived for a goal that a search breaks, and most goals that hold get one."""

import random
from collections import Counter

import pytest
from compiled.random_models import StagedWriter, Writer, random_problem

from quiesce.checker.catalog import Catalog
from quiesce.checker.prove import ranking, showing
from quiesce.checker.prove.discovery import Stuck
from quiesce.checker.prove.task import Task


def outcomes(seed, folder):
    problem = random_problem(random.Random(seed), folder, (Writer, StagedWriter)[seed % 2])
    task = Task(Catalog.from_folder(folder), problem.contract, problem.scope, seconds=10)
    findings = task.examine(problem.scope, graph=True, max_states=3000)
    for name in () if findings.shortfall else ("items", "boxes"):
        try:
            ranking.discover(task, name)
            yield findings.verdict(name), "proved"
        except Stuck as stuck:
            assert stuck.failure is None or showing.show(stuck.failure).step
            yield findings.verdict(name), "stuck"


@pytest.mark.parametrize("seeds", [range(20), pytest.param(range(100, 250), marks=pytest.mark.slow)])
def test_a_derived_rank_agrees_with_the_search(tmp_path, seeds):
    seen = Counter(outcome for seed in seeds for outcome in outcomes(seed, tmp_path / str(seed)))
    assert seen["violated", "proved"] == 0
    assert seen["violated", "stuck"] and seen["holds", "proved"] > 3 * seen["holds", "stuck"], seen
