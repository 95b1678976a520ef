"""Each guard, answer and write of the Broker's source is changed in turn. A mutant that differs must fail a fixture."""

import sys
from collections import Counter, deque

import pytest
from fake.source_mutants import broker_functions, changes, mutated

from quiesce.api.choosing import choose
from quiesce.api.fixtures import Fixtures, name_of
from quiesce.checker import folding
from quiesce.checker.errors import ModelError
from quiesce.checker.mutation.actions import moves_of
from quiesce.checker.mutation.machine import Machine
from quiesce.checker.mutation.walking import Graph

UNCHANGED = -256
"""No place of the machine's own mutants."""
ANY_COST, STARTS, PAIRS = 10**9, 5, 600
"""Several times what the fixtures were chosen with."""


class Judge:
    def __init__(self, contract):
        self.made = made = Fixtures(choose(None, contract, default_scopes=False))
        self.model, self.graph = made.problem.model, Graph(made.machine, made.graph.initial)
        self.bodies = self.folded(made.machine.moves)
        by_way = {}
        for kind in self.graph.kinds(ANY_COST):
            for edge in self.graph.leaving(kind.state).values():
                if len(found := by_way.setdefault((edge.move, edge.hits), [])) < STARTS:
                    found.append((kind, edge))
        self.starts = [start for found in by_way.values() for start in found]

    def folded(self, moves):
        fixed = folding.fixing(self.made.problem.settings)
        steps = {id(move.step): move.step for move in moves}
        bodies = {key: folding.substitute_block(step.body, fixed) for key, step in steps.items()}
        return [bodies[id(move.step)] for move in moves]

    def verdict(self):
        try:
            moves = moves_of(self.model, self.made.driver.actions)
        except ModelError:
            return "does not compile", None
        changed = {at for at, body in enumerate(self.folded(moves)) if body != self.bodies[at]}
        if not changed:
            return "the same code", None
        mutant = Machine(self.made.problem, moves, self.made.observed)
        if any(self.differs(mutant, path) for path in self.made.suite.paths):
            return "killed", None
        path = self.search(mutant, changed)
        return ("survives", name_of(self.made.steps(path))) if path else ("answers alike", None)

    def differs(self, mutant, path):
        other = self.graph.initial
        for _, edge in self.made.graph.walk(path):
            other, seen = mutant.mutated(other, edge.move, UNCHANGED)
            if seen != edge.result.seen:
                return True
        return False

    def search(self, mutant, changed):
        queue = deque((path, state, edge) for (_, path, state), edge in self.starts if edge.move in changed)
        seen = set()
        while queue:
            path, other, edge = queue.popleft()
            result, path = mutant.mutated(other, edge.move, UNCHANGED), (*path, edge.move)
            pair = edge.result.target, result.target
            if result.seen != edge.result.seen:
                if self.differs(mutant, path):
                    return path
            elif pair[0] != pair[1] and pair not in seen and len(seen) < PAIRS:
                seen.add(pair)
                queue += ((path, pair[1], later) for later in self.graph.leaving(pair[0]).values())
        return None


def verdicts(contract, wanted=lambda source: True):
    judge, found, survivors = Judge(contract), Counter(), []
    for source in filter(wanted, broker_functions(judge.model)):
        for old, new in changes(source):
            with mutated(judge.model, source, old, new) as text:
                verdict, sequence = judge.verdict()
            found[verdict] += 1
            survivors += [f"{text}, shown by {sequence}"] * bool(sequence)
    return found, survivors


@pytest.mark.slow
def test_every_mutant_that_answers_otherwise_fails_a_fixture():
    found, survivors = verdicts("landed")
    assert survivors == [] and found["killed"] > 700


@pytest.mark.slow
def test_so_does_every_mutant_of_what_november_adds():
    files = ("drain.py", "lease.py", "mount.py", "processes.py")
    found, survivors = verdicts("latest", lambda source: source.at(source.node).file.endswith(files))
    assert survivors == [] and found["killed"] > 100


if __name__ == "__main__":
    print(*verdicts(sys.argv[1]))
