"""What a report draws: the states around a failure, and each field's state machine."""

from __future__ import annotations

from collections import defaultdict, deque
from itertools import pairwise
from typing import Literal

from quiesce.checker import ir
from quiesce.checker.explain.formatting import Formatter
from quiesce.checker.explain.narrator import Narrator
from quiesce.checker.explain.ordering import tidied
from quiesce.checker.explore.findings import Findings, pending
from quiesce.checker.explore.replay import Counterexample, replay
from quiesce.checker.explore.space import Action, N
from quiesce.checker.explore.traits import machine_fields
from quiesce.checker.problem import State, spell, values_of
from quiesce.checker.results.check import Machine, Move
from quiesce.checker.results.story import Graph, GraphEdge, GraphNode

NEARBY = 24
APPROACH = 3


def picture(findings: Findings[N], formatter: Formatter, example: Counterexample) -> Graph:
    """The last steps in, the loop, and what else could happen there, small enough to draw."""
    example = tidied(findings.moves, formatter.narration, example)
    played = replay(findings.problem, example.prefix + example.loop)
    first = max(len(example.prefix) - APPROACH, 0)
    told = [played[first].source, *(taken.target for taken in played[first:])]
    looping = set(told[len(example.prefix) - first :]) if example.goal else set()
    numbers = {state: number for number, state in enumerate(dict.fromkeys(told))}
    queue, edges = deque(numbers), dict[tuple[int, int], GraphEdge]()
    labels = {told[0]: "…" if first else "start"}
    while queue:
        state = queue.popleft()
        for move in findings.moves.leaving(state):
            if (target := move.target) is None or (target == state and (state, state) not in pairwise(told)):
                continue
            if target not in numbers and (len(numbers) >= NEARBY or state not in (looping or told[-2:-1])):
                continue
            if (pair := (numbers[state], numbers.setdefault(target, len(numbers)))) not in edges:
                beat = formatter.beat(*replay(findings.problem, [Action(*move[:2])], state))
                answers = [f"{arrow.route} {arrow.status or arrow.code}".strip() for arrow in beat.arrows]
                label = ", ".join(move.faults or answers[:1]) or beat.step.replace("_", " ")
                edges[pair] = GraphEdge(*pair, label, bool(move.faults), (state, target) in pairwise(told))
                labels.setdefault(target, ", ".join(f"{c.entity} {c.after}" for c in beat.changes[:1]))
    unmet = findings.moves.stepper.function((goal.variable,), pending(goal)) if (goal := example.goal) else None

    def role(state: State) -> Literal["path", "loop", "stuck", "good", "other"]:
        if state in told:
            return "loop" if state in looping else "path"
        return "other" if unmet is None else "stuck" if unmet(state, example.slot) else "good"

    nodes = tuple(GraphNode(number, labels.get(state, ""), role(state)) for state, number in numbers.items())
    return Graph(nodes, tuple(edges.values()))


def machines(findings: Findings[N], narration: type[Narrator]) -> tuple[Machine, ...]:
    model, found = findings.model, []
    for sort, field in machine_fields(model, narration):
        type_ = model.sorts[sort].fields[field].type
        assert isinstance(type_, ir.EnumType)
        names, steps = [str(spell(value)) for value in values_of(type_)], defaultdict(list)
        for before, after, step in sorted(findings.space.changes(sort, field), key=lambda c: (c[0] is not None, c)):
            steps["" if before is None else names[before], names[after]].append(model.steps[step].name)
        if any(before for before, _ in steps):
            values = tuple(name for name in names if any(name == after for _, after in steps))
            found.append(Machine(sort, field, values, tuple(Move(*pair, tuple(by)) for pair, by in steps.items())))
    return tuple(found)
