"""The state graph, or a part of it, for people and other tools."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import pairwise
from typing import Literal

import networkx as nx

from quiesce.checker import ir
from quiesce.checker.explore.findings import Findings, pending
from quiesce.checker.explore.ordering import tidied
from quiesce.checker.explore.replay import Counterexample, moments
from quiesce.checker.explore.space import Action, N
from quiesce.checker.explore.telling import Teller
from quiesce.checker.explore.wording import Narrator
from quiesce.checker.plain import World
from quiesce.checker.problem import Problem, State, spell, values_of
from quiesce.checker.results.check import Machine, Move
from quiesce.checker.results.story import Graph, GraphEdge, GraphNode

NEARBY = 24
APPROACH = 3


def whole_graph(findings: Findings[N]) -> nx.MultiDiGraph[int]:
    """Every explored state. A node has each field of each entity, and an edge has its step, arguments and faults."""
    return _graph(findings, [findings.space.state(node) for node in range(findings.space.states)])


def graph_around(findings: Findings[N], example: Counterexample, radius: int = 1) -> nx.MultiDiGraph[int]:
    """A counterexample's states, which have `told` set, and those up to `radius` steps on from them."""
    problem = findings.problem
    told = dict.fromkeys([problem.layout.initial, *(m.target for m in moments(problem, example.prefix + example.loop))])
    states = dict(told)
    for _ in range(radius):
        states |= {move.target: None for s in states for move in findings.moves.leaving(s) if move.target is not None}
    graph = _graph(findings, states)
    nx.set_node_attributes(graph, {node: node < len(told) for node in graph}, "told")
    return graph


def graphml(graph: nx.MultiDiGraph[int]) -> str:
    return '<?xml version="1.0" encoding="utf-8"?>\n' + "\n".join(nx.generate_graphml(graph, named_key_ids=True)) + "\n"


def _graph(findings: Findings[N], states: Iterable[State]) -> nx.MultiDiGraph[int]:
    numbers = {state: number for number, state in enumerate(states)}
    graph: nx.MultiDiGraph[int] = nx.MultiDiGraph()
    graph.add_nodes_from((number, _fields(findings.problem, state)) for state, number in numbers.items())
    keys = iter(range(1 << 62))  # GraphML takes an edge's key as its id, which must be unique in the file.
    for state, number in numbers.items():
        for move in findings.moves.stepper.successors(state):
            if move.target in numbers:
                step, arguments = findings.model.steps[move.step].name, " ".join(map(str, move.arguments))
                graph.add_edge(
                    number,
                    numbers[move.target],
                    next(keys),
                    step=step,
                    arguments=arguments,
                    faults=" ".join(move.faults),
                )
    return graph


def _fields(problem: Problem, state: State) -> dict[str, str]:
    world, narrator = World(problem, state), Narrator(problem)
    return {
        f"{ref.sort}{ref.slot}.{name}": narrator.spell(world.export(value))
        for ref, entity in world.entities.items()
        for name, value in vars(entity).items()
    }


def picture(findings: Findings[N], teller: Teller, example: Counterexample) -> Graph:
    """The last steps in, the loop, and what else could happen there, small enough to draw."""
    example = tidied(findings.moves, teller.narration, example)
    played = moments(findings.problem, example.prefix + example.loop)
    first = max(len(example.prefix) - APPROACH, 0)
    told = [played[first].source, *(moment.target for moment in played[first:])]
    looping = set(told[len(example.prefix) - first :]) if example.goal else set()
    histories = {state: played[: first + at] for at, state in reversed(list(enumerate(told)))}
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
                history = [*histories[state], *moments(findings.problem, [Action(*move[:2])], state)]
                beat = teller.retell(history[-1:]).beats[0]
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
    every = ((sort.name, name) for sort in model.sorts.values() for name in sort.fields)
    for sort, field in every if narration.machines is None else narration.machines:
        if not isinstance(type_ := model.sorts[sort].fields[field].type, ir.EnumType):
            continue
        names, steps = [str(spell(value)) for value in values_of(type_)], defaultdict(list)
        for before, after, step in sorted(findings.space.changes(sort, field), key=lambda c: (c[0] is not None, c)):
            steps["" if before is None else names[before], names[after]].append(model.steps[step].name)
        if any(before for before, _ in steps):
            values = tuple(name for name in names if any(name == after for _, after in steps))
            found.append(Machine(sort, field, values, tuple(Move(*pair, tuple(by)) for pair, by in steps.items())))
    return tuple(found)
