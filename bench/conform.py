"""How fast `quiesce conform` is, and how many falsified runs it catches."""

import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import RIG, Measured, finish, quiesce, report

from quiesce.checker.conform import contracts, search

TESTS = Path(__file__).resolve().parent.parent / "tests"
sys.path += [str(TESTS / "conform"), str(TESTS)]
generated, falsified, runs = map(import_module, ("generated", "falsified", "runs"))

FALSIFIED = (
    ("takeover/h9-inflight-db-cancel-result.json", "landed"),
    ("takeover/h8-inflight-drop-continue-reply-result.json", "reported"),
    ("takeover/h8c-continuation-db-cancel-drop-reply-result.json", "candidate"),
    ("taps/core-base-1-broker-tap.jsonl", "landed"),
    ("lease/s3-lease.log", "landed"),
)


def judged(folder: str, text: str, contract: str) -> Measured:
    """A generated log is healthy, so any verdict but `ok` ends the benchmark."""
    (path := Path(folder, "generated.jsonl")).write_text(text)
    return quiesce("conform", path, "--contract", contract, expect=(0,))


def long_logs(folder: str) -> None:
    timed = []
    for turns in (1_500, 15_000):
        records = generated.records(turns)
        timed.append(judged(folder, generated.native(records), "landed"))
    rate = len(records) / timed[1].seconds
    report(f"conform: {turns:,} distinct Turns, {len(records):,} events", rate, "events/s", at_least=20_000)
    report("conform: the same, memory", timed[1].megabytes, "MB", at_most=1000)
    report(
        "conform: ten times the events, as a multiple of the time", timed[1].seconds / timed[0].seconds, "x", at_most=12
    )
    polls = judged(folder, generated.native(generated.records(1, polls=2000)), "landed")
    report("conform: 2,000 identical status polls for each call", polls.seconds, "s", at_most=3)
    for sessions, turns in ((20, 5), (200, 1)):
        crowd = judged(folder, generated.native(generated.records(turns, sessions, 10)), "2026-10")
        report(f"conform: {sessions} concurrent Sessions over 10 Workspaces", crowd.seconds, "s")


def recorded_runs() -> None:
    one = quiesce("conform", RIG / "takeover/h8-inflight-db-cancel-result.json", "--contract", "reported", runs=3)
    report("conform: one result file, pinned", one.seconds, "s", at_most=2)
    lease = quiesce("conform", RIG / "lease/s1-cand-maint.log", "--contract", "landed", runs=3)
    report("conform: the longest lease log, pinned", lease.seconds, "s", at_most=3)
    report("conform: every recorded run, unpinned", quiesce("conform", RIG).seconds, "s", at_most=60)
    fitted = quiesce("conform", RIG, "--contract", "any")
    report("conform: every recorded run, --contract any", fitted.seconds, "s", at_most=60)


def verdicts(row: tuple[str, str]) -> list[tuple[str, str]]:
    # Only the verdict counts here, not the rule that would explain a deviation or the deviations after the first.
    contracts.GLANCE = search.AFTER_A_DEVIATION = 0
    changed = falsified.falsifications(runs.recorded(RIG, row[0]))
    return [(what, str(runs.judged(run, row[1]).verdict)) for what, run in changed]


def falsified_runs() -> None:
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        found = [each for some in pool.map(verdicts, FALSIFIED) for each in some]
    missed = Counter(each for each in found if each[1] not in ("deviation", "violation"))
    passed = sum(count for (_, verdict), count in missed.items() if verdict != "inconclusive")
    report(
        f"conform: caught, of {len(found)} recorded runs with one fact falsified",
        100 - 100 * missed.total() / len(found),
        "%",
    )
    report("conform: of those, the share that no longer passes", 100 - 100 * passed / len(found), "%")
    for (what, verdict), count in sorted(missed.items()):
        report(f"  {verdict} although {what}", count, "runs")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        long_logs(scratch)
    if RIG.is_dir():
        recorded_runs()
        falsified_runs()
    else:
        print("The recorded runs are not at ../shared/rig, so they are not measured.")
    finish()
