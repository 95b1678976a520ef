from quiesce.checker.language import Fair, replaces, require, step, volatile
from quiesce.model.actors import Actor
from quiesce.model.harness.turn import begin_tool, fail
from quiesce.model.state import Turn
from quiesce.model.values import Memory, WorkPhase


class Approval(WorkPhase):
    WAITING = "waiting for approval"


class AskingTurn(Turn):
    approved: bool = volatile(False, Memory.HANDLER)


@replaces(begin_tool)
def ask_first(t: AskingTurn) -> None:
    if t.approved:
        t.approved = False
        begin_tool(t)
    else:
        t.phase = Approval.WAITING


@step(Actor.USER, Fair.NO)
def user_approves(t: AskingTurn) -> None:
    """The user approves the tool."""
    require(t.phase is Approval.WAITING and not t.approved, "nobody has been asked")
    t.approved = True


@step(Actor.HARNESS)
def approved_tool_begins(t: AskingTurn) -> None:
    """The Turn goes on with the approved tool."""
    require(t.phase is Approval.WAITING and t.approved, "the user has not approved the tool")
    begin_tool(t)


@step(Actor.HARNESS)
def approval_expires(t: AskingTurn) -> None:
    """The request for approval expires, and the Turn fails."""
    require(t.phase is Approval.WAITING, "nobody has been asked")
    fail(t)
