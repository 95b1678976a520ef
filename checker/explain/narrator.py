"""The words of a story. A model's optional `narration` module subclasses `Narrator`, and names it NARRATOR."""

import linecache
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from functools import cache
from typing import Any, ClassVar

from quiesce.checker import ir
from quiesce.checker.catalog import Catalog
from quiesce.checker.explain.additions import added_waits
from quiesce.checker.explore.replay import TakenStep
from quiesce.checker.explore.space import Tags
from quiesce.checker.language import Entity
from quiesce.checker.lifting.contents import contents_of
from quiesce.checker.plain import Ref
from quiesce.checker.problem import Problem
from quiesce.checker.results.story import NO_FAULT, Arrow, Change, Fact, Reason, Scenario


class Narrator:
    """Tells one story, a step at a time and in order, so it may remember what it has told.

    These defaults use the model's own names, and suit any model.
    """

    marks: ClassVar[Mapping[str, str]] = {}
    """By name, the tag of each step that has one. `narration_of` fills it in."""
    unmarked: ClassVar[str] = ""
    """The word for a scenario without a mark."""
    remedies: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """What a person could do about a wedge, each with the kinds of fault that it amounts to."""
    lifted_options: ClassVar[tuple[str, ...]] = ()
    """Scope options that say how a wedge may come about, and do not limit what is done about it."""
    out_of_reach: ClassVar[frozenset[object]] = frozenset()
    """A step with one of these facts is no way out, because no real user can take it."""
    opt_in_rules: ClassVar[tuple[str, ...]] = ()
    """Rules that the real system ships switched off. Where there is no way out, one that would give one is named."""
    traits: ClassVar[tuple[Callable[..., Any] | ir.Predicate, ...]] = ()
    """Functions of one entity, in the model's language, that can tell wedges apart. Without any, every field can."""
    relief: ClassVar[Mapping[str, Callable[..., Any]]] = {}
    """For a liveness property, what a way out must reach, where ending its trigger would be an empty gain."""
    machines: ClassVar[tuple[tuple[type[Entity], str], ...] | None] = None
    """The sorts and fields whose state machines are worth a picture. None means every Enum field."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @classmethod
    def scenario(cls, tags: Tags) -> Scenario:
        marks = tuple(dict.fromkeys(tag for tag in tags if tag in cls.marks.values()))
        faults = tuple(sorted((tag for tag in tags if tag not in marks), key=cls.fault_order))
        marks = marks or ((cls.unmarked,) if cls.unmarked else ())
        return Scenario("+".join(marks + faults) or NO_FAULT, faults, marks)

    @classmethod
    def fault_order(cls, fault: str) -> tuple[int, str]:
        return 0, fault

    def name(self, entity: Ref) -> str:
        return entity.sort if self.problem.scope.sizes[entity.sort] == 1 else f"{entity.sort} {entity.slot}"

    def spell(self, value: object) -> str:
        if isinstance(value, Ref):
            return self.name(value)
        return str(value.value) if isinstance(value, Enum) else str(value).lower()

    def lane(self, taken: TakenStep) -> str:
        return taken.step.actor.name

    def order(self, lanes: Sequence[str]) -> Sequence[str]:
        """The lanes from left to right, given in order of appearance."""
        return lanes

    def text(self, taken: TakenStep) -> str:
        names = [self.name(taken.before.refs[a]) for a in taken.arguments if isinstance(a, Entity)]
        return (taken.step.doc or taken.step.name).rstrip(".") + (f" ({', '.join(names)})" if names else "")

    def arrows(self, taken: TakenStep) -> Sequence[Arrow]:
        return ()

    def changes(self, taken: TakenStep) -> Sequence[Change]:
        return [
            Change(self.name(entity), field, self.spell(before), self.spell(after))
            for entity, field, before, after in net_changes(taken)
        ]

    def is_added(self, entity: Ref, field: str, *values: object) -> bool:
        """Whether the field, or one of these values of it, is an extension's."""
        model = self.problem.model
        contents = contents_of(model.definition)
        return model.sorts[entity.sort].fields[field].added or any(contents.is_added(type(each)) for each in values)

    def crashed(self, taken: TakenStep) -> Sequence[str]:
        return ()

    def minor(self, taken: TakenStep) -> bool:
        return False

    def can_wait(self, taken: TakenStep) -> bool:
        """Whether a story reads better with this step as late as it can be. It is asked out of order."""
        return False

    def facts(self, taken: TakenStep) -> Sequence[Fact]:
        """Asked last about each taken, with `taken.after` entered."""
        return ()

    def culprit(self, property: str, entity: Entity) -> Entity:
        """The entity that is to blame when this one's goal stays unmet."""
        return entity

    def awaited(self, property: str, entity: Entity) -> Sequence[tuple[Callable[..., Any], Entity]] | None:
        """The steps whose failed guards say why nothing happens, each with its entity. None lets the checker pick."""
        return None

    def situation(self, property: str, entity: Entity) -> str:
        """Where an entity is stuck, as a clause. Wedges that differ in this are distinct, so it names no slot."""
        fields = self.problem.model.sorts[type(entity).__name__].fields.values()
        values = [f"{f.name} is {self.spell(vars(entity)[f.name])}" for f in fields if isinstance(f.type, ir.EnumType)]
        return f"a {type(entity).__name__} is stuck" + (f" while its {' and '.join(values)}" if values else "")

    def breach(self, property: str, taken: TakenStep) -> str:
        """How a step breaks a safety property, as a clause. It too sets failures apart, and names no slot.

        With none, the property's own meaning is told.
        """
        return ""

    def recipe(self, played: Sequence[TakenStep], scenario: Scenario) -> Sequence[str]:
        return ()


@cache
def narration_of(catalog: Catalog) -> type[Narrator]:
    module, model = catalog.part("narration"), catalog.model
    base: type[Narrator] = module.NARRATOR if module else Narrator
    marks = {step.name: step.tag for step in model.steps if step.tag}
    added = [wait.trait() for wait in added_waits(model)] if base.traits else []
    return type(base.__name__, (base,), {"marks": marks, "traits": (*base.traits, *added)})


def net_changes(taken: TakenStep) -> list[tuple[Ref, str, Any, Any]]:
    """Each field that ends the step with another value than it began with."""
    ends: dict[tuple[Ref, str], tuple[Any, Any]] = {}
    for entity, field, before, after in taken.outcome.changes:
        ends[entity, field] = (ends.get((entity, field), (before,))[0], after)
    return [(*place, before, after) for place, (before, after) in ends.items() if before != after]


def quote(text: str, location: ir.Location, above: int = 2, below: int = 1) -> Reason:
    """A reason with the model's source around it."""
    numbers = range(location.line - above, location.line + below + 1)
    lines = [linecache.getline(location.path, number) for number in numbers]
    indent = min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)
    code = "".join(line[indent:] if line.strip() else line for line in lines).strip("\n")
    return Reason(text, location.file, location.line, code)
