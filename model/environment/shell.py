"""What a Shell call leaves behind. Only a background call's process can be seen: a descendant is ghost state."""

from quiesce.checker.language import Fair, require, step

from ..actors import Actor
from ..state import Binding, Execution, Turn
from ..values import Capture, ExecutionState, Process, Stop, WorkerCall


def end_descendant(e: Execution) -> None:
    e.child_alive = False
    e.child_in_group = False
    e.child_holds_pipe = False
    e.child_writes = False


def end_descendants(b: Binding) -> None:
    for e in Execution:
        if e.turn.binding is b:
            end_descendant(e)


def end_process(e: Execution) -> None:
    if e.process is Process.RUNNING:
        e.process = Process.EXITED


def stop_processes(t: Turn) -> None:
    for e in Execution:
        if e.turn is t:
            end_process(e)


def end_processes(b: Binding) -> None:
    for e in Execution:
        if e.turn.binding is b:
            end_process(e)


def forget_call(e: Execution) -> None:
    """The worker's record of a call dies with it. A Shell leader that outlives it counts as the descendant."""
    if e.call is not WorkerCall.NONE:
        e.stop = Stop.NONE
    e.call = WorkerCall.NONE
    e.publisher_lost = False
    if e.state is not ExecutionState.SETTLED:
        e.capture = Capture.NONE


def end_worker(b: Binding) -> None:
    b.worker_alive = False
    for e in Execution:
        if e.turn.binding is b:
            forget_call(e)


@step(Actor.WORKER, Fair.NO)
def shell_forks(e: Execution, in_group: bool, holds_pipe: bool, writes: bool) -> None:
    """The Shell command starts a background process."""
    require(e.call is WorkerCall.SHELL_RUNNING, "no Shell leader is running")
    require(not e.child_alive, "it has a descendant already")
    e.child_alive = True
    e.child_in_group = in_group
    e.child_holds_pipe = holds_pipe
    e.child_writes = writes


@step(Actor.WORKER, Fair.NO)
def descendant_closes_pipes(e: Execution) -> None:
    """The descendant closes its pipes, and lives on."""
    require(e.child_holds_pipe, "nothing holds a pipe")
    e.child_holds_pipe = False


@step(Actor.WORKER, Fair.NO)
def descendant_exits(e: Execution) -> None:
    """The descendant exits. It need never do so."""
    require(e.child_alive, "no descendant is alive")
    end_descendant(e)


@step(Actor.WORKER, Fair.NO)
def background_process_exits(e: Execution) -> None:
    """The background process exits. It need never do so."""
    require(e.process is Process.RUNNING, "no background process is running")
    end_process(e)
