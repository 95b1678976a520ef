"""`quiesce ask`, `why` and `check --show`: the first use, with an empty cache, and then other questions."""

import os
from tempfile import TemporaryDirectory

from measure import finish, quiesce, report

with TemporaryDirectory() as cache:
    os.environ["XDG_CACHE_HOME"] = cache
    for contract in ("landed", "latest"):
        for command, seconds in (
            (f"ask {contract} --given turn=RUNNING", None),
            (f"ask {contract} --given turn=CANCELLING --given execution=UNKNOWN --after broker-crash", 10),
            (f"ask {contract} --given lease=held", 10),
            (f"ask {contract} --given lease=held --after owner-death --after worker-crash", 10),
            (f"ask {contract} --given turn=COMPLETED --given runtime-session=ACQUIRING", 10),
            (f"why runtime_session_busy --contract {contract}", None),
            (f"why runtime_reconciliation_required --contract {contract}", 10),
            (f"why hosted_turn_recovery_required --contract {contract}", 10),
            (f"check {contract} --show cancel-settles/2", 2),
        ):
            report(command, quiesce(*command.split()).seconds, "s", at_most=seconds)
finish()
