"""The half of lease-returns that can be proved for any size. docs/findings.md says what prevents the other."""

from quiesce.checker.language import Assumption, Claim, Property, eventually
from quiesce.model.bounds import Rounds
from quiesce.model.broker.bindings import is_quiet
from quiesce.model.properties import A4
from quiesce.model.state import Turn, has_ended, has_running_process, holds_lease, is_kept_by_process
from quiesce.model.values import BindingState

ENDED_TURN_LETS_GO = Property("ended-turn-lets-go", "Once a Turn has ended, lease-returns holds of it.", (A4,))
A9 = Assumption("A9", "each tool round has one call, and no operator begins a recovery")
LIMITS = ((ENDED_TURN_LETS_GO, {"tool_rounds": Rounds.SINGLE_CALLS, "operator": False}, A9),)


@eventually(ENDED_TURN_LETS_GO)
def ended_holder_lets_go(t: Turn) -> Claim:
    return Claim(has_ended(t) and holds_lease(t), is_kept_by_process(t))


def has_live_worker(t: Turn) -> bool:
    return t.binding is not None and t.binding.worker_alive


def has_quiet_generation(t: Turn) -> bool:
    """Its lost worker's executions have been abandoned."""
    return t.binding is not None and t.binding.state is BindingState.LOST and is_quiet(t.binding)


RANKS = {ended_holder_lets_go: (has_live_worker, has_quiet_generation, has_running_process)}
