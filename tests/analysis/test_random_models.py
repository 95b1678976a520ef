"""On random models, a reduced search gives the answers of the whole one, and each reduction does some work."""

import random
from collections import Counter
from dataclasses import replace

import pytest
from analysis.sameness import answers, assert_follows
from compiled.agreement import assert_agree
from compiled.random_models import StagedWriter, random_problem

from quiesce.checker.analysis.reduction import reduce
from quiesce.checker.explain.narrator import Narrator
from quiesce.checker.explore import reference
from quiesce.checker.explore.findings import Findings
from quiesce.checker.explore.space import Request
from quiesce.checker.explore.traits import observed
from quiesce.checker.problem import Budget

BUDGETS = (Budget(("x",), 2), Budget(("y",), 1), Budget(("x", "y"), 2))


def narration_for(model):
    """Wedges differ by an Item's hue alone."""
    functions = {goal.property: goal.function for goal in model.goals}

    class Words(Narrator):
        marks = {"hails": "mark"}
        traits = (functions["items"].__globals__["hue_of"],)

        def situation(self, property, entity):
            return str(vars(entity).get("hue"))

    return Words


def compare(seed, folder, both_engines):
    """What the reductions did, as words to count."""
    chance = random.Random(seed)
    problem = random_problem(chance, folder, StagedWriter, BUDGETS)
    narration, names = narration_for(problem.model), chance.sample(list(problem.model.properties), chance.randint(2, 4))
    request = Request(max_states=1000, marks=narration.marks)
    for boxes, items in ((2, 2), (1, 2), (1, 1)):
        problem = replace(problem, scope=replace(problem.scope, sizes={"Box": boxes, "Item": items}))
        if not (whole := Findings(reference.explore(problem, request), request)).space.stopped:
            break
    else:
        return
    read = observed(problem, narration, names)
    reduction = reduce(problem, names, read)
    assert_follows(problem, reduction, read)
    request = replace(request, reduction=reduction)
    spaces = assert_agree(problem, request, names) if both_engines else [reference.explore(problem, request)]
    expected, reached = answers(whole, narration, names), whole.scenarios.survey()
    for findings in (Findings(space, request) for space in spaces):
        assert answers(findings, narration, names) == expected
        assert findings.scenarios.survey() == reached
        for name in names:
            assert findings.failing(findings.sites(name), reached) == whole.failing(whole.sites(name), reached)
    for part in ("dropped", "resets", "ordered"):
        without = replace(request, reduction=replace(reduction, **{part: ()}))
        if getattr(reduction, part) and reference.explore(problem, without).states > spaces[0].states:
            yield part
            yield from {f"{part}, and a wedge" for name in names if whole.sites(name) and whole.sites(name)[0].goal}
    yield from set(expected[0].values())


def assert_all_fire(seeds, folder, compiled_every):
    done = Counter(word for seed in seeds for word in compare(seed, folder / str(seed), not seed % compiled_every))
    parts = [f"{part}{more}" for part in ("dropped", "resets", "ordered") for more in ("", ", and a wedge")]
    assert done.keys() >= {*parts, "holds", "violated", "vacuous"}, done


def test_random_models(tmp_path):
    assert_all_fire(range(16), tmp_path, 8)


@pytest.mark.slow
def test_many_random_models(tmp_path):
    assert_all_fire(range(100, 300), tmp_path, 4)
