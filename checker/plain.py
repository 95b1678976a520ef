"""Runs a model's own functions, unlifted. This is the oracle for every back end, and the source of every story."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple, TypeVar, cast

from quiesce.checker import ir, language
from quiesce.checker.language import Claim, Entity, Value
from quiesce.checker.language.declaring import parameters_of, taken_by
from quiesce.checker.language.state import running
from quiesce.checker.lifting import integers
from quiesce.checker.lifting.contents import contents_of
from quiesce.checker.lifting.declarations import declarations_of
from quiesce.checker.lifting.sources import location
from quiesce.checker.problem import Layout, Problem, State, values_of
from quiesce.checker.stepper import Stepper

E = TypeVar("E", bound=Entity)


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


class Stop(Exception):
    """The running step cannot happen. Its outcome says why."""


class World:
    """A state as objects. Inside `with world.entered()`, the model's functions can be called on them."""

    def __init__(self, problem: Problem, state: State, budgeted: bool = True) -> None:
        self.problem, self.budgeted, self.outcome = problem, budgeted, Outcome()
        layout, sorts = problem.layout, problem.model.sorts
        self._contents = contents_of(problem.model.definition)
        self._replacing: list[Callable[..., Any]] = []
        self.entities = {Ref(n, slot): sort.python() for n, sort in sorts.items() for slot in layout.slots(state, n)}
        self.refs = {entity: ref for ref, entity in self.entities.items()}
        members: dict[str, list[Entity | None]] = {sort: [None] * (layout.sizes[sort] + 1) for sort in sorts}
        for (sort, slot), entity in self.entities.items():
            members[sort][slot] = entity
        for (sort, slot), entity in self.entities.items():
            fields = vars(entity)
            for name, base, values, target in _cells(problem)[sort]:
                fields[name] = (values or members[target])[state[base + slot]]
        self.spent = list(state[layout.spent :])

    @contextmanager
    def entered(self) -> Iterator[None]:
        running.append(self)
        try:
            yield
        finally:
            running.pop()

    def decode(self, type_: ir.Type, code: int) -> Any:
        if isinstance(type_, ir.RefType):
            return self.entities[Ref(type_.sort, code)] if code else None
        return values_of(type_)[code]

    def export(self, value: object) -> Any:
        return self.refs[value] if isinstance(value, Entity) else value

    def state(self) -> State:
        layout = self.problem.layout
        state = bytearray(layout.spent) + bytes(self.spent)
        for (sort, slot), entity in self.entities.items():
            state[layout.base[sort, Layout.USED] + slot], fields = 1, vars(entity)
            for name, base, values, _ in _cells(self.problem)[sort]:
                value = fields[name]
                state[base + slot] = values.index(value) if values else 0 if value is None else self.refs[value].slot
        return bytes(state)

    def judge(self, function: Callable[..., Any], claim: Claim) -> None:
        name = vars(function)["mark"].property.name
        if claim.when:
            self.outcome.triggered.add(name)
            if not claim.holds:
                self.outcome.broken.add(name)

    def members(self, sort: type[E]) -> list[E]:
        return [cast(E, self.entities[ref]) for ref in sorted(self.entities) if ref.sort == sort.sort_name]

    def _free(self, sort: str) -> Ref | None:
        refs = (Ref(sort, slot) for slot in range(1, self.problem.scope.sizes[sort] + 1))
        return next((ref for ref in refs if ref not in self.entities), None)

    def has_room(self, sort: type[Entity]) -> bool:
        return self._free(sort.sort_name) is not None

    def create(self, sort: type[E], fields: dict[str, object]) -> E:
        ref = self._free(sort.sort_name)
        if ref is None:
            self.outcome.overflow = sort.sort_name
            raise Stop
        entity = cast(E, self.problem.model.sorts[ref.sort].python())
        for name, found in self.problem.model.sorts[ref.sort].fields.items():
            vars(entity)[name] = (
                self._kept(found, fields[name]) if name in fields else self.decode(found.type, found.default or 0)
            )
        self.entities[ref], self.refs[entity] = entity, ref
        self.outcome.created.append(ref)
        return entity

    def write(self, entity: Entity, field: str, value: object) -> None:
        sort = type(entity).sort_name
        value = self._kept(self.problem.model.sorts[sort].fields[field], value)
        for watcher in self._contents.watchers.get((sort, field), ()):
            self.judge(watcher, watcher(entity, value))
        before, vars(entity)[field] = vars(entity)[field], value
        if before is not value:
            self.outcome.changes.append(Change(self.refs[entity], field, self.export(before), self.export(value)))

    def _kept(self, field: ir.Field, value: object) -> object:
        is_number = isinstance(value, int) and not isinstance(value, bool) and integers.range_of(field.type)
        return self.decode(field.type, integers.nearest(cast(int, value), field.type).value) if is_number else value

    def forget(self, entity: Entity, until: Enum) -> None:
        for each in self.problem.model.sorts[type(entity).sort_name].fields.values():
            if each.until is until:
                self.write(entity, each.name, self.decode(each.type, each.default or 0))

    def is_before_added_step(self, entity: Entity) -> bool:
        sort, slot = self.refs[entity]
        return bool(_before_added_step(self.problem, sort)(self.state(), slot))

    def invoke(self, function: Callable[..., Any], args: Sequence[Any], named: Mapping[str, Any]) -> Any:
        """Call a function that other files may have added to."""
        original, hooks = vars(function)["__wrapped__"], self._contents.hooks.get(function)
        if hooks is None or function in self._replacing:
            return original(*args, **named)
        defaults = zip(reversed(parameters_of(function)), reversed(original.__defaults__ or ()), strict=False)
        given = dict(defaults) | dict(zip(parameters_of(function), args, strict=False)) | dict(named)
        for guard in hooks.guards:
            guard(**taken_by(guard, given))
        self._replacing.append(function)
        try:
            result = (hooks.replacement or original)(**given)
        finally:
            self._replacing.pop()
        for follower in hooks.followers:
            follower(**taken_by(follower, given))
        return result

    def setting(self, name: str) -> Value:
        return self.problem.values[name]

    def refuse(self, reason: str) -> None:
        self.outcome.refused = Reason(reason, _caller())
        raise Stop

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


@lru_cache(maxsize=16)
def _cells(problem: Problem) -> dict[str, list[tuple[str, int, Sequence[Value], str]]]:
    """By sort: each field's name, where it lies in a state, and either its values or the sort that it refers to."""
    return {
        sort.name: [
            (name, problem.layout.base[sort.name, name], (), found.type.sort)
            if isinstance(found.type, ir.RefType)
            else (name, problem.layout.base[sort.name, name], values_of(found.type), "")
            for name, found in sort.fields.items()
        ]
        for sort in problem.model.sorts.values()
    }


@lru_cache(maxsize=16)
def _before_added_step(problem: Problem, sort: str) -> Callable[[State, int], int]:
    """No author wrote this, so it has no plain form."""
    meaning = problem.model.before_added_step[sort]
    return (lambda *_: 0) if meaning.body == ir.FALSE else Stepper(problem).function(meaning.parameters, meaning.body)


def _caller() -> ir.Location:
    """The line of the model that is running."""
    frame = inspect.currentframe()
    while frame and frame.f_globals["__name__"].startswith((__name__, language.__name__)):
        frame = frame.f_back
    assert frame is not None
    return location(frame.f_code.co_filename, frame.f_lineno)


def run(problem: Problem, state: State, step: ir.Step, arguments: Sequence[int], *, budgeted: bool = True) -> Outcome:
    """Take one step with the model's own function."""
    world = World(problem, state, budgeted)
    values = [world.decode(parameter.type, code) for parameter, code in zip(step.parameters, arguments, strict=True)]
    return outcome_in(world, step.function, values)


def perform(problem: Problem, state: State, function: Callable[..., Any], *arguments: object) -> Outcome:
    """Run any function as if it were one step. It may call steps, and its faults are free."""
    return outcome_in(World(problem, state, budgeted=False), function, arguments)


def outcome_in(world: World, function: Callable[..., Any], values: Sequence[object] = ()) -> Outcome:
    try:
        with world.entered():
            result = function(*values)
    except Stop:
        return world.outcome
    if isinstance(result, Claim):
        world.judge(function, result)
    world.outcome.target = world.state()
    return world.outcome


def choices(problem: Problem, state: State, step: ir.Step) -> Iterator[tuple[int, ...]]:
    """Every value of a step's parameters, in the order that all back ends use."""

    def domain(type_: ir.Type) -> Sequence[int]:
        if isinstance(type_, ir.RefType):
            return [0] * type_.optional + list(problem.layout.slots(state, type_.sort))
        return range(len(values_of(type_)))

    return product(*(domain(parameter.type) for parameter in step.parameters))


def choices_of(model: ir.Model, function: Callable[..., Any]) -> dict[str, tuple[Value, ...]]:
    """The values that each of a function's parameters can take, entities aside."""
    parameters = declarations_of(model.definition).source(function).parameters
    return {name: values_of(type_) for name, type_ in parameters.items() if not isinstance(type_, ir.RefType)}


def sorts_of(model: ir.Model, function: Callable[..., Any]) -> dict[str, str]:
    """The sort of each of a function's parameters that is an entity."""
    parameters = declarations_of(model.definition).source(function).parameters
    return {name: type_.sort for name, type_ in parameters.items() if isinstance(type_, ir.RefType)}


def evaluate(problem: Problem, state: State, function: Callable[..., Any], *entities: Ref) -> Any:
    """Call a side-effect-free function of the model, such as a goal's, on a state."""
    world = World(problem, state)
    with world.entered():
        return world.export(function(*(world.entities[ref] for ref in entities)))
