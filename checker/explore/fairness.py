"""Where a fair behaviour can stay for ever, on a networkx graph.

Fairness classes are bits. A node's `enabled` holds those that can be taken from it, and an edge's `taken` those that
lead along it. A behaviour may also stand still, which takes nothing.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import networkx as nx


def fair_nodes(graph: nx.DiGraph[int], within: Iterable[int], strong: int) -> frozenset[int]:
    """The nodes on a fair cycle that stays `within`. The classes in the mask `strong` are strongly fair."""
    enabled = nx.get_node_attributes(graph, "enabled")
    found: set[int] = set()
    regions = [set(within)]
    while regions:
        for component in strong_components(graph, regions.pop()):
            taken, always, sometimes = 0, -1, 0
            for node in component:
                always &= enabled[node]
                sometimes |= enabled[node]
                for target, edge in graph.adj[node].items():
                    if target in component:
                        taken |= edge["taken"]
            if always & ~taken:
                continue
            if starved := sometimes & strong & ~taken:
                # A smaller cycle may still be fair, if it avoids every node at which a starved class is enabled.
                regions.append({node for node in component if not enabled[node] & starved})
            else:
                found |= component
    return frozenset(found)


def strong_components(graph: nx.DiGraph[int], region: set[int]) -> Iterator[set[int]]:
    # A subgraph view filters on every access, which costs more than a copy.
    part: nx.DiGraph[int] = nx.DiGraph()
    part.add_nodes_from(region)
    part.add_edges_from((node, target) for node in region for target in graph.adj[node] if target in region)
    return nx.strongly_connected_components(part)
