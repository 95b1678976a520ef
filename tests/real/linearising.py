"""Is there an order of a recorded history in which the model's own functions give every answer that was recorded?"""

from functools import cache

from real.lease_sql import SESSIONS

from quiesce.checker import plain
from quiesce.checker.catalog import Catalog
from quiesce.checker.language import emit, new, require
from quiesce.checker.problem import Problem, Scope
from quiesce.model.broker import provisioning, sessions
from quiesce.model.operator import complete as operator_complete
from quiesce.model.operator import prepare as operator_prepare
from quiesce.model.routes import Answer
from quiesce.model.state import Execution, Owner, Session, Turn, Workspace, holds_lease
from quiesce.model.values import Audit, Capture, Command, ExecutionState, StopEvidence

CATALOG = Catalog("quiesce.model")
SIZES = dict.fromkeys(CATALOG.model.sorts, SESSIONS) | {"Owner": 1, "Workspace": 1}
PROBLEM = Problem(CATALOG.model, CATALOG.contract("landed"), Scope("sql", SIZES))
ANSWERS = {Answer.OK: "ok", Answer.COMMAND_DONE: "ok", Answer.WORKSPACE_BUSY: "busy"}


def set_up():
    owner, workspace = new(Owner), new(Workspace)
    for _ in range(SESSIONS):
        session = new(Session, workspace=workspace, owner=owner)
        session.turn = new(Turn, session=session)
        provisioning.check_binding(owner, session, False)
        new(Execution, turn=session.turn, shell=True, state=ExecutionState.SETTLED, capture=Capture.PRODUCER_LOST)


def claim(t):
    emit(answer=sessions.acquire(t.session.owner, t, False))


def release(t):
    emit(answer=sessions.release(t.session.owner, t, False))


def prepare(t):
    if t.session.binding.audit is Audit.NONE:
        operator_prepare.operator_prepares(t.session.binding)
    else:
        operator_prepare.operator_prepares_in_vain(t.session.binding, True)


def at_step(b, command, step):
    """One step of `complete`, which emits only to refuse."""
    b.command = command
    step(b)
    if b.command is not Command.NONE:
        emit(answer=Answer.OK)
    b.command = Command.NONE


def mark_lost(t):
    require(t.session.binding.audit is Audit.PREPARED, "complete needs an audit row")
    at_step(t.session.binding, Command.MARK_LOST, operator_complete.complete_marks_lost)


def clear(t):
    require(t.session.binding.stop is StopEvidence.OPERATOR, "complete has not got past C4")
    at_step(t.session.binding, Command.CLEAR, operator_complete.complete_clears_holder)


STEPS = {step.__name__: step for step in (claim, release, prepare, mark_lost, clear)}


def _run(state, function):
    return plain.perform(PROBLEM, state, function)


@cache
def _apply(state, name, session):
    if name == "read":
        return state, plain.evaluate(
            PROBLEM, state, lambda: next((n for n, t in enumerate(Turn) if holds_lease(t)), None)
        )
    outcome = _run(state, lambda: STEPS[name](list(Turn)[session]))
    if outcome.target is None:
        return state, "unavailable"
    return outcome.target, ANSWERS.get(outcome.emissions[-1]["answer"], "unavailable")


def conforms(history):
    start = (frozenset(range(len(history))), _run(PROBLEM.layout.initial, set_up).target)
    waiting, seen = [start], {start}
    while waiting:
        left, state = waiting.pop()
        if all(history[at].answer == "unknown" for at in left):
            return True
        first_end = min(history[at].end for at in left)
        # The last one pushed is tried first, and that should be one whose answer is known.
        for at in sorted(left, key=lambda at: -history[at].end):
            operation = history[at]
            if operation.start <= first_end:
                target, answer = _apply(state, operation.name, operation.session)
                useful = target != state if operation.answer == "unknown" else answer == operation.answer
                if useful and (place := (left - {at}, target)) not in seen:
                    seen.add(place)
                    waiting.append(place)
    return False
