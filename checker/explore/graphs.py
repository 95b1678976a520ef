"""The state graph, or the part around a counterexample, as a networkx graph and as GraphML."""

from __future__ import annotations

from collections.abc import Iterable

import networkx as nx

from quiesce.checker.explain.narrator import Narrator
from quiesce.checker.explore.findings import Findings
from quiesce.checker.explore.replay import Counterexample, replay
from quiesce.checker.explore.space import N
from quiesce.checker.plain import World
from quiesce.checker.problem import Problem, State


def whole_graph(findings: Findings[N]) -> nx.MultiDiGraph[int]:
    """Every explored state. A node has each field of each entity, and an edge has its step, arguments and faults."""
    return _graph(findings, [findings.space.state(node) for node in range(findings.space.states)])


def graph_around(findings: Findings[N], example: Counterexample, radius: int = 1) -> nx.MultiDiGraph[int]:
    """A counterexample's states, which have `told` set, and those up to `radius` steps on from them."""
    problem = findings.problem
    told = dict.fromkeys([problem.layout.initial, *(m.target for m in replay(problem, example.prefix + example.loop))])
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
