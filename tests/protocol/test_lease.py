"""Shell capture, the tempting releases, and operator recovery."""

import pytest
from protocol.asking import CATALOG, alone, calls, contract, explored, scope, steps, stories, verdicts

from quiesce.checker.explore.checking import Options, check
from quiesce.checker.explore.witness import witness
from quiesce.checker.problem import assumptions
from quiesce.model.state import Binding, Execution
from quiesce.model.values import Audit, WorkerCall

NO_RELEASE, NO_REPLAY = "no-release-without-quiescence", "no-replay-of-uncertain-work"
SAFE = (NO_RELEASE, NO_REPLAY, "workspaces-independent")
STUCK = ("lease-returns", "workspace-usable", "accurate-block-reason")
RECOVERY = ("recovery-is-audited", "lease-identity-preserved")


def test_the_reported_build_is_safe_and_stuck():
    findings = explored("reported", scope("shell"))
    assert findings.space.states == 22_835
    assert verdicts(findings, *SAFE, *STUCK) == dict.fromkeys(SAFE, "holds") | dict.fromkeys(STUCK, "violated")


def new_session_runs_after_recovery(old: Binding, call: Execution) -> bool:
    same_workspace = call.turn.session is not old.session and call.turn.session.workspace is old.session.workspace
    return old.audit is Audit.COMPLETED and same_workspace and call.call is WorkerCall.RUNNING


def test_operator_recovery_frees_the_workspace():
    findings = explored("landed", scope("shell"))
    assert findings.space.states == 49_346
    assert set(verdicts(findings, *SAFE, *STUCK, *RECOVERY).values()) == {"holds"}
    assert findings.verdict("no-writer-outlives-lease") == "violated"
    told = steps(witness(findings.space, new_session_runs_after_recovery))
    assert told.count("tool_starts") == 2  # Once for each Session.
    assert told.index("tool_starts") < told.index("complete_clears_holder") < len(told) - 1


def test_a_boundary_needs_no_operator():
    findings = explored("landed execution_boundary=true", scope("shell", operator=False))
    assert set(verdicts(findings, "no-writer-outlives-lease", "lease-returns", NO_RELEASE).values()) == {"holds"}


@pytest.mark.slow
def test_a_boundary_beside_an_operator():
    assert (
        explored("landed execution_boundary=true", scope("shell"), False).verdict("no-writer-outlives-lease") == "holds"
    )


@pytest.mark.slow
def test_faults_leave_the_landed_build_safe_with_wedges_listed():
    result = check(CATALOG, contract("landed"), [scope("shell-faults")], options=Options(reduce=False))
    by_name = {found.name: found for found in result.properties}
    assert result.scopes[0].states == 412_211
    assert {by_name[name].verdict for name in (NO_RELEASE, NO_REPLAY, *RECOVERY)} == {"holds"}
    ways_out = {failure.story.way_out.kind for failure in by_name["lease-returns"].failures}
    assert {"none", "person"} <= ways_out


UNSAFE = ["leader_exit", "group_kill", "pipe_eof", "timeout", "worker_death", "restart"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "name"),
    [
        *((f"release_on_{sign}=true", NO_RELEASE) for sign in UNSAFE),
        ("operator_honest=false", NO_RELEASE),
        ("hold_on_incomplete_capture=false", NO_RELEASE),
        ("replay_uncertain_call=true", NO_REPLAY),
        ("clear_exact_holder_only=false", "lease-identity-preserved"),
        ("attest_before_clear=false", "recovery-is-audited"),
        ("attestation_immutable=false", "recovery-is-audited"),
        ("attestation_after_prepare=false", "recovery-is-audited"),
        ("fence_before_attest=false", "recovery-is-audited"),
    ],
)
def test_a_wrong_switch_is_caught(change, name):
    assert explored(f"landed {change}", scope("shell-faults"), graph=False).verdict(name) == "violated"


def test_a_detached_writer_survives_both_group_kill_and_eof():
    both = "landed release_on_group_kill=true release_on_pipe_eof=true"
    story = stories(both, alone("shell-faults", only=[]), NO_RELEASE)[0]
    assert {"kill_process_group", "descendant_closes_pipes", "pipes_reach_eof"} <= set(steps(story))
    assert calls(story)[-1] == "release 200"
    assert "descendant_exits" not in steps(story)


@pytest.mark.slow
def test_a_cancellation_takeover_opens_the_fence():
    story = stories("landed", scope("full"), NO_RELEASE)[0]
    assert steps(story)[-1] == "cancel_releases"
    assert "shell_forks" in steps(story)
    guarded = explored("guarded", scope("full"), graph=False)
    assert guarded.verdict(NO_RELEASE) == "holds"


@pytest.mark.slow
def test_prepare_then_reboot_has_no_way_out_in_the_draft():
    told = stories("lease-draft release_on_trusted_reboot=true", scope("shell-faults"), "lease-returns")
    (story, *_) = [story for story in told if {"operator_prepares", "host_reboots"} <= set(steps(story))]
    assert steps(story).index("operator_prepares") < steps(story).index("host_reboots")
    assert story.way_out.kind == "none"
    assert explored("landed-trusted", alone("shell-faults", only=["reboot"])).verdict("lease-returns") == "holds"


def test_assumptions_follow_the_contract():
    def named(text):
        return [assumption.name for assumption in assumptions(CATALOG.model, contract(text), NO_RELEASE)]

    assert named("reported") == ["A4"]
    assert named("landed") == ["A1", "A2", "A4", "A6"]
    assert "A5" in named("landed-trusted")
