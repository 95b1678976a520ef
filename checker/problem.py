"""A model with its rules, sizes and fault budgets fixed, and how one of its states is stored."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property

from quiesce.checker import ir
from quiesce.checker.errors import QuiesceError, unknown
from quiesce.checker.language import Assumption, Fair, Value

State = bytes
MAX_COUNT = 255  # A slot or a budget is one byte of a state.


def spell(value: Value) -> str | bool:
    """A setting's value as TOML and JSON have it."""
    return str(value.value) if isinstance(value, Enum) else value


def assignment(name: str, value: Value) -> str:
    """A setting as `--set` takes it."""
    return f"{name}={str(spell(value)).lower()}"


def values_of(type_: ir.BoolType | ir.EnumType) -> tuple[Value, ...]:
    """In the order of their codes."""
    return type_.members if isinstance(type_, ir.EnumType) else (False, True)


def parse_value(spec: ir.SettingSpec, given: object, where: str = "") -> Value:
    by_spelling = {str(spell(value)).lower(): value for value in values_of(spec.type)}
    if str(given).lower() not in by_spelling:
        raise unknown(f"value of {spec.name}", str(given), by_spelling, where)
    return by_spelling[str(given).lower()]


@dataclass(frozen=True)
class Contract:
    name: str
    rules: Mapping[str, Value]
    """A value for every rule."""
    meaning: str = ""
    accepted: tuple[str, ...] = ()
    """Failures that its owner knows of: a property, or `property@scenario`."""
    group: str = ""
    """How a shipped contract is listed."""
    changes: tuple[str, ...] = ()
    """The RULE=VALUE settings made on top of its file."""
    notes: tuple[str, ...] = ()
    """What its readers should know: its own notes, and those of what it extends."""

    def setting(self, model: ir.Model, *assignments: str) -> "Contract":
        """This contract with RULE=VALUE assignments applied."""
        given: dict[str, Value] = {}
        for assignment in assignments:
            name, equals, value = (part.strip() for part in assignment.partition("="))
            if name not in model.rules:
                raise unknown("rule", name, model.rules)
            if not equals:
                raise QuiesceError(f"write {name}=VALUE; `quiesce rules` lists the values")
            parsed = parse_value(model.rules[name], value)
            if given.setdefault(name, parsed) is not parsed:
                raise QuiesceError(f"{name} is set twice, to different values")
        return replace(self, rules={**self.rules, **given}, changes=(*self.changes, *assignments))


@dataclass(frozen=True)
class Budget:
    """Up to `count` faults in all, of these kinds. A kind without a detail covers all its details."""

    kinds: tuple[str, ...]
    count: int

    def covers(self, fault: str) -> bool:
        return fault in self.kinds or fault.partition(":")[0] in self.kinds


def check_fault(model: ir.Model, kind: str, where: str = "") -> None:
    valid = sorted({*model.faults, *(fault.partition(":")[0] for fault in model.faults)})
    if kind not in valid:
        raise unknown("fault", kind, valid, where)


@dataclass(frozen=True)
class Scope:
    name: str
    sizes: Mapping[str, int]
    options: Mapping[str, Value] = field(default_factory=dict)
    """Only those that differ from their defaults."""
    budgets: tuple[Budget, ...] = ()
    fair: tuple[str, ...] = ()
    """The people whose steps can be relied on."""
    meaning: str = ""
    routine: bool = True
    """Whether `prove` searches it for a wedge before it looks for a proof."""
    added: tuple[str, ...] = ()
    """The faults added on top of its file."""
    by_default: bool = False
    """No scope was named, so this is one of all that ship, and the answer is about the contract as a whole."""

    def adding(self, model: ir.Model, *faults: str) -> "Scope":
        """This scope with one more occurrence of each fault."""
        for fault in faults:
            check_fault(model, fault)
        extra = tuple(Budget((kind,), faults.count(kind)) for kind in dict.fromkeys(faults))
        return replace(self, budgets=(*extra, *self.budgets), added=(*self.added, *faults))


class Layout:
    """A state is one byte per slot and field, and one per budget. A slot that is not in use is all zeros."""

    USED = "(used)"

    def __init__(self, model: ir.Model, sizes: Mapping[str, int], budgets: int = 0) -> None:
        self.sizes = sizes
        self.base: dict[tuple[str, str], int] = {}
        """A field of the entity in slot n, counted from 1, is at base + n."""
        offset = 0
        for sort in model.sorts.values():
            for name in (self.USED, *sort.fields):
                self.base[sort.name, name] = offset - 1
                offset += sizes[sort.name]
        self.spent = offset
        """How much of budget n has been spent is at spent + n."""
        self.initial: State = bytes(offset + budgets)

    def read(self, state: State, sort: str, slot: int, field: str) -> int:
        return state[self.base[sort, field] + slot]

    def slots(self, state: State, sort: str) -> Iterator[int]:
        """The entities of a sort that exist."""
        return (slot for slot in range(1, self.sizes[sort] + 1) if state[self.base[sort, self.USED] + slot])


@dataclass(frozen=True, eq=False)
class Problem:
    model: ir.Model
    contract: Contract
    scope: Scope

    @cached_property
    def values(self) -> dict[str, Value]:
        """Every rule and option."""
        defaults = {name: spec.about.default for name, spec in self.model.options.items()}
        return {**defaults, **self.scope.options, **self.contract.rules}

    @cached_property
    def settings(self) -> dict[str, int]:
        """Every rule and option, coded as in the intermediate form."""
        specs = {**self.model.options, **self.model.rules}
        return {name: values_of(spec.type).index(self.values[name]) for name, spec in specs.items()}

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.model, self.scope.sizes, len(self.scope.budgets))

    def payers(self, fault: str) -> tuple[int, ...]:
        """The budgets that cover a fault, in the order in which they pay: the narrowest first."""
        return tuple(index for index, faults in self._covered if fault in faults)

    @cached_property
    def _covered(self) -> list[tuple[int, set[str]]]:
        covered = ({*filter(budget.covers, self.model.faults)} for budget in self.scope.budgets)
        return sorted(enumerate(covered), key=lambda pair: len(pair[1]))

    def fairness(self, step: ir.Step) -> Fair:
        return Fair.NO if step.actor.person and step.actor.name not in self.scope.fair else step.fair


def assumptions(model: ir.Model, contract: Contract, property: str) -> tuple[Assumption, ...]:
    """What a property's holding rests on, under this contract."""
    assumed = model.properties[property].assumes
    return tuple(a for a in assumed if not a.rules or any(contract.rules[name] is True for name in a.rules))
