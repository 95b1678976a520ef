"""A search that is cut short says what it knows, and never that something holds."""

import signal
import subprocess
import sys
from dataclasses import replace
from functools import partial

import pytest
from compiled.agreement import verdicts
from support import ROOT

from quiesce.checker import compiled
from quiesce.checker.catalog import Catalog
from quiesce.checker.explore import reference
from quiesce.checker.explore.space import Request
from quiesce.checker.problem import Problem

TOY = Catalog("toy")


def toy(clients, *changes):
    scope = replace(TOY.scope("small"), sizes={"Lock": 2, "Client": clients})
    return Problem(TOY.model, TOY.contract().setting(TOY.model, *changes), scope)


def test_a_limit_that_the_space_just_fits_is_no_stop():
    states = compiled.explore(toy(3), Request()).states
    assert compiled.explore(toy(3), Request(max_states=states)).stopped == ""
    assert compiled.explore(toy(3), Request(max_states=states - 1)).stopped == "max-states"


@pytest.mark.parametrize("limit", [1, 2, 57, 300])
def test_a_cut_search_holds_a_true_prefix_and_passes_nothing(limit):
    problem, request = toy(3, "reaps=true"), Request(max_states=limit)
    cut, whole = compiled.explore(problem, request), reference.explore(problem, Request())
    assert (cut.stopped, cut.states) == ("max-states", limit)
    assert set(verdicts(cut, request).values()) == {"inconclusive"}
    for node in range(limit):
        assert cut.state(node) == whole.state(node)
        assert not cut.edges(node) or {*cut.edges(node), (node, ())} == {*whole.edges(node), (node, ())}


def test_a_violation_found_before_the_cut_stands():
    request = Request(max_states=400)
    found = verdicts(compiled.explore(toy(3, "checks_holder=false"), request), request)
    assert found == {"exclusive": "violated", "one-writer": "violated", "served": "inconclusive"}


@pytest.mark.parametrize("graph", [False, True])
@pytest.mark.parametrize("memory", [1, 1_000_000])
def test_the_memory_limit(graph, memory):
    request = Request(max_memory=memory, graph=graph)
    space = compiled.explore(toy(9, "reaps=true"), request)
    assert space.stopped == "max-memory"
    assert memory / 500 < space.states <= max(memory / 12, 1)
    assert set(verdicts(space, request, None if graph else ["exclusive"]).values()) == {"inconclusive"}


def test_an_interruption_leaves_a_usable_space():
    def interrupt(states, transitions):
        if states > 1:
            raise KeyboardInterrupt

    request = Request(progress=interrupt)
    space = compiled.explore(toy(14, "reaps=true"), request)
    assert space.stopped == "interrupted"
    assert set(verdicts(space, request).values()) == {"inconclusive"}


@pytest.mark.slow
def test_ctrl_c_gives_inconclusive(tmp_path):
    scope = tmp_path / "huge.toml"
    scope.write_text("format = 1\n[sizes]\nLock = 4\nClient = 20\n")
    command = [sys.executable, "-m", "quiesce.cli.main", "check", "reaping", "--model", ROOT / "tests" / "toy"]
    command += ["--scope", scope, "--engine", "compiled", "--property", "one-writer", "--no-symmetry"]
    command += ["--max-states", "200000000"]
    # A background job ignores SIGINT, and its children inherit that.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, text=True, preexec_fn=listen) as process:
        assert "states" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=60)
    assert (process.returncode, "Traceback" in errors) == (3, False)
    assert "interrupted" in output
