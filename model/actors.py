"""Who takes steps, and what else can be declared of a step. An owner is one coordinator, one Broker and one Harness."""

from enum import Enum

from quiesce.checker.language import Party


class Actor:
    COORDINATOR = Party("coordinator")
    HARNESS = Party("Harness")
    BROKER = Party("Broker")
    WORKER = Party("worker", environment=True)
    """The worker and the processes that it starts."""
    MODEL = Party("model", environment=True)
    HOST = Party("host", environment=True)
    """Clocks, the network, the kernel, and whatever makes a process die."""
    USER = Party("user", environment=True, person=True)
    OPERATOR = Party("operator", environment=True, person=True)


class Is(Enum):
    """Facts for `@step`. Stories and the log mapping read them, and searches do not."""

    ARRIVAL = "it starts a Turn"
    CLIENT_REQUEST = "a client other than the coordinator sends it"
    RIG_ONLY = "only a client that talks to the Harness itself can take it, so it is no way out for a user"
    PART_OF_COMPLETE = "the operator's complete takes it"
    END_OF_REQUEST = "it answers, or gives up on, a request that an earlier step sent"
    ROUTINE = "a short story leaves it out, as long as nothing goes wrong in it"
    SLOW = "it may wait for longer than a rig does before a sample"
    UNLOGGED = "it is the coordinator's own, and only a tap on the coordinator can tell when it is taken"
    REACTION = "to a Broker tap, a slow one looks like a quick one to something that came later"
    STREAM_OPENING = "it can go unlogged where requests do not, because a stream is logged when it ends"
