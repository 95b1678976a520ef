"""The stored proofs that a cancel settles, each checked by a whole process."""

from measure import finish, quiesce, report

for command in (
    "prove landed --scope parked-cancel --property cancel-settles",
    "prove recommended --property cancel-settles",
):
    report(command, quiesce(*command.split(), expect=(0,)).seconds, "s", at_most=10)
finish()
