"""The model's transitions under many contracts at once.

A set of contracts is a mask with a bit for each. A step is run once for all the contracts that agree on the rules
which it really reads in that state, so a thousand near-identical contracts cost little more than one.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

from quiesce.checker import ir
from quiesce.checker.conform.observations import Kind, Policy, Possible
from quiesce.checker.conform.view import Editor, Lens, View, ref
from quiesce.checker.language import Entity, Fair, Value
from quiesce.checker.lifting.model import OBSERVER
from quiesce.checker.probing import Probes
from quiesce.checker.problem import MAX_COUNT, Budget, Contract, Problem, Scope, State, values_of
from quiesce.checker.stepper import Emission, Stepper, Transition

MAX_CACHED_STATES = 100_000
_SPENT = bytes([MAX_COUNT])
_Step = Callable[[State, Callable[[Transition], object]], None]


class Move(NamedTuple):
    kind: Kind
    step: int
    arguments: tuple[int, ...]
    target: State
    emissions: tuple[Emission, ...]
    triggered: int
    broken: int
    contracts: int
    beside: State = b""
    """For a move that needs stand-ins for other strands: its source, with them."""


def members(contracts: int) -> Iterator[int]:
    """The positions of a mask's bits."""
    while contracts:
        lowest = contracts & -contracts
        yield lowest.bit_length() - 1
        contracts ^= lowest


class Machine:
    def __init__(self, model: ir.Model, contracts: Sequence[Contract], scope: Scope, policy: Policy) -> None:
        self.model, self.contracts, self.scope, self.policy = model, contracts, scope, policy
        self.everyone = (1 << len(contracts)) - 1
        self._codes: list[dict[str, int]] = [{} for _ in contracts]
        """For each contract, the rules on which they differ."""
        self._agreeing: dict[str, list[int]] = {}
        """For each of those rules and each of its codes, the contracts that have it."""
        for name, spec in model.rules.items():
            values = values_of(spec.type)
            codes = [values.index(contract.rules[name]) for contract in contracts]
            if len(set(codes)) > 1:
                self._agreeing[name] = masks = [0] * len(values)
                for position, code in enumerate(codes):
                    self._codes[position][name] = code
                    masks[code] |= 1 << position
        # One budget covers every fault. States carry it as spent, and a move that may spend one starts from a refill.
        budgeted = replace(scope, budgets=(Budget(model.faults, MAX_COUNT),))
        self._probes = Probes(Problem(model, contracts[0], budgeted), self._agreeing)
        self.stepper = Stepper(self._probes.problem, emissions=True)
        self.lens = Lens(self.stepper.problem)
        self.initial = self.stepper.layout.initial[:-1] + _SPENT
        paired = list(zip(model.steps, self.stepper.steps, strict=True))
        self.idle = _idle(model)
        self._steps = [f for n, (step, f) in enumerate(paired) if step.actor is not OBSERVER and n not in self.idle]
        self._claims = [function for step, function in paired if step.actor is OBSERVER]
        self._entities = [_positions(step, references=True) for step in model.steps]
        self._choices = [_positions(step, references=False) for step in model.steps]
        self._plain_fields = _plain_fields(model)
        self._kinds: dict[object, Kind] = {}
        self._seen: dict[object, Kind] = {}
        self._moves: dict[State, list[Move]] = {}
        self._faulty: dict[tuple[State, tuple[int, ...]], list[Move]] = {}
        self._checked: dict[State, tuple[int, int]] = {}
        self._crowded: dict[tuple[State, tuple[int, ...], tuple[int, ...]], list[Move]] = {}
        self._sharing: dict[tuple[State, Kind, tuple[int, ...], int], tuple[frozenset[int], int]] = {}
        self._calling = tuple(
            n for n, step in enumerate(model.steps) if n not in self.idle and possible_emissions(step)
        )
        self.any_holdings = frozenset(held for held in range(policy.shared + 1) if held & policy.shared == held)

    def moves(self, state: State) -> list[Move]:
        """Those without a fault. One that needs a slot which is not there is left out: the log shows no more."""
        if (moves := self._moves.get(state)) is None:
            if len(self._moves) >= MAX_CACHED_STATES:
                for cached in (self._moves, self._faulty, self._checked, self._crowded, self._sharing):
                    cached.clear()
            moves = self._moves[state] = self._take(self._steps, state, faulty=False)
        return moves

    def idle_moves(self, state: State, steps: tuple[int, ...]) -> list[Move]:
        """The moves of steps that only show something. They matter only where a line could be theirs."""
        return self._take([self.stepper.steps[n] for n in steps], state, faulty=False)

    def faulty_moves(self, state: State, steps: tuple[int, ...]) -> list[Move]:
        """The moves of these steps that spend a fault."""
        if not steps:
            return []
        if (moves := self._faulty.get((state, steps))) is None:
            taken = self._take([self.stepper.steps[n] for n in steps], state[:-1] + b"\0", faulty=True)
            moves = self._faulty[state, steps] = [m._replace(target=m.target[:-1] + _SPENT) for m in taken]
        return moves

    def crowded_moves(self, state: State, faulty: tuple[int, ...], idle: tuple[int, ...]) -> list[Move]:
        """The calls that end otherwise while other strands hold something."""
        if (moves := self._crowded.get((state, faulty, idle))) is None:
            usual = self.moves(state) + self.faulty_moves(state, faulty) + self.idle_moves(state, idle)
            known = {(move.kind, move.arguments, move.target) for move in usual}
            both = (self._calling + idle, tuple(step for step in faulty if step in self._calling))
            found = (m for bit in members(self.policy.shared) for m in self._beside(state, 1 << bit, *both))
            moves = self._crowded[state, faulty, idle] = [
                m for m in found if (m.kind, m.arguments, m.target) not in known
            ]
        return moves

    def sharing(self, state: State, move: Move, contract: int) -> tuple[frozenset[int], int]:
        """The holdings of other strands beside which a move can happen, and its own strand's after it."""
        if (found := self._sharing.get(key := (state, move.kind, move.arguments, contract))) is None:
            steps = ((), (move.step,)) if move.kind.faults else ((move.step,), ())
            tolerates = frozenset(
                held
                for held in self.any_holdings
                for other in self._beside(state, held, *steps)
                if (other.kind, other.arguments, other.target) == (move.kind, move.arguments, move.target)
                and other.contracts & contract
            )
            tolerates = self.any_holdings if tolerates == self.any_holdings else tolerates
            found = self._sharing[key] = tolerates, self.policy.holdings(View(self.lens, move.target))
        return found

    def _beside(self, state: State, held: int, steps: tuple[int, ...], faulty: tuple[int, ...]) -> Iterator[Move]:
        """The moves from a state with stand-ins added, which neither take a step nor lose what they hold."""
        editor = Editor(self.lens, state)
        try:
            self.policy.crowd(editor, held)
        except ValueError:
            return
        kept = self.policy.holdings(editor) & held
        for move in self.idle_moves(editor.state, steps) + self.faulty_moves(editor.state, faulty):
            own = not any(entity and ref(entity) in editor.added for entity in self.entities(move, editor))
            if own and self.policy.holdings(View(self.lens, move.target)) & kept == kept:
                yield move._replace(target=self.lens.without(move.target, editor.added), beside=editor.state)

    def _take(self, steps: Sequence[_Step], state: State, *, faulty: bool) -> list[Move]:
        if self.everyone != 1:
            return self._together(steps, state, faulty)
        found: list[Transition] = []
        add = found.append
        for step in steps:
            step(state, add)
        return [self._move(each, 1) for each in found if each.target is not None and (each.faults or not faulty)]

    def _together(self, steps: Sequence[_Step], state: State, faulty: bool) -> list[Move]:
        merged: dict[object, Move] = {}
        found: list[Transition] = []
        add, everyone, probes, read = found.append, self.everyone, self._probes, self._probes.read
        probes.codes = first = self._codes[0]
        read.clear()
        for step in steps:
            left = everyone
            while True:
                step(state, add)
                alike = left
                while read:
                    name = read.pop()
                    alike &= self._agreeing[name][probes.codes[name]]
                for transition in found:
                    if transition.target is not None and (transition.faults or not faulty):
                        move = self._move(transition, alike)
                        key = (move.kind, move.arguments, move.target, move.broken)
                        merged[key] = move._replace(contracts=merged[key].contracts | alike) if key in merged else move
                found.clear()
                if alike == left:
                    break
                left &= ~alike
                probes.codes = self._codes[(left & -left).bit_length() - 1]
            probes.codes = first
        return list(merged.values())

    def _move(self, transition: Transition, contracts: int) -> Move:
        step, arguments, target, faults, triggered, broken, emissions = transition
        key: tuple[object, ...] = (step, arguments, faults)
        for emission in emissions:
            key = (key, *map(id, emission.values()))  # Enum members are unique, and their own hash is slow.
        if (kind := self._seen.get(key)) is None:
            kind = self._seen[key] = self._kind(transition)
        assert target is not None
        return tuple.__new__(Move, (kind, step, arguments, target, emissions, triggered, broken, contracts, b""))

    def _kind(self, transition: Transition) -> Kind:
        choices: dict[str, Value] = {}
        for position, parameter in self._choices[transition.step]:
            assert not isinstance(parameter.type, ir.RefType)
            choices[parameter.name.removesuffix("_")] = values_of(parameter.type)[transition.arguments[position]]
        shown = [tuple(emission.get(name) for name in self._plain_fields) for emission in transition.emissions]
        kind = Kind(self.model.steps[transition.step], choices, transition.faults, transition.emissions)
        return self._kinds.setdefault((transition.step, transition.faults, *choices.values(), *shown), kind)

    def claims(self, state: State) -> tuple[int, int]:
        """The claims about every state that this one triggers, and those that it breaks."""
        if not self._claims:
            return 0, 0
        if (masks := self._checked.get(state)) is None:
            found: list[Transition] = []
            for claim in self._claims:
                claim(state, found.append)
            triggered = broken = 0
            for transition in found:
                triggered, broken = triggered | transition.triggered, broken | transition.broken
            masks = self._checked[state] = triggered, broken
        return masks

    def entities(self, move: Move, view: View) -> list[Entity | None]:
        """A move's reference parameters."""
        parameters = self._entities[move.step]
        return [view.entity(p.type.sort, move.arguments[at]) for at, p in parameters if isinstance(p.type, ir.RefType)]

    def group(self, move: Move, view: View, known: dict[tuple[str, int], int]) -> int:
        """The slot of the group that a move belongs to, or 0. `known` remembers the answers for one state."""
        for position, parameter in self._entities[move.step]:
            if slot := move.arguments[position]:
                key = (parameter.type.sort, slot)  # type: ignore[union-attr]
                if (group := known.get(key)) is None:
                    group = known[key] = self.group_of(view, *key)
                if group:
                    return group
        return 0

    def group_of(self, view: View, sort: str, slot: int) -> int:
        leader = self.policy.group(view.entity(sort, slot))
        return 0 if leader is None else ref(leader).slot

    @cached_property
    def pending(self) -> list[Callable[[State, int], int]]:
        """For each goal, whether it is unmet for the entity in a slot."""
        unmet = [(goal, ir.And((goal.when, ir.Not(goal.holds)))) for goal in self.model.goals]
        return [self.stepper.function([goal.variable], body) for goal, body in unmet]


def is_reliable(kind: Kind) -> bool:
    """Whether a step happens by itself: it is fair, and needs neither a fault nor a person."""
    return kind.step.fair is not Fair.NO and not kind.step.actor.person and not kind.faults


def _positions(step: ir.Step, *, references: bool) -> list[tuple[int, ir.Var]]:
    return [(at, p) for at, p in enumerate(step.parameters) if isinstance(p.type, ir.RefType) is references]


@cache
def _idle(model: ir.Model) -> dict[int, list[Possible]]:
    """The steps that change nothing and need never happen, each with its emissions."""
    effects = (ir.Store, ir.New, ir.Spend, ir.Check)
    return {
        number: possible_emissions(step)
        for number, step in enumerate(model.steps)
        if step.fair is Fair.NO and not any(isinstance(node, effects) for node in ir.statements(step.body))
    }


def possible_emissions(step: ir.Step) -> list[Possible]:
    """For each `emit` in a step, the values that its source leaves open for each field that is not an entity."""
    nodes = list(ir.statements(step.body))
    assigned: dict[str, list[ir.Expr]] = {}
    for node in nodes:
        if isinstance(node, ir.Assign):
            assigned.setdefault(node.variable.name, []).append(node.value)

    def values(expr: ir.Expr, passed: tuple[str, ...] = ()) -> set[Value]:
        assert not isinstance(expr.type, ir.RefType)
        if isinstance(expr, ir.Const):
            return {values_of(expr.type)[expr.value]}
        if isinstance(expr, ir.Choose):
            return values(expr.then, passed) | values(expr.otherwise, passed)
        if isinstance(expr, ir.Var) and expr.name in assigned and not passed[2:]:
            return {value for each in assigned[expr.name] for value in values(each, (*passed, expr.name))}
        return set(values_of(expr.type))

    fields = (node.fields for node in nodes if isinstance(node, ir.Emit))
    return [{name: values(expr) for name, expr in each if not isinstance(expr.type, ir.RefType)} for each in fields]


@cache
def spends(model: ir.Model) -> list[set[str]]:
    """The faults that each step can spend."""
    return [{node.fault for node in ir.statements(step.body) if isinstance(node, ir.Spend)} for step in model.steps]


@cache
def _plain_fields(model: ir.Model) -> list[str]:
    emits = (node for step in model.steps for node in ir.statements(step.body) if isinstance(node, ir.Emit))
    fields = [(name, isinstance(value.type, ir.RefType)) for emit in emits for name, value in emit.fields]
    return sorted({name for name, _ in fields} - {name for name, is_reference in fields if is_reference})
