"""`quiesce serve` as a process: its sockets, its trace, and its end."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from api.running import run
from fake.calling import COMMAND, PREFIX, WHOLE, OverHttp, serving


@pytest.fixture(scope="module")
def process():
    with serving("--token", "secret", "--tenant", "t1", "--workspace", "w1") as fake:
        yield fake


@pytest.fixture
def fake(process):
    process.happen("reset")
    return process


def test_it_is_on_loopback_with_the_given_ids(fake):
    assert list(fake.about) == ["url", "token", "control"] and fake.about["token"] == "secret"
    assert urlsplit(fake.about["url"])[::2] == ("http", "", "") and urlsplit(fake.about["url"]).hostname == "127.0.0.1"
    scope = fake.turn().acquire().body["scope"]
    assert (scope["tenantId"], scope["workspaceId"]) == ("t1", "w1")


@pytest.mark.parametrize("authorization", ["", "Bearer ", "Bearer secre", "bearer secret", "secret"])
def test_the_token_is_checked_before_all_else(fake, authorization):
    other = fake.happen("broker-starts", broker="B")["url"]
    for url in (fake.about["url"] + "/nowhere", other + PREFIX + "/runtimes:warm", fake.about["control"] + "/events"):
        reply = fake.exchange("POST", url, {"event": "reset"}, {"Authorization": authorization})
        assert str(reply) == "401 runtime_broker_unauthorized"


def exchanged(fake, data):
    with socket.create_connection(("127.0.0.1", urlsplit(fake.about["url"]).port), timeout=60) as connection:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read()


def test_a_body_is_limited_however_it_is_framed_and_bad_http_is_refused(fake):
    head = f"POST {PREFIX}/runtimes:warm HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer secret\r\n".encode()
    chunks = (b"100000\r\n" + b" " * 2**20 + b"\r\n") * 9
    for rest in (b"Content-Length: 9999999999\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\n" + chunks):
        assert b"runtime_broker_request_too_large" in exchanged(fake, head + rest)
    for data in (b"hello\r\n\r\n", head + b"Content-Length: x\r\n\r\n", head + b"Content-Length: 9\r\n\r\n{"):
        assert exchanged(fake, data).startswith(b"HTTP/1.1 400")
    largest = json.dumps(fake.turn().envelope()).ljust(8 * 2**20).encode()
    assert fake.send("A", "POST", PREFIX + "/runtimes:warm", largest).status == 200


def test_one_connection_carries_several_requests(fake):
    request = b"HEAD /nowhere HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer secret\r\n\r\n"
    assert exchanged(fake, request * 3).count(b"HTTP/1.1 404") == 3


def test_of_many_at_once_exactly_one_gets_the_lease_and_a_slow_caller_holds_up_none(fake):
    with (
        socket.create_connection(("127.0.0.1", urlsplit(fake.about["url"]).port)) as slow,
        ThreadPoolExecutor(20) as pool,
    ):
        slow.sendall(b"POST / HTTP/1.1\r\n")
        answers = sorted(pool.map(lambda number: str(fake.turn(f"s{number}").acquire()), range(200)))
    assert answers == ["200"] + ["409 workspace_busy"] * 199


def test_a_lost_call_cuts_the_connection(fake):
    fake.happen("lost-reply", route="acquire")
    assert fake.turn().acquire().status == 0 and fake.state()["lease"]


def test_it_stops_when_its_parent_does():
    parent = "import subprocess, sys; child = subprocess.Popen(sys.argv[1:]); input()"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", parent, *COMMAND, "serve"], text=True, **pipes) as process:
        assert OverHttp(process).turn().warm().status == 200
        process.kill()
        assert process.communicate(timeout=60) == ("", "")  # The pipes end only when the fake has.


def test_it_exits_1_with_what_was_broken_even_before_a_reset():
    with serving("--manual") as fake:
        turn = fake.turn().running("shell")
        fake.happen("worker-finishes", capture="partial"), turn.release(), fake.happen("reset")
        assert fake.broken() == []
        status, complaints = fake.stop()
    assert status == 1 and "s1-turn:release broke no-release-without-quiescence" in complaints


def verdicts(*paths):
    return [each["verdict"] for each in run("conform", *paths, "--contract", "landed", "--json").json["runs"]]


@pytest.mark.slow
def test_conform_judges_the_trace_of_each_run(tmp_path):
    trace = tmp_path / "run.jsonl"
    (tmp_path / "run-2.jsonl").touch()
    with serving("-o", trace) as fake:
        assert fake.turn().whole() == WHOLE
        fake.happen("reset"), fake.happen("reset")
        turn = fake.turn()
        turn.warm(), turn.acquire(), turn.prepare()
        fake.happen("owner-dies"), fake.happen("user-cancels")
        turn.acquire(), turn.status(), turn.status(), turn.cancel(), turn.status(), turn.release()
        fake.happen("reset")
        turn.warm(), turn.acquire(), turn.prepare(), turn.release()
        assert fake.stop() == (0, "")
    assert "secret" not in trace.read_text() and "read_file" not in trace.read_text()
    assert [verdicts(tmp_path / f"run{end}.jsonl") for end in ("", "-2", "-3")] == [["ok"], ["ok"], ["deviation"]]
    with serving("-o", trace) as fake:
        assert fake.stop() == (0, "")
    assert [path.name for path in tmp_path.iterdir()] == ["run.jsonl"] and trace.read_text().count("\n") == 1


@pytest.mark.slow
def test_a_trace_has_the_operators_commands(tmp_path):
    with serving("--manual", "-o", tmp_path / "run.jsonl") as fake:
        turn = fake.turn()
        turn.warm(), turn.acquire(), turn.publisher(), turn.prepare(tool="shell"), turn.start()
        fake.happen("worker-finishes", capture="partial"), turn.status(), turn.acknowledge()
        fake.happen("operator-prepares"), fake.happen("operator-completes")
        assert fake.stop() == (0, "")
    assert verdicts(tmp_path / "run.jsonl") == ["ok"]


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["--listen", "0.0.0.0:0"], "not a loopback address"),
        (["--token", "two\nlines"], "printable ASCII"),
        (["--scope", "shell"], "need --failure"),
        (["--failure", "cancel-setles/1"], "did you mean cancel-settles"),
        (["--failure", "cancel-settles"], "such as cancel-settles/1"),
        (["--failure", "cancel-settles/1", "--scope", "parked-cancel"], "finds none of cancel-settles"),
        (["-o", __file__], "would be lost"),
    ],
)
def test_wrong_usage_is_one_line(arguments, words):
    done = run("serve", *arguments)
    assert (done.status, done.out) == (2, "") and words in done.err


def test_a_port_in_use_is_one_line(fake):
    done = run("serve", "--listen", urlsplit(fake.about["url"]).port)
    assert done.status == 2 and "cannot listen" in done.err
