"""Who takes steps. An owner is one coordinator, one Broker and one Harness."""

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
