"""All that a rank for one goal can be made of: the model's own measures, nearby fields, and fair steps."""

import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import product
from typing import Any

from quiesce.checker import folding, ir
from quiesce.checker.errors import ModelError
from quiesce.checker.folding import and_, not_, or_, put
from quiesce.checker.language import Fair
from quiesce.checker.lifting import lift_predicate
from quiesce.checker.prove import dueness, notation
from quiesce.checker.prove.clauses import free_variables, sort_of, with_short_names
from quiesce.checker.prove.encoding import Encoding
from quiesce.checker.prove.rank import Helper, Measure, Order, Part, Rank, Wait

Function = Callable[..., Any]
FURTHEST = 2
"""How many references may lead from the goal's entity to the one that takes a step. A field is one nearer."""
SHORT = 10
"""The most nodes of a question that may be a part."""
_LINE = re.compile(r"(?P<what>.*?)(?: while (?P<context>.*) in \((?P<values>.*)\))?: (?P<order>.*)")


def is_present(path: ir.Expr) -> ir.Expr:
    """That no reference along a path is None."""
    if not isinstance(path, ir.Read):
        return ir.TRUE
    optional = isinstance(path.type, ir.RefType) and path.type.optional
    return and_(is_present(path.entity), not_(ir.Same(path, ir.Const(0, path.type))) if optional else ir.TRUE)


def _with_sorted_values(text: str) -> str:
    """A stored part is found by its text, which must not depend on the order in which an enum lists its members."""
    return re.sub(r"(?<= in \()[\w, ]+(?=\))", lambda listed: ", ".join(sorted(listed[0].split(", "))), text)


def _codes(measure: Measure, names: Sequence[str]) -> tuple[int, ...]:
    return tuple(code for code, name in enumerate(measure.names) if name in names)


class Vocabulary:
    def __init__(self, encoding: Encoding, goal: ir.Goal, functions: Sequence[Function]) -> None:
        self.model, self.sort, self._problem = encoding.model, goal.sort, encoding.problem
        self.entity = ir.Var(goal.sort[0].lower(), ir.RefType(goal.sort))
        self.pending = Measure("pending", self._about_entity(and_(goal.when, not_(goal.holds)), goal.variable))
        self.declared = [self._lift(function) for function in functions]
        self._helpers: dict[str, Helper | None] = {}

    def _about_entity(self, body: ir.Expr, parameter: ir.Var) -> ir.Expr:
        return folding.substitute(put(body, {parameter.name: self.entity}), folding.fixing(self._problem.settings))

    def _lift(self, function: Function) -> Measure:
        lifted = lift_predicate(self._problem.model, function)
        place = f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}"
        if [parameter.type for parameter in lifted.parameters] != [self.entity.type]:
            raise ModelError(f"{place}: {function.__name__} must take just the entity of its goal")
        if isinstance(lifted.body.type, ir.RefType):
            raise ModelError(f"{place}: a measure returns a bool or an Enum")
        doc = " ".join((inspect.getdoc(function) or "").split())
        return Measure(function.__name__, self._about_entity(lifted.body, lifted.parameters[0]), doc)

    def _paths(self, length: int) -> list[ir.Expr]:
        """From the entity, the shortest first. None comes back to a sort that it has passed."""
        paths: list[tuple[ir.Expr, list[str]]] = [(self.entity, [sort_of(self.entity)])]
        for path, sorts in paths:
            for field in self.model.sorts[sorts[-1]].fields.values() if len(sorts) <= length else ():
                if isinstance(field.type, ir.RefType) and field.type.sort not in sorts:
                    paths.append((ir.Read(path, sorts[-1], field.name, field.type), [*sorts, field.type.sort]))
        return [path for path, _ in paths]

    @cached_property
    def fields(self) -> list[Measure]:
        found = []
        for path in self._paths(FURTHEST - 1):
            for field in self.model.sorts[sort_of(path)].fields.values():
                read = ir.Read(path, sort_of(path), field.name, field.type)
                if not isinstance(field.type, ir.RefType):
                    names = notation.value_names(field.type)
                    absent = ir.Const(names.index(min(names)) if field.default is None else field.default, field.type)
                    value = folding.choose(is_present(path), read, absent, field.type)
                    found.append(Measure(notation.expression(read), value))
                elif field.type.optional:
                    found.append(Measure(f"{notation.expression(read)} is not None", is_present(read)))
        return found + self._questions()

    @property
    def measures(self) -> list[Measure]:
        return [*self.declared, *self.fields]

    def _questions(self) -> list[Measure]:
        """What the fair steps ask about the entities that belong to this one, such as whether any is active."""
        asked = dict.fromkeys(n for h in self.helpers for n in ir.expressions(h.due.expr) if isinstance(n, ir.Exists))
        direct = (with_short_names(node, self.entity) for node in asked if self._is_direct(node))
        return list({Measure(_with_sorted_values(notation.expression(node)), node): None for node in direct})

    def _is_direct(self, node: ir.Exists) -> bool:
        """It is short, and follows no reference, so it can be asked in any state."""
        parts = list(ir.expressions(node))
        direct = all(part.entity == node.variable for part in parts if isinstance(part, ir.Read))
        return direct and len(parts) <= SHORT and free_variables(node) == [self.entity]

    @cached_property
    def _calls(self) -> dict[str, tuple[int, tuple[Measure, ...]]]:
        """Each fair step with each choice of subjects, the nearest first."""
        paths, calls = [Measure(notation.expression(path), path) for path in self._paths(FURTHEST)], {}
        for index, step in enumerate(self.model.steps):
            types = [parameter.type for parameter in step.parameters if isinstance(parameter.type, ir.RefType)]
            fair = self._problem.fairness(step) is not Fair.NO
            for subjects in product(*([p for p in paths if p.expr.type == t] for t in types)) if fair else ():
                calls[f"{step.name}({', '.join(path.text for path in subjects)}) is due"] = index, subjects
        return dict(sorted(calls.items(), key=lambda call: call[0].count(".")))

    def _helper(self, text: str) -> Helper | None:
        if text in self._calls and text not in self._helpers:
            index, subjects = self._calls[text]
            step, paths = self.model.steps[index], [subject.expr for subject in subjects]
            ways = {way: dueness.when_due(step, way) for way in dueness.choices(step, paths)}
            ways = {way: due for way, due in ways.items() if due != ir.FALSE}
            due = and_(*map(is_present, paths), or_(*dict.fromkeys(ways.values())))
            self._helpers[text] = Helper(index, subjects, Measure(text, due, step.doc), tuple(ways)) if ways else None
        return self._helpers.get(text)

    @cached_property
    def helpers(self) -> list[Helper]:
        return [helper for text in self._calls if (helper := self._helper(text))]

    def read(self, lines: Iterable[str]) -> Rank:
        """As much of a stored rank as still means something in this model."""
        measures, parts = {measure.text: measure for measure in self.measures}, list[Part]()
        for line in filter(None, map(_LINE.fullmatch, lines)):
            if measure := measures.get(line["what"]):
                levels = (_codes(measure, level.split(" = ")) for level in line["order"].split(" > "))
                parts.append(Order(measure, tuple(filter(None, levels))))
            elif helper := self._helper(line["what"]):
                context = measures.get(line["context"])
                values = _codes(context, line["values"].split(", ")) if context else ()
                parts.append(Wait(helper, line["order"].startswith("True"), context, values))
        return tuple(parts)
