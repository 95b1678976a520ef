"""`serve --failure`: from the state that it starts in, a counterexample's own calls get its answers."""

import json

import pytest
from api.running import run
from fake.calling import PAYLOADS, InProcess, serving

from quiesce.api.choosing import choose
from quiesce.checker.explore import checking
from quiesce.model.fake.served import Counterexample


def played(catalog, contract, scopes, properties):
    found = checking.search(catalog, contract, scopes, properties, checking.Options(), every_failure=True)
    return [found.played(catalog, contract, scopes, failure) for failure in found.result.failures.values()]


def test_the_reported_wedge_is_the_one_that_check_tells():
    options = "reported", "--scope", "parked-cancel"
    listed = run("check", *options, "--json").json["properties"]["cancel-settles"]["failures"]
    with serving(*options, "--failure", listed[1]["id"]) as fake:
        failure = fake.about["failure"]
        assert failure["summary"] == listed[1]["story"]["summary"]
        assert failure["steps"][-1]["expect"] == {"status": 503, "code": "runtime_reconciliation_required"}
        for _ in range(2):
            turn = fake.turn(*(fake.state()["lease"][0][key] for key in ("harnessSessionId", "runtimeSessionId")))
            answers = turn.release(), turn.acquire(), turn.release()
            assert list(map(str, answers)) == ["503 runtime_reconciliation_required", "200", "200"]
            assert fake.state()["unmet"] == []
            fake.happen("reset")


def sent(turn, step):
    call = step.get("execution", "none")
    if step["call"] == "prepare":
        return turn.prepare(call.replace("execution", "call"), step["tool"])
    tools = {row["executionCallId"]: row["tool"] for row in turn.fake.state()["executions"]}
    turn.ids[call] = call
    turn.payloads[call] = turn.payloads.get(call.replace("execution", "call")) or json.dumps(
        PAYLOADS[tools.get(call, "file")]
    )
    if step["call"] == "status":
        return turn.status(call, **{"reconcile": "true"} if step.get("reconcile") else {})
    if step["call"] == "release-mount":
        return turn.release_mount("other" if step.get("superseded") else "claim")
    if step["call"] == "acquire":
        return turn.acquire(mountClaimId="claim")
    if step["call"] == "release" and step.get("cleanup"):
        return turn.release(cleanupBindingId="its-own", cleanupGeneration="1")
    method = getattr(turn, step["call"].replace("stop", "cancel"))
    return method(call) if step["call"] in ("start", "stop", "acknowledge") else method()


def replayed(contract, found):
    """Whether it had any call or event to replay."""
    example = Counterexample(found.steps, found.failure.story.loop)
    fake, turns, steps = InProcess(contract, failure=example), {}, example.steps()
    assert fake.broken() == []
    for step in steps:
        if "event" in step:
            fake.happen(**{key: value for key, value in step.items() if key != "repeats"})
            continue
        turn = turns.setdefault(step["runtimeSession"], fake.turn(step["session"], step["runtimeSession"]))
        expect = step["expect"] if step.get("fault") in (None, "worker-call") else {"status": 0}
        said = f"{expect['status']} {expect.get('code') or expect.get('state', '')}".strip()
        reply = sent(turn.on(step.get("broker", "A")), step)
        assert (str(reply.status) if step["call"] == "acknowledge" else str(reply)) == said, (found.failure.id, steps)
    assert fake.state()["scripted"] == [], found.failure.id
    if found.failure.property in ("no-release-without-quiescence", "no-writer-outlives-lease", "calls-run-in-order"):
        assert found.failure.property in fake.broken(), (found.failure.id, steps)
    return bool(steps)


def failures(contract, *scopes):
    catalog, chosen, scopes, _ = choose(None, contract, scopes=scopes)
    return played(catalog, chosen, scopes, [])


def test_a_fault_that_is_yet_to_come_is_scripted():
    catalog, contract, scopes, _ = choose(None, "landed", scopes=["parked-cancel"], faults=["lost-request:release"])
    found = played(catalog, contract, scopes, ["lease-returns"])[0]
    fake = InProcess(failure=Counterexample(found.steps, found.failure.story.loop))
    assert fake.state()["scripted"] == [{"event": "lost-request", "route": "release", "times": 1}]
    assert replayed("landed", found)


@pytest.mark.slow
@pytest.mark.parametrize("contract", ["reported", "latest"])
def test_every_failure_replays(contract):
    assert sum(replayed(contract, found) for found in failures(contract)) > 15
