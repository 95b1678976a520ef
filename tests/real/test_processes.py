"""What real processes do after a Shell call must be a behaviour of the model's descendants."""

from contextlib import closing
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pytest
from api.lease_logs import SHELL
from api.walks import QUIET, Walk
from real.shells import Shell, wait_until
from support import absent, program

from quiesce.model.values import Capture, WorkerCall

LOOP = "for i in $(seq 1200); do echo x >> marker; sleep 0.05; done"
COMMANDS = {
    "no descendant": "echo ok",
    "cd and background": "cd . && sleep 20 >/dev/null 2>&1 & echo ok",
    "grouped background": "(cd . && sleep 20 >/dev/null 2>&1) & echo ok",
    "plain background": "sleep 20 >/dev/null 2>&1 & echo ok",
    "cd, then background": "cd . ; sleep 20 >/dev/null 2>&1 & echo ok",
    "escaped with the pipes": f"setsid sh -c '{LOOP}' & echo ok",
    "escaped without them": f"setsid sh -c '{LOOP}' >/dev/null 2>&1 & echo ok",
    "escaped, closing them late": (
        "setsid sh -c 'for i in $(seq 1200); do [ -e go ] && exec >/dev/null 2>&1; echo x >> marker; sleep 0.05; done'"
        " & echo ok"
    ),
}
COMPLETE = {"no descendant", "plain background", "cd, then background", "escaped without them"}
"""As the real service was seen to capture the first five."""


class Look(NamedTuple):
    alive: bool
    in_group: bool
    holds_pipe: bool
    writes: bool


class Observed(NamedTuple):
    complete: bool
    at_boundary: Look
    after_kill: Look
    eof: bool


def observe(name, folder):
    if not Path("/proc/self/environ").exists():
        absent("watching descendants needs Linux's /proc")
    program("setsid", "install util-linux")
    with closing(Shell(program("bash", "install bash"), COMMANDS[name], folder)) as shell:

        def look():
            return Look(bool(shell.descendants()), shell.in_group(), shell.holds_pipe(), shell.writes())

        if "marker" in COMMANDS[name]:
            assert wait_until((folder / "marker").exists)
        complete, at_boundary = shell.pipes_close(), look()
        assert shell.output == b"ok\n"
        shell.kill_group()
        if "late" in name:
            (folder / "go").touch()
        eof = shell.pipes_close(20 if "late" in name else 0.5)
        return Observed(complete, at_boundary, look(), eof)


@pytest.fixture(scope="module")
def contract(tmp_path_factory):
    """The contract under which the model kills the group and waits for EOF, as the test does."""
    path = tmp_path_factory.mktemp("contract") / "kill-and-eof.toml"
    path.write_text('extends = "landed"\n[rules]\nrelease_on_group_kill = true\nrelease_on_pipe_eof = true\n')
    return str(path)


def behaviours(contract):
    """All that the model allows the test to observe, each with the walk that shows it."""
    for fork, closes_late in product([None, *product((0, 1), repeat=3)], (False, True)):
        walk = Walk(contract, {}, QUIET | {"shell_calls": True, "cancel": "never"})

        def look(walk=walk):
            e = walk.entity("Execution")
            return Look(e.child_alive, e.child_in_group, e.child_holds_pipe, e.child_writes)

        walk.do("opens_session")
        walk.settle(
            SHELL, until=lambda walk=walk: (e := walk.entity("Execution")) and e.call is WorkerCall.SHELL_RUNNING
        )
        assert not fork or walk.do("shell_forks", 1, *fork)
        assert walk.do("tool_finishes") and walk.do("store_result")
        complete, at_boundary = walk.entity("Execution").capture is Capture.COMPLETE, look()
        if complete:  # The model kills no group after a complete capture, so there is nothing more to compare.
            yield Observed(True, at_boundary, None, True), walk
        elif walk.do("kill_process_group") and (not closes_late or walk.do("descendant_closes_pipes")):
            yield Observed(False, at_boundary, look(), walk.do("pipes_reach_eof")), walk


def walk_showing(observed, contract):
    wanted = observed._replace(after_kill=None) if observed.complete else observed
    return next((walk for allowed, walk in behaviours(contract) if allowed == wanted), None)


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.slow
def test_what_real_processes_do_is_a_behaviour_of_the_model(name, tmp_path, contract):
    observed = observe(name, tmp_path)
    assert walk_showing(observed, contract), observed
    assert observed.complete == (name in COMPLETE)
    assert observed.at_boundary.alive == (name != "no descendant")
    assert observed.after_kill.writes == name.startswith("escaped")
    assert not walk_showing(observed._replace(complete=not observed.complete), contract)


def test_a_writer_outlives_a_group_kill_and_eof_and_the_model_calls_that_release_unsafe(tmp_path, contract):
    observed = observe("escaped, closing them late", tmp_path)
    assert observed.eof and observed.after_kill == Look(alive=True, in_group=False, holds_pipe=False, writes=True)
    walk = walk_showing(observed, contract).settle(SHELL)
    assert any("no-release-without-quiescence" in moment.outcome.broken for moment in walk.moments)


def test_the_model_rejects_a_group_member_that_survives_the_kill(tmp_path, contract):
    observed = observe("cd and background", tmp_path)
    assert not observed.after_kill.alive
    assert not walk_showing(observed._replace(after_kill=observed.at_boundary, eof=False), contract)
