"""The protocol's past defects: each fails under its old rule, for its own reason, and passes under its new one."""

from typing import NamedTuple

import pytest
from protocol.asking import alone, calls, explored, scope, spelled, steps, stories

from quiesce.checker.explore.witness import witness
from quiesce.checker.problem import Scope
from quiesce.model.state import Turn
from quiesce.model.values import RuntimeState, TurnStatus


class Defect(NamedTuple):
    base: str
    old: str
    new: str
    scope: Scope
    breaks: str
    shows: tuple[str, ...]
    """Calls or steps that some story must have, in this order."""


def parked(*faults):
    return scope("parked-cancel", *faults)


def driven(*faults, **changes):
    return alone("takeover", only=faults, **{"cancel": "never", "tool_rounds": "one", **changes})


def shell(*faults):
    return alone("shell-faults", only=faults)


NO_RELEASE = "no-release-without-quiescence"
CONTINUATION, IN_FLIGHT = "owner-death:continuation", "owner-death:in-flight"
REOPEN = "reopen_failed_session=true harness_restart_retried=true"
WOKEN = driven(
    "owner-death:in-flight-settled",
    "time-out:release",
    Turn=2,
    wakes=True,
    tool_rounds="one-if-woken",
    faults_hit="replacement",
)
LOST_WORKER = scope("parked-cancel", only=[IN_FLIGHT, "worker-crash"])

DEFECTS = {
    "D1": Defect(
        "reported",
        "passive_load_acquires=false",
        "passive_load_acquires=true",
        parked(),
        "cancel-settles",
        ("status 404 runtime_session_not_found",),
    ),
    "D2": Defect(
        "round3",
        "drive_load_always_acquires=false",
        "drive_load_always_acquires=true",
        driven(CONTINUATION),
        "lease-returns",
        ("owner_dies", "continue 200", "consumes_terminal_event"),
    ),
    "D3": Defect(
        "landed",
        "replay_keeps_watermark=false",
        "replay_keeps_watermark=true",
        driven(IN_FLIGHT, "lost-reply:continue"),
        "turn-ends",
        ("continue 200", "turn_settles", "continue 200"),
    ),
    "D4": Defect(
        "landed",
        "repeated_load_answered=false",
        "repeated_load_answered=true",
        driven(IN_FLIGHT, "lost-reply:load"),
        "turn-ends",
        ("load 200", "load 409 hosted_session_already_attached"),
    ),
    "D5": Defect(
        "landed",
        "failed_load_releases=after-status",
        "failed_load_releases=never",
        parked("lost-request:status"),
        "cancel-settles",
        ("release 200", "acquire 409 runtime_session_not_acquirable"),
    ),
    "D6": Defect(
        "landed",
        "owed_release_retry=replay",
        "owed_release_retry=timer",
        parked("lost-request:release"),
        "lease-returns",
        ("cancel_releases", "cancel 200"),
    ),
    "D7": Defect(
        "landed",
        "",
        REOPEN,
        parked("store-write:terminal"),
        "cancel-settles",
        ("settleTurn 503", "commitFileHistory None session log writes stopped"),
    ),
    "D8": Defect(
        "landed",
        "cancel_checks_checkpoint=true",
        "cancel_checks_checkpoint=false",
        parked("store-read"),
        "cancel-settles",
        ("cancel_resolves", "cancel 409 hosted_recovery_identity_mismatch"),
    ),
    "D9": Defect(
        "landed",
        "takeover_adopts_turn=false",
        "takeover_adopts_turn=true",
        driven(IN_FLIGHT, tool_rounds="two"),
        "turn-ends",
        ("continue 200", "model_answers"),
    ),
    "D10": Defect(
        "landed",
        "reuse_cached_attachment=false",
        "reuse_cached_attachment=true",
        driven(Turn=2, later_turns=True),
        "session-continues",
        ("consumes_terminal_event",),
    ),
    "D11": Defect(
        "2026-10",
        "untakeable_turn=decline",
        "untakeable_turn=settle",
        driven("owner-death:first-round"),
        "session-continues",
        ("load 409 hosted_turn_recovery_declined",),
    ),
    "D14": Defect(
        "2026-10",
        "release_after_refused_acquire=false",
        "release_after_refused_acquire=true",
        WOKEN,
        "lease-returns",
        ("clean_up_releases", "acquire 409 runtime_session_not_ready"),
    ),
    "D16": Defect(
        "landed",
        "release_checks_in_transaction=false",
        "release_checks_in_transaction=true",
        driven("activation-replacement", Owner=2, tool_rounds="two"),
        NO_RELEASE,
        ("late_call_lands", "prepare 200 prepared", "late_call_lands"),
    ),
    "D17": Defect(
        "landed",
        "execution_writes_fenced=false",
        "execution_writes_fenced=true",
        driven("claim-lapse", "activation-replacement", Owner=2),
        "no-replay-of-uncertain-work",
        ("dispatcher_stalls", "store_executing", "stalled_dispatcher_writes"),
    ),
    "D21": Defect(
        "landed-trusted",
        "abandon_on_loss=false",
        "abandon_on_loss=true",
        shell("reboot"),
        "lease-returns",
        ("prepare 200 prepared", "host_reboots"),
    ),
    "D22": Defect(
        "landed",
        "release_on_worker_death=true",
        "release_on_worker_death=false",
        shell("worker-crash"),
        NO_RELEASE,
        ("shell_forks", "worker_crashes", "clean_up_lost_generation"),
    ),
    "D22, the stale admission": Defect(
        "recommended",
        "claim_rechecks_binding=false",
        "claim_rechecks_binding=true",
        driven("activation-replacement", "worker-crash", IN_FLIGHT, Owner=2),
        "lease-returns",
        ("activation_is_replaced", "late_call_lands"),
    ),
    "D23": Defect(
        "landed",
        "operator_recovery=false",
        "operator_recovery=true",
        shell(),
        "lease-returns",
        ("shell_forks", "turn_resolves"),
    ),
    "D24": Defect(
        "landed",
        "cancel_lost_runtime=never",
        "cancel_lost_runtime=abandoned",
        LOST_WORKER,
        "cancel-settles",
        ("worker_crashes", "acquire 503 runtime_broker_runtime_lost"),
    ),
    "D24, the open case": Defect(
        "landed",
        "cancel_lost_runtime=abandoned",
        "cancel_lost_runtime=terminal",
        parked("worker-crash"),
        "cancel-settles",
        ("store_result", "worker_crashes", "acquire 503 runtime_broker_runtime_lost"),
    ),
}


def tells(story, expected):
    told = (word for beat in story.beats for word in (beat.step, *map(spelled, beat.arrows)))
    return all(word in told for word in expected)


@pytest.mark.parametrize("name", DEFECTS)
def test_a_past_defect(name):
    defect = DEFECTS[name]
    told = stories(f"{defect.base} {defect.old}", defect.scope, defect.breaks)
    assert any(tells(story, defect.shows) for story in told), [calls(story) + steps(story) for story in told]
    assert explored(f"{defect.base} {defect.new}", defect.scope).verdict(defect.breaks) == "holds"


def refused_and_failed(t: Turn) -> bool:
    return t.status is TurnStatus.FAILED and t.runtime is RuntimeState.ACQUIRING


def test_d15_a_busy_workspace_fails_an_accepted_turn():
    """The Turn does end, so no property breaks: the defect is that it can fail with no fault at all."""
    two_sessions = scope("takeover", only=[], cancel="never", tool_rounds="one", side_calls=False)
    story = witness(explored("landed", two_sessions).space, refused_and_failed)
    assert "turn_acquires" in steps(story)
    waiting = explored("landed busy_turn_waits=true", two_sessions)
    assert witness(waiting.space, refused_and_failed) is None
    assert waiting.verdict("turn-ends") == "holds"
