"""An example of a rule with its step. It does nothing until the rule is set. Edit it, or delete it."""

from quiesce.checker.language import Settings, require, rule, step
from quiesce.model.actors import Actor
from quiesce.model.broker.sessions import release
from quiesce.model.calls import call
from quiesce.model.routes import Delivery
from quiesce.model.rules import HARNESS, PROPOSED
from quiesce.model.state import Turn, holds_lease, is_blocked_by_design


class ExampleRules(Settings):
    retry_release: bool = rule(False, HARNESS, PROPOSED, "A blocked Turn with nothing in doubt sends release again.")


example = ExampleRules()


@step(Actor.HARNESS)
def blocked_turn_retries_release(t: Turn, delivery: Delivery) -> None:
    """The blocked Turn sends release again."""
    require(example.retry_release, "a blocked Turn never releases")
    require(t.blocked and holds_lease(t), "the Turn is not blocked with the lease")
    require(not is_blocked_by_design(t), "a capture is incomplete, or a call is uncertain")
    call(release, t, delivery)
