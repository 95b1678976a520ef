"""Splits a run by Workspace. Nothing but a crash or a reboot reaches from one Workspace into another."""

from dataclasses import dataclass

from quiesce.traces.events import Mark, Sample

from .lines import Line

_Key = tuple[str, str]
_HOST_WIDE = ("crash", "restart", "reboot", "stop", "cut-stream")


@dataclass
class Share:
    name: str
    lines: list[Line]
    adrift: bool = False
    """Its Sessions work in some Workspace that the log does not say, perhaps beside others."""


def concerns_all(line: Line) -> bool:
    event = line.event
    if isinstance(event, Sample):
        gone = event.kind == "writer" and event.facts.get("alive") == "false"
        return gone or event.facts.get("earlierBoot") == "true"
    return isinstance(event, Mark) and event.kind in _HOST_WIDE


def split(lines: list[Line]) -> tuple[list[Share], list[Line]]:
    """The shares, and the lines that belong to none. A log that names at most one Workspace has one."""
    names = list(dict.fromkeys(line.ids["workspace"] for line in lines if "workspace" in line.ids))
    if len(names) <= 1:
        return [Share(names[0] if names else "the Workspace", lines)], []
    from networkx.utils import UnionFind  # It is slow to import, and most logs name one Workspace.

    tied: UnionFind[_Key] = UnionFind()
    # By root, the key that names a set. networkx's own choice of root changes from one process to the next.
    leaders: dict[_Key, _Key] = {}

    def leader(key: _Key) -> _Key:
        return leaders.get(tied[key], key)

    for keys in dict.fromkeys(tuple(line.ids.items()) for line in lines if line.ids):
        first, *others = sorted(map(leader, keys), key=lambda key: key[0] != "workspace")
        # Two Workspaces stay apart even if a line ties them: the id that they share is then a deviation or unused.
        tied.union(first, *(other for other in others if other[0] != "workspace"))
        leaders[tied[first]] = first

    shares = {("workspace", name): Share(name, []) for name in names}
    homes = [key and leader(key) for key in map(_home, lines)]
    for home in homes:
        if home and home not in shares:
            shares[home] = Share(f"the Workspace of {home[0]} {home[1]}", [], adrift=True)
    unplaced = []
    for line, home in zip(lines, homes, strict=True):
        if home:
            shares[home].lines.append(line)
        elif concerns_all(line):
            for share in shares.values():
                share.lines.append(line)
        else:
            unplaced.append(line)
    return list(shares.values()), unplaced


def _home(line: Line) -> _Key | None:
    return ("workspace", line.ids["workspace"]) if "workspace" in line.ids else next(iter(line.ids.items()), None)
