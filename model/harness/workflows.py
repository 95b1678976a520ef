"""Workflow Turns. Their script runs inside the Harness, so no execution row says that it has run."""

from quiesce.checker.language import Fair, Settings, require, rule, step

from ..actors import Actor
from ..rules import HARNESS, READ, cited
from ..state import Turn
from ..values import TerminalRecord, TurnStatus, Work


class WorkflowRules(Settings):
    workflow_turns: bool = rule(False, HARNESS, cited(READ, "#14387"), "A Turn can launch a workflow.")


workflow_rules = WorkflowRules()


def must_run_script(t: Turn) -> bool:
    return t.workflow and not t.scripted


@step(Actor.USER, Fair.NO)
def turn_is_a_workflow(t: Turn) -> None:
    """The Turn's input launches a workflow."""
    require(workflow_rules.workflow_turns, "this build has no workflows")
    require(t.status is TurnStatus.ACCEPTED and not (t.marked or t.workflow), "its input has been sent")
    t.workflow = True


@step(Actor.HARNESS)
def script_runs(t: Turn) -> None:
    """The Harness runs the workflow's script. Guess: the Turn then goes on like any other, tools included."""
    require(t.phase is Work.MODEL and must_run_script(t), "no script is about to run")
    require(t.ending is TerminalRecord.NONE, "the Turn has been aborted")
    t.scripted = True
    t.script_ran = True
