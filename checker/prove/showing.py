"""Shows an induction failure as a state before and after, cut down to what causes it."""

from enum import Enum

from quiesce.checker import ir, plain
from quiesce.checker.plain import Ref, World
from quiesce.checker.problem import State
from quiesce.checker.prove.causes import Cause, entity_of
from quiesce.checker.prove.clauses import Clause, free_variables
from quiesce.checker.prove.discovery import Failure
from quiesce.checker.prove.induction import step_at
from quiesce.checker.results.prove import EntityState, InductionFailure
from quiesce.checker.results.story import Change


def _word(value: object) -> str:
    if isinstance(value, Ref):
        return f"{value.sort} {value.slot}"
    return value.name if isinstance(value, Enum) else str(value).lower()


def show(failure: Failure) -> InductionFailure:
    problem, claim, arguments = failure.problem, failure.claim, failure.action.arguments
    step = step_at(problem.model, failure.action.step)
    outcome = plain.run(problem, failure.state, step, arguments, budgeted=failure.bounded)
    assert outcome.target is not None
    if (literals := failure.cause) is None:
        cause = Cause(problem, failure.bounded, failure.state, step, arguments)
        own, others = cause.of_violation(claim.violation) if isinstance(claim, Clause) else cause.of_property(claim)
        literals = own + others
    relevant: dict[Ref, set[str]] = {ref: set(problem.model.sorts[ref.sort].fields) for ref in outcome.created}
    for literal in literals:
        named = {variable: relevant.setdefault(entity_of(variable), set()) for variable in free_variables(literal)}
        for part in (literal, *ir.expressions(literal)):
            if isinstance(part, ir.Read) and isinstance(part.entity, ir.Var) and part.entity in named:
                named[part.entity].add(part.field)
    for change in outcome.changes:
        relevant.setdefault(change.entity, set()).add(change.field)

    def entities(state: State) -> tuple[EntityState, ...]:
        world = World(problem, state)
        return tuple(
            EntityState(
                _word(ref), tuple((f, _word(world.export(v))) for f, v in vars(entity).items() if f in relevant[ref])
            )
            for ref, entity in world.entities.items()
            if ref in relevant
        )

    world = World(problem, failure.state)
    given = zip(step.parameters, arguments, strict=True)
    return InductionFailure(
        step.name,
        step.doc,
        tuple((p.name.rstrip("_"), _word(world.export(world.decode(p.type, code)))) for p, code in given),
        claim.words if isinstance(claim, Clause) else claim,
        entities(failure.state),
        entities(outcome.target),
        tuple(Change(_word(c.entity), c.field, _word(c.before), _word(c.after)) for c in outcome.changes),
        failure.path is not None,
    )
