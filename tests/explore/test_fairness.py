"""The search for fair cycles, against the definition."""

from itertools import chain, combinations

import networkx as nx
from explore.graphs import judge
from hypothesis import given, settings
from hypothesis import strategies as st

from quiesce.checker.explore.fairness import fair_nodes

NODES = st.integers(0, 4)
CLASSES = st.lists(
    st.tuples(st.sampled_from(["NO", "WEAK", "STRONG"]), st.sets(st.tuples(NODES, NODES), min_size=1, max_size=4)),
    min_size=1,
    max_size=4,
)


def by_definition(classes, within):
    """Try every set of nodes as the one that a behaviour visits for ever, by every edge inside it."""
    found = set()
    for nodes in chain.from_iterable(combinations(sorted(within), size) for size in range(1, 6)):
        inside = [{edge for edge in edges if set(edge) <= set(nodes)} for _, edges in classes]
        graph = nx.DiGraph(set().union(*inside))
        graph.add_nodes_from(nodes)
        owed = {"NO": lambda enabled: False, "WEAK": all, "STRONG": any}
        fair = all(
            taken or not owed[fairness]([any(a == node for a, _ in edges) for node in nodes])
            for (fairness, edges), taken in zip(classes, inside, strict=True)
        )
        if fair and nx.is_strongly_connected(graph):
            found.update(nodes)
    return found


@settings(max_examples=250)
@given(CLASSES, st.sets(NODES))
def test_fair_nodes_are_those_of_the_definition(classes, goal):
    graph, strong = nx.DiGraph(), 0
    graph.add_nodes_from(range(5), enabled=0)
    for position, (fairness, edges) in enumerate(classes):
        bit = 0 if fairness == "NO" else 1 << position
        strong |= bit if fairness == "STRONG" else 0
        for a, b in edges:
            graph.add_edge(a, b, taken=graph.get_edge_data(a, b, {"taken": 0})["taken"] | bit)
            graph.nodes[a]["enabled"] |= bit
    within = set(range(5)) - goal
    assert fair_nodes(graph, within, strong) == by_definition(classes, within)


@settings(max_examples=80)
@given(CLASSES, st.sets(NODES, max_size=3))
def test_a_whole_check_agrees_with_the_definition_and_its_loops_replay(classes, goal):
    graph = nx.DiGraph([edge for _, edges in classes for edge in edges])
    graph.add_node(0)
    reachable = {0, *nx.descendants(graph, 0)}
    found = judge({f"step{n}": (fair, sorted(edges)) for n, (fair, edges) in enumerate(classes)}, goal=sorted(goal))
    assert found["arrives"].verdict == ("violated" if by_definition(classes, reachable - goal) else "holds")
