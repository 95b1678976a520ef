"""What can be proved of lease-returns under `recommended` for any size, and what prevents the rest."""

from dataclasses import replace

import pytest
from api.running import run
from protocol.asking import alone, calls, scope, steps, stories
from support import ROOT

ENDED = ("recommended", "--model", ROOT / "examples" / "ended-turns", "--property", "ended-turn-lets-go", "--json")


@pytest.mark.slow
def test_an_ended_turn_lets_go_at_any_size():
    done = run("prove", *ENDED)
    assert (done.status, done.json["outcome"]) == (0, "proved")


@pytest.mark.slow
def test_not_without_the_sweep():
    done = run("prove", *ENDED, "--set", "sweep_ended_turns=false", "--scope", "clean-up")
    assert (done.status, done.json["outcome"]) == (1, "violated")


def loops(in_scope):
    told = stories("recommended", in_scope, "lease-returns")
    return [[*steps(story)[story.loop :], *calls(story, loop_only=True)] for story in told]


@pytest.mark.slow
def test_a_model_that_asks_for_ever_keeps_the_lease():
    endless = scope("approvals", only=[], tool_rounds="any-of-one-call", cancel="never", Execution=1)
    assert any("model_answers" in loop for loop in loops(endless))


@pytest.mark.slow
def test_an_operator_who_prepares_and_never_completes_keeps_it():
    told = stories("recommended", replace(alone("shell"), fair=()), "lease-returns")
    assert all("operator_prepares" in steps(story) for story in told)


@pytest.mark.slow
def test_a_wake_turn_whose_grant_is_revoked_keeps_it():
    woken = scope("grants", only=["revoked-grant"], wakes=True, tool_rounds="one-if-woken", cancel="never")
    assert any("acquire 409 workspace_unavailable" in loop for loop in loops(woken))
