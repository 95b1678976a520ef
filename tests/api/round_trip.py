"""One random case of the round trip: a walk, the logs that it would leave, and what the checker makes of them."""

import copy
from dataclasses import replace
from functools import cache

from api.history import history_of, rows
from api.oracle import Oracle
from api.result_files import result_file
from api.walks import CATALOG, free_walk, rig_walk

from api import call_logs, lease_logs
from quiesce.checker.conform.checking import judge
from quiesce.model.routes import Channel
from quiesce.traces.events import Stated
from quiesce.traces.reading import read_text

TAKEOVER_CONTRACTS = ("landed", "reported", "candidate", "2026-10", "2026-11")
LEASE_CONTRACTS = ("landed", "reported", "lease-base")
POINTS = ("first-round", "before-checkpoint", "in-flight", "tool-running", "in-flight-settled", "continuation")
RIG_FAULTS = """lost-reply:load lost-request:load lost-reply:cancel lost-reply:continue lost-request:start
    lost-request:status lost-request:release lost-reply:acquire store-read store-write:terminal cut-stream""".split()
CALL_WRITERS = {
    "native": call_logs.native,
    "paired-tap": call_logs.paired_tap,
    "compact-tap": call_logs.compact_tap,
    "coordinator-tap": call_logs.coordinator_tap,
    "harness-log": call_logs.harness_log,
    "spring-log": call_logs.spring_log,
    "runner-dump": call_logs.runner_dump,
}
LEASE_WRITERS = {
    "lease-timed": lease_logs.timed_log,
    "lease-bracketed": lease_logs.bracketed_log,
    "command-output": lease_logs.command_output,
    "recovery-driver": lease_logs.recovery_driver,
}
SHOW_THE_LEASE = ("rig-result", "native", "paired-tap", "compact-tap", "lease-timed")
FORMATS = ("rig-result", *CALL_WRITERS, *LEASE_WRITERS)


def written(random, format):
    """A behaviour of some contract, and its log. The log is empty if the format shows nothing of it."""
    if format in LEASE_WRITERS:
        contract = random.choice(LEASE_CONTRACTS if format.startswith("lease") else ["landed"])
        drill = lease_logs.random_drill(random, contract)
        return drill.walk, LEASE_WRITERS[format](drill)
    contract = random.choice(TAKEOVER_CONTRACTS)
    if format == "rig-result":
        fault = random.choice([None, *RIG_FAULTS])
        walk = rig_walk(contract, random.choice(POINTS), random.random() < 0.5, fault, random.randint(2, 4))
        return walk, result_file(history_of(walk))
    sessions = random.choice([1, 1, 2]) if format in ("native", "paired-tap", "compact-tap") else 1
    walk = free_walk(random, contract, sessions, faults=random.randint(0, 2))
    return walk, CALL_WRITERS[format](history_of(walk))


def judged(text, contract, stated=Stated()):  # noqa: B008
    return judge(CATALOG, replace(read_text(text, "generated"), stated=stated), CATALOG.contract(contract), timeout=100)


def untrue(result, walk, format):
    """What the verdict says that the walk itself contradicts, or ""."""
    broken = {name for moment in walk.moments for name in moment.outcome.broken}
    liveness = {goal.property for goal in CATALOG.model.goals}
    if result.verdict == "deviation":
        return result.summary
    if invented := set(result.breaks) - liveness - broken:
        return f"the walk does not break {invented}"
    held = any(t.member or t.session.workspace.holder for t in rows(walk.world(), "Turn"))
    return "it is ok, but the lease is held" if result.verdict == "ok" and held and format in SHOW_THE_LEASE else ""


def broker_records(random, contract):
    walk = free_walk(random, contract, deaths=random.randint(0, 1), faults=0)
    return call_logs.native_records(history_of(walk), (Channel.BROKER,))


def falsified(random, records):
    """The records with one fact changed, or None if they hold no Broker call."""
    records = copy.deepcopy(records)
    calls = [record for record in records if record["type"] == "call"]
    if not calls:
        return None
    call, how = random.choice(calls), random.choice(["drop", "repeat", "answer", "state", "lease", "row"])
    rows = [record for record in records if record.get("kind") == "execution"]
    polls = [record for record in calls if "status.state" in record["facts"]]
    if how == "drop" and len(calls) > 1:
        records.remove(call)
    elif how == "repeat" and not call["path"].endswith(":prepare"):  # The oracle's rounds have one call.
        records.insert(records.index(call) + 1, call | {"start": call["end"] + 1, "end": call["end"] + 2})
    elif how == "state" and polls:
        facts = random.choice(polls)["facts"]
        facts["status.state"] = random.choice(sorted({"prepared", "executing", "settled"} - {facts["status.state"]}))
    elif how == "lease":
        held = {"holderKey": "f" * 64, "runtimeSessionId": call["facts"]["runtimeSessionId"]}
        records[-1]["facts"] = dict.fromkeys(held) if records[-1]["facts"]["holderKey"] else held
    elif how == "row" and rows:
        facts = random.choice(rows)["facts"]
        states = sorted({"PREPARED", "EXECUTING", "SETTLED", "UNKNOWN"} - {facts["state"]})
        facts |= random.choice(
            [{"state": random.choice(states)}, {"dispatchGeneration": facts["dispatchGeneration"] + 1}]
        )
    else:
        refusals = [(404, "runtime_session_not_found"), (409, "runtime_session_busy"), (409, "workspace_busy")]
        call["status"], call["code"] = random.choice([each for each in refusals if each[1] != call["code"]])
        call["facts"].pop("status.state", None)
    return records


@cache
def oracle_for(contract):
    return Oracle(contract, max_faults=1)


def disagreement(records, contract):
    """The verdict, and how the two differ on the fewest unlogged faults, as far as the oracle looks."""
    result = judged(call_logs.joined(records), contract, Stated("one", "one", "on-time", 0))
    fewest = oracle_for(contract).fewest_faults(records)
    faults = [name for name in result.assumed if name != "cancel"]
    found = None if result.verdict == "deviation" or len(faults) > 1 else len(faults)
    return result.verdict, "" if found == fewest else f"the oracle needs {fewest}, and the checker {result.assumed}"
