"""Masking a path hides what is not the protocol's own, and changes nothing that the checker reads from it."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import text

from quiesce.checker.catalog import Catalog
from quiesce.model.logs.lines import IGNORED
from quiesce.model.logs.vocabulary import vocabulary_of
from quiesce.model.routes import BROKER_PREFIX
from quiesce.traces.events import Channel
from quiesce.traces.paths import plain_id, plain_path

UUID = "5e3a9c1e-07b2-4d6f-9a41-0c8d2f6b7e13"
VOCABULARY = vocabulary_of(Catalog("quiesce.model").model)
ROUTES = [request.split()[1] for route in VOCABULARY.routes for request in route.requests if " /" in request] + [
    "/health",
    "/capabilities",
]
ROUTES += [f"/session/{{session}}/{rest}" for rest in ("heartbeat", "status", "files/history", "files/rewind")]


def filled(route, id_):
    """An approval's id is compared with nothing, so it is masked."""
    return re.sub(r"\{\w+\}", lambda _: id_, route.replace("{action}", "*"))


@pytest.mark.parametrize("id_", [UUID, "wake-" + "a1" * 32, "turn_" + "b2" * 16, "s", "s1", "session-1", "5e3a9c1e"])
def test_every_route_of_the_model_is_kept_with_its_id(id_):
    paths = [prefix + filled(route, id_) for route in ROUTES for prefix in ("", BROKER_PREFIX)]
    assert [plain_path(path) for path in paths] == paths


@pytest.mark.parametrize(
    "path, written",
    [
        (f"/tool-sessions/{UUID}:release-mount", f"/tool-sessions/{UUID}:release-mount"),
        (f"/jobs/{UUID}", f"/*/{UUID}"),
        ("/session/s1/files/notes.txt", "/session/s1/files/*"),
        ("/workspace/%2Fhome%2Falice/status", "/*/*/status"),
        ("/projects/-home-alice-shop", "/*/*"),
        ("/hooks/" + "0f" * 20, "/*/*"),
        ("/login/alice:opensesame", "/*/*:*"),
        ("/login/session/hunter2", "/*/session/*"),
        ("/executions/e1:Bearer_X9", "/executions/e1:*"),
        ("/health;key=hunter2", "/*"),
        ("//session/", "//session/"),
    ],
)
def test_what_is_written_of_other_paths(path, written):
    assert plain_path(path) == written


def test_odd_things_in_an_ids_place_are_hidden_but_stay_apart():
    odd = ["sk-live-4eC39HqLyjWDarjtT1", "%2Fhome%2Falice", "-home-alice", "notes.txt", "alice", "0f" * 16, "\udcff"]
    written = {plain_path(f"/session/{id_}/load") for id_ in odd}
    assert len(written) == len(odd)
    assert all(re.fullmatch(r"/session/~[0-9a-f]{12}/load", path) for path in written)


PIECES = st.sampled_from(["", "/", ":", "*", "%2F", "%3A", "%73", "s1", UUID, "health", ":release", "/load", "X.y"])
NOISE = st.lists(PIECES | text(3), max_size=3).map("".join)


@settings(max_examples=400)
@given(st.sampled_from(["", BROKER_PREFIX, "/x"]), st.sampled_from(ROUTES), NOISE, NOISE)
def test_masking_is_idempotent_and_never_changes_the_route(prefix, route, id_, tail):
    path = prefix + filled(route, id_) + tail
    masked = plain_path(path)
    assert plain_path(masked) == masked
    assert bool(IGNORED.fullmatch(masked)) == bool(IGNORED.fullmatch(path))
    for channel in (Channel.HARNESS, Channel.BROKER):
        for method in ("GET", "POST", "DELETE"):
            before, after = (VOCABULARY.route_of(channel, method, each) for each in (path, masked))
            assert (before and before[0]) == (after and after[0])


def test_an_id_is_masked_alike_in_a_path_and_on_its_own():
    assert plain_path("/executions/call%3AA.1:start") == f"/executions/{plain_id('call:A.1')}:start"
