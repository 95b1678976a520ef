"""Runs a model's own functions, unlifted. This is the oracle for every back end, and the source of every story."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from typing import Any, NamedTuple, TypeVar, cast

from quiesce.checker import ir, language
from quiesce.checker.language import Claim, Entity, Value
from quiesce.checker.lifting.declarations import location
from quiesce.checker.lifting.model import watchers
from quiesce.checker.problem import Layout, Problem, State, values_of

E = TypeVar("E", bound=Entity)
_watchers = cache(watchers)


class Ref(NamedTuple):
    """An entity, outside a running step."""

    sort: str
    slot: int


class Reason(NamedTuple):
    text: str
    location: ir.Location


class Change(NamedTuple):
    entity: Ref
    field: str
    before: Value | Ref | None
    after: Value | Ref | None


@dataclass
class Outcome:
    """What one step did. If it could not happen, `target` is None, and `refused` or `overflow` says why."""

    target: State | None = None
    refused: Reason | None = None
    overflow: str | None = None
    """The sort that had no free slot."""
    faults: list[str] = field(default_factory=list)
    emissions: list[dict[str, Any]] = field(default_factory=list)
    """Their values are bools, Enum members, Refs and None."""
    notes: list[Reason] = field(default_factory=list)
    """Each `because` that it passed."""
    created: list[Ref] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    triggered: set[str] = field(default_factory=set)
    broken: set[str] = field(default_factory=set)


class _Stop(Exception):
    pass


class World:
    """A state as objects. Inside `with world.entered()`, the model's functions can be called on them."""

    def __init__(self, problem: Problem, state: State, budgeted: bool = True) -> None:
        self.problem, self.budgeted, self.outcome = problem, budgeted, Outcome()
        layout, sorts = problem.layout, problem.model.sorts
        self.entities = {Ref(n, slot): sort.python() for n, sort in sorts.items() for slot in layout.slots(state, n)}
        self.refs = {entity: ref for ref, entity in self.entities.items()}
        for ref, entity in self.entities.items():
            for name, found in sorts[ref.sort].fields.items():
                vars(entity)[name] = self.decode(found.type, layout.read(state, ref.sort, ref.slot, name))
        self.spent = list(state[layout.spent :])

    @contextmanager
    def entered(self) -> Iterator[None]:
        language.running.append(self)
        try:
            yield
        finally:
            language.running.pop()

    def decode(self, type_: ir.Type, code: int) -> Any:
        if isinstance(type_, ir.RefType):
            return self.entities[Ref(type_.sort, code)] if code else None
        return values_of(type_)[code]

    def export(self, value: object) -> Any:
        return self.refs[value] if isinstance(value, Entity) else value

    def state(self) -> State:
        layout = self.problem.layout
        state = bytearray(layout.spent) + bytes(self.spent)
        for ref, entity in self.entities.items():
            state[layout.base[ref.sort, Layout.USED] + ref.slot] = 1
            for name, found in self.problem.model.sorts[ref.sort].fields.items():
                value = vars(entity)[name]
                if isinstance(found.type, ir.RefType):
                    code = 0 if value is None else self.refs[value].slot
                else:
                    code = values_of(found.type).index(value)
                state[layout.base[ref.sort, name] + ref.slot] = code
        return bytes(state)

    def judge(self, function: Callable[..., Any], claim: Claim) -> None:
        name = vars(function)["mark"].property.name
        if claim.when:
            self.outcome.triggered.add(name)
            if not claim.holds:
                self.outcome.broken.add(name)

    def members(self, sort: type[E]) -> list[E]:
        return [cast(E, self.entities[ref]) for ref in sorted(self.entities) if ref.sort == sort.__name__]

    def _free(self, sort: str) -> Ref | None:
        refs = (Ref(sort, slot) for slot in range(1, self.problem.scope.sizes[sort] + 1))
        return next((ref for ref in refs if ref not in self.entities), None)

    def has_room(self, sort: type[Entity]) -> bool:
        return self._free(sort.__name__) is not None

    def create(self, sort: type[E], fields: dict[str, object]) -> E:
        ref = self._free(sort.__name__)
        if ref is None:
            self.outcome.overflow = sort.__name__
            raise _Stop
        entity = sort()
        for name, found in self.problem.model.sorts[ref.sort].fields.items():
            vars(entity)[name] = fields[name] if name in fields else self.decode(found.type, found.default or 0)
        self.entities[ref], self.refs[entity] = entity, ref
        self.outcome.created.append(ref)
        return entity

    def write(self, entity: Entity, field: str, value: object) -> None:
        for watcher in _watchers(self.problem.model.definition).get((type(entity).__name__, field), ()):
            self.judge(watcher, watcher(entity, value))
        before, vars(entity)[field] = vars(entity)[field], value
        if before is not value:
            self.outcome.changes.append(Change(self.refs[entity], field, self.export(before), self.export(value)))

    def setting(self, name: str) -> Value:
        return self.problem.values[name]

    def refuse(self, reason: str) -> None:
        self.outcome.refused = Reason(reason, _caller())
        raise _Stop

    def spend(self, name: str) -> None:
        if self.budgeted:
            budgets = self.problem.scope.budgets
            able = [index for index in self.problem.payers(name) if self.spent[index] < budgets[index].count]
            if not able:
                self.refuse(f"the scope has no {name} fault left")
            self.spent[able[0]] += 1
        self.outcome.faults.append(name)

    def emit(self, fields: dict[str, object]) -> None:
        self.outcome.emissions.append({name: self.export(value) for name, value in fields.items()})

    def note(self, reason: str) -> None:
        self.outcome.notes.append(Reason(reason, _caller()))


def _caller() -> ir.Location:
    """The line of the model that is running."""
    frame = inspect.currentframe()
    while frame and frame.f_globals["__name__"] in (__name__, language.__name__):
        frame = frame.f_back
    assert frame is not None
    return location(frame.f_code.co_filename, frame.f_lineno)


def run(problem: Problem, state: State, step: ir.Step, arguments: Sequence[int], *, budgeted: bool = True) -> Outcome:
    """Take one step with the model's own function."""
    world = World(problem, state, budgeted)
    values = [world.decode(parameter.type, code) for parameter, code in zip(step.parameters, arguments, strict=True)]
    try:
        with world.entered():
            result = step.function(*values)
    except _Stop:
        return world.outcome
    if isinstance(result, Claim):
        world.judge(step.function, result)
    world.outcome.target = world.state()
    return world.outcome


def choices(problem: Problem, state: State, step: ir.Step) -> Iterator[tuple[int, ...]]:
    """Every value of a step's parameters, in the order that all back ends use."""

    def domain(type_: ir.Type) -> Sequence[int]:
        if isinstance(type_, ir.RefType):
            return [0] * type_.optional + list(problem.layout.slots(state, type_.sort))
        return range(len(values_of(type_)))

    return product(*(domain(parameter.type) for parameter in step.parameters))


def evaluate(problem: Problem, state: State, function: Callable[..., Any], *entities: Ref) -> Any:
    """Call a side-effect-free function of the model, such as a goal's, on a state."""
    world = World(problem, state)
    with world.entered():
        return world.export(function(*(world.entities[ref] for ref in entities)))
