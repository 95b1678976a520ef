"""A function of the model with all its arguments, as a driver names it. It can be run plain, or lifted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from quiesce.checker import folding, ir, plain
from quiesce.checker.language import Handler, Value
from quiesce.checker.language.state import running
from quiesce.checker.lifting.model import lift_action, lift_predicate
from quiesce.checker.plain import Outcome, Ref
from quiesce.checker.problem import Problem, State, values_of


class Action(NamedTuple):
    function: Callable[..., Any]
    handler: Handler | None
    """The function's first argument, if it takes one of these."""
    arguments: Mapping[str, Value | Ref | None]
    cost: int
    """Sequences are made of cheap actions where they can be."""
    spelled: Mapping[str, Any]
    only_if: Callable[[Any], bool] | None = None
    """What must be true of each of its entities of this function's sort."""


class Move(NamedTuple):
    step: ir.Step
    arguments: tuple[int, ...]
    cost: int

    def entities(self) -> tuple[int, ...]:
        pairs = zip(self.step.parameters, self.arguments, strict=True)
        return tuple(slot for parameter, slot in pairs if isinstance(parameter.type, ir.RefType))


def moves_of(model: ir.Model, actions: Sequence[Action]) -> list[Move]:
    steps = {key: _lifted(model, action) for key, action in {action[:2]: action for action in actions}.items()}

    def code(parameter: ir.Var, action: Action) -> int:
        value = action.arguments[parameter.name.removesuffix("_")]
        if isinstance(parameter.type, ir.RefType):
            return value.slot if isinstance(value, Ref) else 0
        return values_of(parameter.type).index(value)

    return [Move(steps[a[:2]], tuple(code(p, a) for p in steps[a[:2]].parameters), a.cost) for a in actions]


def _lifted(model: ir.Model, action: Action) -> ir.Step:
    step = lift_action(model, action.function, action.handler)
    if action.only_if is None:
        return step
    condition = lift_predicate(model, action.only_if)
    (subject,) = condition.parameters
    each = (folding.put(condition.body, {subject.name: p}) for p in step.parameters if p.type == subject.type)
    return replace(step, body=(ir.Require(folding.and_(*each), "", step.location), *step.body))


def applied(model: ir.Model, function: Callable[..., Any], entity: Ref) -> ir.Expr:
    """A question about one entity, as an expression."""
    lifted = lift_predicate(model, function)
    (parameter,) = lifted.parameters
    return folding.put(lifted.body, {parameter.name: ir.Const(entity.slot, parameter.type)})


def perform_action(problem: Problem, state: State, action: Action) -> Outcome:
    def act() -> None:
        world: Any = running[-1]
        given = {name: world.entities[v] if isinstance(v, Ref) else v for name, v in action.arguments.items()}
        action.function(*([] if action.handler is None else [action.handler]), **given)

    return plain.perform(problem, state, act)


def is_switched_off(problem: Problem, function: Callable[..., Any]) -> bool:
    """Whether the contract alone refuses it, in every state."""
    body = folding.substitute_block(lift_action(problem.model, function).body, folding.fixing(problem.settings))
    return any(isinstance(node, ir.Require) and node.condition == ir.FALSE for node in body)
