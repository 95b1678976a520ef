"""The execution boundary: a unit that no descendant can leave, and whose emptiness the kernel reports."""

from quiesce.checker.language import require, step

from ..actors import Actor
from ..broker.bindings import is_unattended, mark_lost
from ..environment.shell import end_descendant, end_descendants, end_processes, end_worker
from ..rules import rules
from ..state import Binding, Execution, Turn, is_open_ended
from ..values import SERVING, BindingState, ExecutionState, Loss, Process, StopEvidence, Unit, WorkerCall

NO_BOUNDARY = "there is no execution boundary"


@step(Actor.BROKER)
def kill_unit(t: Turn) -> None:
    """The Broker kills what a Shell call has left in the unit: at any time after the call, and before a release."""
    require(rules.execution_boundary, NO_BOUNDARY)
    require(t.unit is Unit.USED, "there is nothing to kill")
    require(not any(e.turn is t and e.call is WorkerCall.SHELL_RUNNING for e in Execution), "a call is running")
    t.unit = Unit.KILLED


@step(Actor.HOST)
def unit_empties(t: Turn) -> None:
    """The kernel reports the unit empty. The kill alone proves nothing."""
    require(t.unit is Unit.KILLED, "the unit has not been killed")
    for e in Execution:
        if e.turn is t:
            end_descendant(e)
    t.unit = Unit.EMPTY


def is_in_doubt(e: Execution) -> bool:
    return e.state is ExecutionState.UNKNOWN or is_open_ended(e)


@step(Actor.BROKER)
def retire_generation(b: Binding) -> None:
    """The Broker kills a worker that has an incomplete capture or an UNKNOWN call."""
    require(rules.execution_boundary, NO_BOUNDARY)
    require(b.state in SERVING and not b.rebooted and is_unattended(b), "the binding is not in service")
    require(any(e.turn.binding is b and is_in_doubt(e) for e in Execution), "nothing about it is in doubt")
    end_worker(b)
    mark_lost(b, Loss.PROCESS_EXIT)


def has_empty_units(b: Binding) -> bool:
    """A background process has a unit of its own."""
    background = any(e.turn.binding is b and e.process is Process.RUNNING for e in Execution)
    return not background and all(t.unit is Unit.EMPTY for t in Turn if t.binding is b)


@step(Actor.HOST)
def orphaned_units_empty(b: Binding) -> None:
    """The units of a worker that is gone are all killed, and the kernel reports them empty."""
    require(rules.execution_boundary, NO_BOUNDARY)
    require(not (b.worker_alive or has_empty_units(b)), "the worker is alive, or has left nothing")
    end_descendants(b)
    end_processes(b)
    for t in Turn:
        if t.binding is b:
            t.unit = Unit.EMPTY


@step(Actor.BROKER)
def take_empty_unit_as_proof(b: Binding) -> None:
    """The empty units of a worker that is gone become stop evidence."""
    require(rules.execution_boundary, NO_BOUNDARY)
    require(
        b.state is BindingState.LOST and b.stop is StopEvidence.NONE and is_unattended(b), "the binding needs no proof"
    )
    require(not b.rebooted, "the original unit went with the reboot")
    require(not b.worker_alive and has_empty_units(b), "a unit is not empty")
    b.stop = StopEvidence.EMPTY_UNIT
