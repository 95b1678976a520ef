"""Holds a reduced search against the whole one."""

from quiesce.checker.explain.formatting import Formatter
from quiesce.checker.explore.failures import distinct, scenario_of, smallest_scenarios
from quiesce.checker.explore.moves import Moves
from quiesce.checker.explore.replay import confirm
from quiesce.checker.stepper import Stepper


def assert_follows(problem, reduction, observed):
    """Every real state and the reset state that stands for it offer the same steps, and show the same values."""
    loops = any(map(problem.model.is_liveness, reduction.properties))
    stepper = Stepper(problem, emissions=loops)
    shown = [stepper.function((), expression) for expression in observed]
    pairs = [(problem.layout.initial, problem.layout.initial)]
    seen = set(pairs)
    for real, reset in pairs:
        assert [show(real) for show in shown] == [show(reset) for show in shown]
        for move, twin in zip(stepper.successors(real), stepper.successors(reset), strict=True):
            twin = reduction.applied(twin)
            assert reduction.applied(move)._replace(target=twin.target) == twin
            assert (move.target is None) == (twin.target is None)
            if move.target is not None and (move.target, twin.target) not in seen:
                seen.add((move.target, twin.target))
                pairs.append((move.target, twin.target))


def answers(findings, narration, names):
    """All that a search says. A counterexample in each smallest scenario is replayed on the plain functions."""
    formatter, moves = Formatter(findings.problem, narration), Moves(findings.problem, narration.marks)
    failures = [failure for name in names for failure in distinct(findings, formatter, name)]
    causes = {}
    for failure, smallest in zip(failures, smallest_scenarios(findings, failures), strict=True):
        causes.setdefault(failure.cause, set()).update(smallest)
        confirm(moves, failure.example)
        for scenario in smallest[1:3]:
            example = findings.counterexample_in(failure.sites, scenario)
            assert confirm(moves, example) and scenario_of(findings, example) == scenario
    verdicts = {name: findings.verdict(name) for name in names}
    return verdicts, causes, findings.shortfall, findings.space.taken
