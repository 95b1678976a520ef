"""Whatever is done to a run's events, judging it ends in a verdict."""

from dataclasses import replace
from unittest.mock import patch

import pytest
from conform.runs import judged, recorded
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import RANDOMS

from quiesce.checker.conform import contracts
from quiesce.checker.results.conform import Verdict

FILES = (
    "takeover/h9-inflight-db-cancel-release-fail-result.json",
    "takeover/logs/h8-continuation-db-cancel-harness-B.log",
    "taps/core-head-1-broker-tap.jsonl",
    "taps/e7f-broker-tap-head.jsonl",
    "lease/s3-lease.log",
    "lease/s4-after.log",
    "lease/s27-worker-kill-r9.log",
    "runner/pr13174-lx-hc-rep-run8-excerpt.log",
)


def disordered(events, random):
    events = [event for event in events if getattr(event, "channel", "") != "store"]
    events = events[random.randrange(len(events)) * random.randrange(2) :][: random.randint(1, 30)]
    for _ in range(random.randrange(4)):
        event = random.choice(events)
        facts = {key: random.choice([value, value, "", "²", "9" * 30]) for key, value in event.facts.items()}
        events.insert(random.randrange(len(events) + 1), event._replace(facts=facts))
    return tuple(events)


@pytest.mark.slow
@settings(max_examples=60)
@given(st.sampled_from(FILES), RANDOMS)
def test_any_events_in_any_order_get_a_verdict(rig, file, random):
    run = recorded(rig, file)
    with patch.multiple(contracts, MAX_VISITS=1500, GLANCE=100):
        result = judged(replace(run, events=disordered(run.events, random)), "2026-10")
    assert bool(result.deviations) == (result.verdict is Verdict.DEVIATION)
    assert result.verdict is not Verdict.VIOLATION or result.breaks
    assert all(deviation.line.line for deviation in result.deviations)
