"""`quiesce check`, each as a whole process."""

import json

from measure import finish, quiesce, report

for contract in ("reported", "landed"):
    small = quiesce("check", contract, "--scope", "parked-cancel", runs=3)
    report(f"check {contract} --scope parked-cancel", small.seconds, "s", at_most=2)
for scope, seconds in (("shell", 10), ("shell-faults", None), ("takeover", 60)):
    run = quiesce("check", "--scope", scope, "--json")
    name = f"check --scope {scope}, every property, {json.loads(run.output)['states']:,} states"
    report(name, run.seconds, "s", at_most=seconds)
    report(f"check --scope {scope}, peak memory", run.megabytes, "MB", at_most=4000)
finish()
