"""The proofs of liveness, each by a whole process: stored, and derived again after an edit."""

from pathlib import Path

from measure import finish, quiesce, report

for command in (
    "prove landed --scope parked-cancel --property cancel-settles",
    "prove recommended --property cancel-settles",
):
    report(command, quiesce(*command.split(), expect=(0,)).seconds, "s", at_most=10)
EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
APPROVAL = EXAMPLES / "approval"
ended = quiesce(
    "prove", "recommended", "--property", "ended-turn-lets-go", "--model", EXAMPLES / "ended-turns", expect=(0,)
)
report("prove recommended --property ended-turn-lets-go", ended.seconds, "s", at_most=10)
edited = quiesce("prove", "recommended", "--property", "cancel-settles", "--model", APPROVAL, expect=(0,))
report("prove recommended --property cancel-settles, with the tutorial's wait", edited.seconds, "s", at_most=120)
finish()
