"""`quiesce check`, each as a whole process."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import finish, quiesce, report

# Two Sessions of two rounds each need a fourth Execution. With all of the scope's faults, they would not fit in memory.
BUSY = """format = 1
extends = "takeover"
faults = [
    { kinds = ["owner-death"], count = 2 },
    { kinds = ["lost-request", "lost-reply", "time-out", "store-read", "store-write", "worker-call"], count = 1 },
]
sizes = { Execution = 4 }
options = { busy_neighbours = true }
"""

report("quiesce --help", quiesce("--help", runs=5).seconds, "s", at_most=0.3)
for contract in ("reported", "landed"):
    small = quiesce("check", contract, "--scope", "parked-cancel", runs=3)
    report(f"check {contract} --scope parked-cancel", small.seconds, "s", at_most=2)
ORDINARY = dict.fromkeys(("rounds", "approvals", "coordinator", "dispatch", "grants"), 20)
for scope, seconds in ({"shell": 10, "shell-faults": None, "takeover": 60} | ORDINARY).items():
    run = quiesce("check", "--scope", scope, "--json")
    name = f"check --scope {scope}, every property, {json.loads(run.output)['states']:,} states"
    report(name, run.seconds, "s", at_most=seconds)
    report(f"check --scope {scope}, peak memory", run.megabytes, "MB", at_most=4000)
refuted = quiesce("check", "landed", "--property", "no-release-without-quiescence", expect=(1,), runs=3)
report("check landed, a property with a stored counterexample", refuted.seconds, "s", at_most=3)
report("check landed, every scope", quiesce("check", "landed", expect=(1,)).seconds, "s", at_most=60)
whole = quiesce("check", "recommended", expect=(0,))
report("check recommended, every scope", whole.seconds, "s")
report("check recommended, peak memory", whole.megabytes, "MB", at_most=4000)
with TemporaryDirectory() as folder:
    (scope_file := Path(folder, "busy.toml")).write_text(BUSY, encoding="utf-8")
    busy = quiesce("check", "--scope", scope_file, "--json", expect=(1,))
    found = json.loads(busy.output)
    if any(each["verdict"] == "inconclusive" for each in found["properties"].values()):
        raise SystemExit("the search of takeover with busy_neighbours was cut short")
    report(f"takeover with busy_neighbours, every property, {found['states']:,} states", busy.seconds, "s", at_most=60)
    report("takeover with busy_neighbours, peak memory", busy.megabytes, "MB", at_most=2000)
    known = Path(folder, "known.toml")
    quiesce("check", "latest", "--write-baseline", known, expect=(1,))
    plain = quiesce("check", "latest", expect=(1,))
    excused = quiesce("check", "latest", "--baseline", known, expect=(0,)).seconds
    report("check latest, every scope", plain.seconds, "s", at_most=90)
    report("check latest, peak memory", plain.megabytes, "MB", at_most=3000)
    report("check latest with a baseline of all its failures, as a multiple", excused / plain.seconds, "x", at_most=1.1)
finish()
