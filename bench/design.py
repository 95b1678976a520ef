"""`quiesce diff` and `quiesce repair`, each as a whole process."""

from measure import finish, quiesce, report

for command, seconds in (
    ("diff reported candidate --scope parked-cancel", 10),
    ("diff landed candidate --scope parked-cancel --fault lost-request:status", 10),
    ("diff landed 2026-10", 45),
    ("diff 2026-10 2026-11", 120),
    ("diff guarded landed", None),
    ("repair reported --scope parked-cancel --property cancel-settles", 60),
    ("repair reported --scope parked-cancel --property cancel-settles --fault lost-request:status", 60),
    ("repair reported --scope shell --property lease-returns", 60),
):
    report(command, quiesce(*command.split()).seconds, "s", at_most=seconds)
finish()
