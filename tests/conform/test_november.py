"""Broker taps as November's builds would leave them. They are generated: no recorded run of those builds is known."""

import json

import pytest
from conform.runs import judged, written

from quiesce.model.routes import BROKER_PREFIX

ACQUIRED = ("runtimes:warm 200", "tool-sessions:acquire 200")
RAN = (*ACQUIRED, "executions:prepare 200", "executions/e1:start 200", "GET executions/e1 200")
LOST_RELEASE = "tool-sessions/r1:release lost"
HANDBACK, RELEASE = "tool-sessions/r1:release-mount 200", "tool-sessions/r1:release 200"


def tap(*calls):
    lines = []
    for number, call in enumerate(calls):
        path, answer = call.removeprefix("GET ").split()
        line = {
            "t": 1000 + 100 * number,
            "m": "GET" if call.startswith("GET") else "POST",
            "p": f"{BROKER_PREFIX}/{path}",
        }
        lines.append(line | ({"error": "socket hang up"} if answer == "lost" else {"ms": 5, "s": int(answer)}))
    return written("".join(json.dumps(line) + "\n" for line in lines))


@pytest.mark.parametrize("contract", [["2026-11"], ["2026-11", "lease_is_exclusive=true"], [None]], ids=str)
def test_a_failed_payment_returns_the_mount_and_is_paid_later(contract):
    result = judged(tap(*RAN, LOST_RELEASE, HANDBACK, RELEASE), *contract)
    assert (result.verdict, len(result.contracts)) == ("ok", 1) and result.contract.startswith("2026-11")


def test_an_earlier_build_has_no_handback():
    assert judged(tap(*RAN, LOST_RELEASE, HANDBACK, RELEASE), "2026-10").verdict == "deviation"


def test_a_handback_under_an_active_call_is_a_deviation():
    assert judged(tap(*ACQUIRED, "executions:prepare 200", HANDBACK), "2026-11").verdict == "deviation"


def test_a_member_that_has_yet_to_let_go_is_no_pass():
    assert judged(tap(*RAN, LOST_RELEASE), "2026-11").verdict == "inconclusive"
