"""Takes a frontier through one position: unlogged steps first, as few as the allowance covers, then the match."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from quiesce.checker.conform.budget import Budget
from quiesce.checker.conform.frontier import (
    EXTRA,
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
from quiesce.checker.conform.matches import Match, bind, faulty_steps, matches_of, named
from quiesce.checker.conform.observations import Emitted, Holds, Kind, Observation, Settles, Taken
from quiesce.checker.conform.positions import Position, Positions
from quiesce.checker.conform.view import View, ref
from quiesce.checker.problem import State


class Matcher:
    def __init__(self, machine: Machine) -> None:
        self.machine, self.frontiers, self.positions = machine, Frontiers(), Positions()
        self.budget = Budget(0)
        """That of the run which is being checked."""
        self._matches: dict[Position, dict[Kind, list[Match]]] = {}
        self.refuted: dict[Observation, set[State]] = defaultdict(set)
        """For each sample, states in which it is false. Most are, and each Turn passes through them again."""

    def start(self, contracts: int) -> Frontier:
        return self.frontiers.of([Held(Config(self.machine.initial, frozenset(), 0, 0), 0, contracts)])

    def advance(self, frontier: Frontier, position: Position, allowance: Allowance) -> Edge:
        if (edge := frontier.edges.get((position, allowance))) is None:
            sweep = Sweep(self, position, allowance)
            if isinstance(position.due.observation, Settles):
                for held in frontier.held:
                    sweep.settle(held)
            else:
                sweep.run(frontier.held)
            edge = frontier.edges[position, allowance] = sweep.edge(frontier)
        return edge

    def matches(self, position: Position) -> dict[Kind, list[Match]]:
        return self._matches.setdefault(position, {})


class Sweep:
    """One search, cheapest first. A deferring one keeps to one group between matches: the others can wait."""

    def __init__(self, matcher: Matcher, position: Position, allowance: Allowance) -> None:
        self.matcher, self.machine, self.position, self.limit = matcher, matcher.machine, position, allowance.limit
        self.settling = isinstance(position.due.observation, Settles)
        exact = not self.limit.faults and position.visibility.shows_sharing()
        self.deferring = self.settling or ((allowance.deferring or exact) and position.deferring)
        self.matches = matcher.matches(position)
        self.faulty_steps = faulty_steps(self.machine, position)
        opened, steps = (position.due, *position.others), self.machine.model.steps
        idle = self.machine.idle.items()
        self.idle_steps = tuple(
            n for n, shown in idle if any(each.observation.concerns(steps[n], shown) for each in opened)
        )
        self.withheld: set[str] = set()
        self.arrivals: list[tuple[Config, Origin]] = []
        self.visited: list[Held] = []
        self._affordable: dict[int, bool] = {}
        self._eager: dict[Kind, bool] = {}
        # Of two equal observations, the one that is due first is matched first.
        self.behind = {
            each.bit: sum(other.bit for other in opened[:at] if other[1:] == each[1:]) for at, each in enumerate(opened)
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
        position, due, machine = self.position, self.position.due, self.machine
        queues: dict[int, deque[tuple[Config, int, int, Link | Config]]] = {}
        wanted = 0
        for config, cost, contracts in seeds:
            if self.affordable(cost) or first_only:
                wanted |= contracts
                queues.setdefault(cost, deque()).append((config, 0, contracts, config))
                if position.skip is not None and self.affordable(skipped := cost + cost_of(position.skip)):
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
                if position.radius is not None and len(self.visited) >= position.radius:
                    continue
                self.matcher.budget.spend()
                self.visited.append(Held(config, cost, contracts))
                if position.excused:
                    self.arrivals.append((config, Origin(cost, contracts, trail)))
                view = View(machine.lens, config.state, named(config.names) if self.settling else frozenset())
                if isinstance(due.observation, Holds) and self._sample(
                    due.observation, config, view, Origin(cost, contracts, trail)
                ):
                    if first_only:
                        wanted &= ~contracts
                        continue
                if position.otherwise and self.affordable(cost + EXTRA):
                    self._sample(position.otherwise, config, view, Origin(cost + EXTRA, contracts, trail))
                if position.visibility.frozen:
                    continue
                for move, match, after, joined in self._steps(config, view, group, cost, contracts):
                    link = Link(trail, config.state, move, match.bits, match.assumed, match.cost)
                    entry = (after, joined, contracts & move.contracts, link)
                    (queues.setdefault(cost + match.cost, deque()) if match.cost else queue).append(entry)
            del queues[cost]
        return wanted

    def settle(self, held: Held) -> None:
        if left := self.run([held], first_only=True):
            self.arrivals.append((held.config, Origin(held.cost, left, held.config)))

    def _sample(self, observation: Holds, config: Config, view: View, origin: Origin) -> bool:
        refuted = set() if self.settling else self.matcher.refuted[observation]
        if config.state in refuted or not (bindings := list(observation.id_bindings(view))):
            refuted.add(config.state)
            return False
        bound = dict.fromkeys(bind(config.names, self.position.due, binding) for binding in bindings)
        found = [names for names in bound if names is not None]
        origins = [origin]
        if found and self.position.waited:
            origins, calm = [], origin.contracts
            for move in self.machine.moves(config.state):
                if calm & move.contracts and move.target != config.state and is_reliable(move.kind):
                    if not self.position.visibility.may_wait(move.kind):
                        if self.affordable(origin.cost + FAULT):
                            origins.append(Origin(origin.cost + FAULT, calm & move.contracts, origin.trail, move))
                        calm &= ~move.contracts
            origins += [origin._replace(contracts=calm)] if calm else []
        self.arrivals += [(config._replace(names=names), each) for names in found for each in origins]
        return bool(found)

    def _steps(
        self, config: Config, view: View, group: int, cost: int, contracts: int
    ) -> Iterator[tuple[Move, Match, Config, int]]:
        machine, (state, names, matched, broken) = self.machine, config
        groups: dict[tuple[str, int], int] = {}
        focus = ({group} if group else self._focus(config, view)) if self.deferring else None
        moves = machine.moves(state)
        eager = next((m for m in moves if self._is_eager(m.kind) and not contracts & ~m.contracts), None)
        if eager:
            moves = [eager]
        else:
            faulty = self.faulty_steps[not self.settling and self.affordable(cost + FAULT)]
            moves = moves + machine.faulty_moves(state, faulty)
            if self.position.visibility.crowded and not self.settling:
                moves += machine.crowded_moves(state, faulty, self.idle_steps)
        if self.idle_steps:
            moves = moves + machine.idle_moves(state, self.idle_steps)
        for move in moves:
            if (matches := self.matches.get(move.kind)) is None:
                matches = self.matches[move.kind] = matches_of(self.position, move.kind)
            if not matches or not move.contracts & contracts:
                continue
            own = machine.group(move, view, groups) if self.deferring and move is not eager else 0
            if own and focus is not None and own not in focus:
                self.withheld.update(("deferring", "faults"))
                continue
            for match in matches:
                if match.bits & matched or (not match.bits and move.target == state):
                    continue
                if move.beside and not match.bits:
                    match = match._replace(cost=match.cost + EXTRA)
                if match.cost and (self.settling or not self.affordable(cost + match.cost)):
                    continue
                bound = self._match(match, move, config, view) if match.bits else names
                breaks = broken | move.broken | machine.claims(move.target)[1]
                if bound is not None and not (self.settling and breaks != broken):
                    yield (
                        move,
                        match,
                        Config(move.target, bound, matched | match.bits, breaks),
                        0 if match.bits else group or own,
                    )

    def _is_eager(self, kind: Kind) -> bool:
        if (known := self._eager.get(kind)) is None:
            known = self._eager[kind] = self.position.visibility.is_eager(kind)
        return known

    def _focus(self, config: Config, view: View) -> set[int] | None:
        """The groups that the open observations are about, or None if one of them could be about any."""
        bound, focus = dict(config.names), set()
        for each in (self.position.due, *(() if self.settling else self.position.others)):
            if not each.bit & config.matched:
                groups = {self.machine.group_of(view, *bound[r]) for _, r in each.registers if r in bound} - {0}
                if not groups:
                    return None
                focus |= groups
        return focus

    def _match(self, match: Match, move: Move, config: Config, before: View) -> Names | None:
        names: Names | None = config.names
        after = View(self.machine.lens, move.target)
        for each, number in match.pairs:
            if names is None or self.behind[each.bit] & ~(config.matched | match.bits):
                return None
            if isinstance(each.observation, Emitted):
                names = bind(names, each, each.observation.id_binding(move.emissions[number], after))
            elif isinstance(each.observation, Taken):
                names = bind(
                    names,
                    each,
                    each.observation.id_binding(self.machine.entities(move, after), move.emissions, before, after),
                )
        return names

    def edge(self, source: Frontier) -> Edge:
        origins: dict[Config, list[Origin]] = {}
        reached: dict[object, int] = {}
        tidied: dict[Config, tuple[Config, object]] = {}
        held: dict[tuple[Config, int], int] = {}
        for config, origin in sorted(self.arrivals, key=lambda arrival: arrival[1].cost):
            config, shape = tidied.get(config) or tidied.setdefault(config, self._tidied(config))
            if fresh := origin.contracts & ~reached.get(shape, 0):
                reached[shape] = reached.get(shape, 0) | fresh
                origins.setdefault(config, []).append(origin._replace(contracts=fresh))
                held[config, origin.cost] = held.get((config, origin.cost), 0) | fresh
        if "deferring" in self.withheld and not self.settling:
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
                    if any(not match.bits and not match.cost for match in self.matches.get(move.kind, ())):
                        held[later] &= ~(contracts & move.contracts)

    def _tidied(self, config: Config) -> tuple[Config, object]:
        """Also what it shares with those that it can stand for: recycling puts the same entities in other slots."""
        state, names, matched, broken = config
        matched &= ~self.position.due.bit
        forget, lens = self.position.forget, self.machine.lens
        if recycling := forget or self.settling or self.limit.faults:
            names = frozenset(((r[0], SPENT) if r in forget else r, entity) for r, entity in names)
            if gone := set(map(ref, self.machine.policy.finished(View(lens, state, named(names))))):
                state, names = lens.without(state, gone), frozenset(pair for pair in names if pair[1] not in gone)
        config = Config(state, names, matched, broken)
        return config, (lens.shape(state, names), matched, broken) if recycling else config
