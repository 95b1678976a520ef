"""Takes a frontier through one stop: unlogged steps first, as few as the allowance covers, then the match."""

from collections import deque
from collections.abc import Iterator, Sequence

from quiesce.checker.conform.clues import Emitted, Holds, Kind, Settles, Taken
from quiesce.checker.conform.frontier import (
    FAULT,
    SPENT,
    Allowance,
    Config,
    Edge,
    Frontier,
    Frontiers,
    Held,
    Link,
    Names,
    Origin,
    cost_of,
    price_of,
)
from quiesce.checker.conform.machine import Machine, Move, is_reliable
from quiesce.checker.conform.script import Scripts, Stop
from quiesce.checker.conform.view import View, ref
from quiesce.checker.conform.ways import Way, bind, faulty_steps, named, ways_of


class OutOfBudget(Exception):
    pass


class Matcher:
    def __init__(self, machine: Machine) -> None:
        self.machine, self.frontiers, self.scripts = machine, Frontiers(), Scripts()
        self.budget = 0
        """How many more configurations may be visited."""
        self._ways: dict[Stop, dict[Kind, list[Way]]] = {}

    def start(self, contracts: int) -> Frontier:
        return self.frontiers.of([Held(Config(self.machine.initial, frozenset(), 0, 0), 0, contracts)])

    def advance(self, frontier: Frontier, stop: Stop, allowance: Allowance) -> Edge:
        if (edge := frontier.edges.get((stop, allowance))) is None:
            sweep = Sweep(self, stop, allowance)
            if isinstance(stop.due.clue, Settles):
                for held in frontier.held:
                    sweep.settle(held)
            else:
                sweep.run(frontier.held)
            edge = frontier.edges[stop, allowance] = sweep.edge(frontier)
        return edge

    def ways(self, stop: Stop) -> dict[Kind, list[Way]]:
        return self._ways.setdefault(stop, {})


class Sweep:
    """One search, cheapest first. A lazy one keeps to a single group between matches: the others' steps can wait."""

    def __init__(self, matcher: Matcher, stop: Stop, allowance: Allowance) -> None:
        self.matcher, self.machine, self.stop, self.limit = matcher, matcher.machine, stop, allowance.limit
        self.settling = isinstance(stop.due.clue, Settles)
        self.lazy = self.settling or (allowance.lazy and stop.lazy)
        self.ways = matcher.ways(stop)
        self.faulty_steps = faulty_steps(self.machine, stop)
        lanes, steps = (stop.due, *stop.others), self.machine.model.steps
        idle = self.machine.idle.items()
        self.idle_steps = tuple(n for n, shown in idle if any(lane.clue.concerns(steps[n], shown) for lane in lanes))
        self.withheld: set[str] = set()
        self.arrivals: list[tuple[Config, Origin]] = []
        self.visited: list[Held] = []
        self._affordable: dict[int, bool] = {}
        self._hasty: dict[Kind, bool] = {}
        # Of two equal lanes, the one that is due first is matched first.
        self.behind = {
            lane.bit: sum(other.bit for other in lanes[:at] if other[1:] == lane[1:]) for at, lane in enumerate(lanes)
        }

    def affordable(self, cost: int) -> bool:
        if (known := self._affordable.get(cost)) is None:
            price = price_of(cost)
            over = [name for name, have, most in zip(price._fields, price, self.limit, strict=True) if have > most]
            self.withheld.update(over)
            known = self._affordable[cost] = not over
        return known

    def run(self, seeds: Sequence[Held], *, first_only: bool = False) -> int:
        """Returns the contracts under which nothing arrived, if only the first arrival is wanted."""
        stop, due, machine = self.stop, self.stop.due, self.machine
        queues: dict[int, deque[tuple[Config, int, int, Link | Config]]] = {}
        wanted = 0
        for config, cost, contracts in seeds:
            if self.affordable(cost) or first_only:
                wanted |= contracts
                queues.setdefault(cost, deque()).append((config, 0, contracts, config))
                if stop.skip is not None and self.affordable(skipped := cost + cost_of(stop.skip)):
                    self.arrivals.append((config, Origin(skipped, contracts, config)))
        seen: dict[tuple[Config, int], int] = {}
        while queues and wanted:
            queue = queues[cost := min(queues)]
            while queue and wanted:
                config, group, contracts, trail = queue.pop() if first_only else queue.popleft()
                known = seen.get((config, group), 0)
                contracts &= wanted & ~known & ~(seen.get((config, 0), 0) if group else 0)
                if not contracts:
                    continue
                seen[config, group] = known | contracts
                if config.matched & due.bit:
                    self.arrivals.append((config, Origin(cost, contracts, trail)))
                    continue
                if stop.radius is not None and len(self.visited) >= stop.radius:
                    continue
                self.matcher.budget -= 1
                if self.matcher.budget < 0:
                    raise OutOfBudget
                self.visited.append(Held(config, cost, contracts))
                if stop.excused:
                    self.arrivals.append((config, Origin(cost, contracts, trail)))
                view = View(machine.lens, config.state, named(config.names) if self.settling else frozenset())
                if isinstance(due.clue, Holds) and self._sample(due.clue, config, view, Origin(cost, contracts, trail)):
                    if first_only:
                        wanted &= ~contracts
                        continue
                if stop.regime.frozen:
                    continue
                for move, way, after, joined in self._steps(config, view, group, cost, contracts):
                    link = Link(trail, config.state, move, way.lanes, way.assumed, way.cost)
                    entry = (after, joined, contracts & move.contracts, link)
                    (queues.setdefault(cost + way.cost, deque()) if way.cost else queue).append(entry)
            del queues[cost]
        return wanted

    def settle(self, held: Held) -> None:
        if left := self.run([held], first_only=True):
            self.arrivals.append((held.config, Origin(held.cost, left, held.config)))

    def _sample(self, clue: Holds, config: Config, view: View, origin: Origin) -> bool:
        bound = dict.fromkeys(bind(config.names, self.stop.due, cast) for cast in clue.casts(view))
        found = [names for names in bound if names is not None]
        origins = [origin]
        if found and self.stop.waited:
            origins, calm = [], origin.contracts
            for move in self.machine.moves(config.state):
                if calm & move.contracts and move.target != config.state and is_reliable(move.kind):
                    if not self.stop.regime.may_wait(move.kind):
                        if self.affordable(origin.cost + FAULT):
                            origins.append(Origin(origin.cost + FAULT, calm & move.contracts, origin.trail, move))
                        calm &= ~move.contracts
            origins += [origin._replace(contracts=calm)] if calm else []
        self.arrivals += [(config._replace(names=names), each) for names in found for each in origins]
        return bool(found)

    def _steps(
        self, config: Config, view: View, group: int, cost: int, contracts: int
    ) -> Iterator[tuple[Move, Way, Config, int]]:
        machine, (state, names, matched, broken) = self.machine, config
        groups: dict[tuple[str, int], int] = {}
        focus = ({group} if group else self._focus(config, view)) if self.lazy else None
        moves = machine.moves(state)
        hasty = next((m for m in moves if self._hastens(m.kind) and not contracts & ~m.contracts), None)
        if hasty:
            moves = [hasty]
        elif steps := self.faulty_steps[not self.settling and self.affordable(cost + FAULT)]:
            moves = moves + machine.faulty_moves(state, steps)
        if self.idle_steps:
            moves = moves + machine.idle_moves(state, self.idle_steps)
        for move in moves:
            if (ways := self.ways.get(move.kind)) is None:
                ways = self.ways[move.kind] = ways_of(self.stop, move.kind)
            if not ways or not move.contracts & contracts:
                continue
            own = machine.group(move, view, groups) if self.lazy and move is not hasty else 0
            if own and focus is not None and own not in focus:
                self.withheld.add("lazy")
                continue
            for way in ways:
                if way.lanes & matched or (not way.lanes and move.target == state):
                    continue
                if way.cost and (self.settling or not self.affordable(cost + way.cost)):
                    continue
                bound = self._match(way, move, config, view) if way.lanes else names
                breaks = broken | move.broken | machine.claims(move.target)[1]
                if bound is not None and not (self.settling and breaks != broken):
                    yield (
                        move,
                        way,
                        Config(move.target, bound, matched | way.lanes, breaks),
                        0 if way.lanes else group or own,
                    )

    def _hastens(self, kind: Kind) -> bool:
        if (known := self._hasty.get(kind)) is None:
            known = self._hasty[kind] = self.stop.regime.hastens(kind)
        return known

    def _focus(self, config: Config, view: View) -> set[int] | None:
        """The groups that the open observations are about, or None if one of them could be about any."""
        bound, focus = dict(config.names), set()
        for lane in (self.stop.due, *(() if self.settling else self.stop.others)):
            if not lane.bit & config.matched:
                groups = {self.machine.group_of(view, *bound[r]) for _, r in lane.registers if r in bound} - {0}
                if not groups:
                    return None
                focus |= groups
        return focus

    def _match(self, way: Way, move: Move, config: Config, before: View) -> Names | None:
        names: Names | None = config.names
        after = View(self.machine.lens, move.target)
        for lane, position in way.matches:
            if names is None or self.behind[lane.bit] & ~(config.matched | way.lanes):
                return None
            if isinstance(lane.clue, Emitted):
                names = bind(names, lane, lane.clue.cast(move.emissions[position], after))
            elif isinstance(lane.clue, Taken):
                names = bind(
                    names, lane, lane.clue.cast(self.machine.entities(move, after), move.emissions, before, after)
                )
        return names

    def edge(self, source: Frontier) -> Edge:
        origins: dict[Config, list[Origin]] = {}
        reached: dict[Config, int] = {}
        tidied: dict[Config, Config] = {}
        held: dict[tuple[Config, int], int] = {}
        for config, origin in sorted(self.arrivals, key=lambda arrival: arrival[1].cost):
            config = tidied.get(config) or tidied.setdefault(config, self._tidied(config))
            if fresh := origin.contracts & ~reached.get(config, 0):
                reached[config] = reached.get(config, 0) | fresh
                origins.setdefault(config, []).append(origin._replace(contracts=fresh))
                held[config, origin.cost] = held.get((config, origin.cost), 0) | fresh
        if "lazy" in self.withheld and not self.settling:
            self._drop_later(held)
        target = self.matcher.frontiers.of(Held(*key, contracts) for key, contracts in held.items() if contracts)
        withheld = frozenset() if self.settling else frozenset(self.withheld)
        return Edge(source, target, origins, withheld)

    def _drop_later(self, held: dict[tuple[Config, int], int]) -> None:
        """Drop what a silent step leads to from something that is kept, since that step can still be taken later."""
        passed = set()
        for key, contracts in list(held.items()):
            passed.add(key)
            config, cost = key
            for move in self.machine.moves(config.state):
                later = (config._replace(state=move.target), cost)
                if later in held and later not in passed and not move.broken:
                    if any(not way.lanes and not way.cost for way in self.ways.get(move.kind, ())):
                        held[later] &= ~(contracts & move.contracts)

    def _tidied(self, config: Config) -> Config:
        state, names, matched, broken = config
        forget, lens = self.stop.forget, self.machine.lens
        if forget or self.settling or self.limit.faults:
            names = frozenset(((r[0], SPENT) if r in forget else r, entity) for r, entity in names)
            if gone := set(map(ref, self.machine.policy.finished(View(lens, state, named(names))))):
                state, names = lens.without(state, gone), frozenset(pair for pair in names if pair[1] not in gone)
        return Config(state, names, matched & ~self.stop.due.bit, broken)
