"""How fast `quiesce conform` is, and how many falsified runs it catches."""

import json
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import RIG, Measured, finish, quiesce, report

from quiesce.checker.conform import checking

TESTS = Path(__file__).resolve().parent.parent / "tests"
sys.path += [str(TESTS / "conform"), str(TESTS)]
generated, falsified, runs = map(import_module, ("generated", "falsified", "runs"))


def judged(folder: str, text: str, contract: str) -> Measured:
    """A generated log is healthy, so any verdict but `ok` ends the benchmark."""
    (path := Path(folder, "generated.jsonl")).write_text(text)
    return quiesce("conform", path, "--contract", contract, expect=(0,))


def long_logs(folder: str) -> None:
    short, long = generated.records(1_500), generated.records(15_000)
    for name, write in generated.FORMATS.items():
        events = sum(name == "native" or record.get("channel") == "broker" for record in long)
        tenth, whole = (judged(folder, write(records), "landed") for records in (short, long))
        report(f"conform: a healthy {name} log, {events:,} events", events / whole.seconds, "events/s", at_least=50_000)
        report("  its memory", whole.megabytes, "MB", at_most=1000)
        report("  as a multiple of the time for a tenth", whole.seconds / tenth.seconds, "x", at_most=10)
    polls = judged(folder, generated.native(generated.records(1, polls=2000)), "landed")
    report("conform: 2,000 identical status polls for each call", polls.seconds, "s", at_most=3)
    for sessions, turns in ((20, 5), (200, 1)):
        crowd = judged(folder, generated.native(generated.records(turns, sessions, 10)), "2026-10")
        report(f"conform: {sessions} concurrent Sessions over 10 Workspaces", crowd.seconds, "s")


def missing_lines(folder: str) -> None:
    for sessions, limit in ((8, 5), (50, 30)):
        for route in (":acquire", ":prepare", ":start", ":release"):
            text, lines = generated.without_one(generated.records(1, sessions), route, "native")
            (path := Path(folder, "generated.jsonl")).write_text(text)
            done = quiesce("conform", path, "--contract", "2026-10", "--json", expect=(1,))
            if json.loads(done.output)["runs"][0]["deviations"][0]["line"]["line"] not in lines:
                raise SystemExit(f"without one {route}, the wrong line is named")
            report(
                f"conform: {sessions} Sessions on one Workspace, one {route} removed", done.seconds, "s", at_most=limit
            )


def every_row() -> None:
    rows = {
        f"{Path(files).name} under {contract}": quiesce(
            "conform", *(RIG / file for file in files.split("+")), "--contract", contract, expect=(0, 1, 3)
        )
        for files, contract, *_ in runs.expected_rows("now", "defaults", "logs", "model")
    }
    slowest = max(rows, key=lambda name: rows[name].seconds)
    report(f"conform: the slowest of {len(rows)} rows, {slowest}", rows[slowest].seconds, "s", at_most=5)
    report("conform: the largest", max(each.megabytes for each in rows.values()), "MB", at_most=500)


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
    checking.DIAGNOSING = 0
    changed = falsified.falsifications(runs.recorded(RIG, row[0]))
    return [(what, str(runs.judged(run, row[1]).verdict)) for what, run in changed]


def falsified_runs() -> None:
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        found = [each for some in pool.map(verdicts, falsified.RUNS) for each in some]
    passed = Counter(what for what, verdict in found if verdict in ("ok", "blocked"))
    caught = sum(verdict in ("deviation", "violation") for _, verdict in found)
    report(f"conform: caught, of {len(found)} recorded runs with one fact falsified", 100 * caught / len(found), "%")
    report("conform: inconclusive", len(found) - caught - passed.total(), "runs")
    for what in sorted(passed.keys() & falsified.LEGAL):
        report(f"  passes although {what}", passed[what], "runs")
        print(f"    legal: {falsified.LEGAL[what]}")
    unexplained = sum(passed[what] for what in passed.keys() - falsified.LEGAL)
    report("conform: passes, and is not known to be legal", unexplained, "runs", at_most=0)


if __name__ == "__main__":
    if RIG.is_dir():
        every_row()
        recorded_runs()
        falsified_runs()
    else:
        print("The recorded runs are not at ../shared/rig, so they are not measured.")
    with TemporaryDirectory() as scratch:
        missing_lines(scratch)
        long_logs(scratch)  # Last, since a child's peak memory starts from this process's.
    finish()
