"""Geometry for state graphs and state machines. Every box and label has a row of its own, so none overlap."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from quiesce.checker.results.check import Machine
from quiesce.checker.results.story import Graph, GraphEdge, GraphNode

LETTER = 7.3
"""The width of a letter in the drawings' monospaced type."""
BOX, ROW, TRACK = 24, 30, 10
ROLES = {"path": "", "loop": "", "stuck": "still stuck", "good": "✓ goal met", "other": ""}


@dataclass(frozen=True)
class Box:
    x: int
    y: int
    width: int
    text: str
    kind: str = ""


@dataclass(frozen=True)
class Wire:
    path: str
    kind: str = ""
    title: str = ""


@dataclass
class Drawing:
    boxes: list[Box] = field(default_factory=list)
    wires: list[Wire] = field(default_factory=list)
    labels: list[Box] = field(default_factory=list)
    margin: int = 0
    """Room on the right, for wires."""

    @property
    def width(self) -> int:
        return max((box.x + box.width for box in self.boxes + self.labels), default=0) + self.margin + 4

    @property
    def height(self) -> int:
        return max((box.y for box in self.boxes + self.labels), default=0) + BOX + 4


def graph(found: Graph) -> Drawing:
    """The story runs down the left, and returns along the margin. Each other step branches off to the right."""
    nodes = {node.id: node for node in found.nodes}
    spine = {node.id: at for at, node in enumerate(n for n in found.nodes if n.role in ("path", "loop"))}
    inner = [edge for edge in found.edges if edge.source in spine and edge.target in spine]
    jumps = [edge for edge in inner if spine[edge.target] != spine[edge.source] + 1]
    tracks = _tracks((spine[edge.source], spine[edge.target]) for edge in jumps)
    left = 14 + TRACK * max(tracks, default=0)
    drawing, y, tops, turns = Drawing(), 2, {}, {}
    for node in spine:
        tops[node] = y
        drawing.boxes.append(_state(nodes[node], left, y))
        y += ROW
        for edge in (edge for edge in found.edges if edge.source == node and edge.target not in spine):
            end = left + 62 + _width(edge.label)
            drawing.labels.append(Box(left + 54, y, _width(edge.label), edge.label, _kind(edge)))
            drawing.wires.append(Wire(f"M{left + 44} {tops[node] + BOX}V{y + 18}H{end}", _kind(edge)))
            drawing.boxes.append(_state(nodes[edge.target], end, y + 4))
            y += ROW + 2
        for edge in sorted((edge for edge in inner if edge.source == node), key=lambda edge: edge not in jumps):
            label = edge.label + f" (to state {edge.target})" * (edge in jumps)
            drawing.labels.append(Box(left + 34, y, _width(label), label, _kind(edge)))
            turns[edge] = y + 9
            y += ROW - 6
    for edge in inner:
        start, top = tops[edge.source] + BOX, tops[edge.target]
        if edge in jumps:
            x = left - 4 - TRACK * tracks[jumps.index(edge)]
            path = f"M{left + 12} {start}V{turns[edge]}H{x}V{top + BOX // 2}H{left}"
        else:
            path = f"M{left + 26} {start}V{top}"
        drawing.wires.append(Wire(path, _kind(edge), edge.label))
    return drawing


def machine(found: Machine) -> Drawing:
    """Values from the top down. Moves that skip ahead curve on the right, and moves back on the left."""
    places = {value: at for at, value in enumerate(found.values)}
    moves = [move for move in found.moves if move.before in places and move.after in places]
    spans = [places[move.after] - places[move.before] for move in moves]
    created = {move.after for move in found.moves if not move.before}
    width = max(_width(f"● {value}") for value in found.values) + 12
    left = 4 + _bulge(-min(spans, default=0))
    drawing = Drawing(margin=_bulge(max(spans, default=0)))
    for value, at in places.items():
        drawing.boxes.append(Box(left, 2 + at * 46, width, f"● {value}" if value in created else value))
    for move, span in zip(moves, spans, strict=True):
        start, end = drawing.boxes[places[move.before]].y, drawing.boxes[places[move.after]].y
        if span == 1:
            path = f"M{left + width // 2} {start + BOX}V{end}"
        else:
            x, reach = (left + width, _bulge(span)) if span > 0 else (left, -_bulge(-span))
            start, end = (start + 16, end + 8) if span > 0 else (start + 8, end + 16)
            path = f"M{x} {start}C{x + reach} {start} {x + reach} {end} {x} {end}"
        drawing.wires.append(Wire(path, "", f"{move.before} to {move.after}: {', '.join(move.steps)}"))
    return drawing


def _bulge(span: int) -> int:
    return 14 + 14 * max(span, 0)


def _tracks(spans: Iterable[tuple[int, int]]) -> list[int]:
    """For each span, a track from 1 up that no overlapping span has."""
    taken: list[tuple[int, int, int]] = []
    for low, high in map(sorted, spans):
        busy = {track for start, end, track in taken if start <= high and low <= end}
        taken.append((low, high, min(set(range(1, len(busy) + 2)) - busy)))
    return [track for _, _, track in taken]


def _state(node: GraphNode, x: int, y: int) -> Box:
    text = " · ".join(part for part in (f"state {node.id}", node.label, ROLES[node.role]) if part)
    return Box(x, y, _width(text) + 12, text, node.role)


def _kind(edge: GraphEdge) -> str:
    return " ".join(word for word, has in (("told", edge.told), ("fault", edge.fault)) if has)


def _width(text: str) -> int:
    return round(len(text) * LETTER) + 4
