"""The model takes claim, release, prepare and the exact-holder clear to be atomic. Real engines must agree."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pymysql
import pytest
from real.lease_sql import SESSIONS, Client, create_tables
from real.linearising import conforms
from real.servers import running

CONNECTIONS, RACES, ROUNDS = 4, 12, 12
SCRIPTS = (
    ("claim", "release"),
    ("claim", "claim", "read", "release", "release"),
    ("claim", "prepare", "release", "mark_lost", "clear", "clear"),
    ("prepare", "mark_lost", "clear"),
    ("release", "clear", "read"),
)


@pytest.fixture(scope="module", params=["mariadb", "mysql"])
def server(request):
    with running(request.param) as connect:
        with connect() as connection, connection.cursor() as cursor:
            cursor.execute("SELECT VERSION(), @@skip_networking")
            version, private = cursor.fetchone()
        assert ("MariaDB" in version) == (request.param == "mariadb") and private
        yield connect


@pytest.fixture
def connect(server):
    create_tables(server)
    return server


def kill(connect, connection_id):
    with connect() as connection, suppress(pymysql.OperationalError):  # It may have closed by itself.
        connection.cursor().execute(f"KILL CONNECTION {connection_id}")


def race(connect, seed):
    """Several connections work on the same few Sessions. Some are killed before their commit, and some during it."""
    history, gate = [], threading.Barrier(CONNECTIONS, timeout=60)

    def work(number, killers):
        chance = random.Random(f"{seed} {number}")

        def endanger(connection_id):
            if (luck := chance.random()) < 0.06:
                killing = killers.submit(kill, connect, connection_id)
                killing.result() if luck < 0.03 else time.sleep(luck / 30)

        with closing(
            Client(connect, history, after_reading=lambda: time.sleep(0.001), before_commit=endanger)
        ) as client:
            gate.wait()
            for turn in range(ROUNDS):
                session = min(SESSIONS - 1, turn * SESSIONS // ROUNDS + chance.randint(0, 1))
                for name in chance.choice(SCRIPTS):
                    client.run(name, session)

    with ThreadPoolExecutor(CONNECTIONS) as killers, ThreadPoolExecutor(CONNECTIONS) as workers:
        list(workers.map(work, range(CONNECTIONS), [killers] * CONNECTIONS))
    with closing(Client(connect, history)) as client:
        client.run("read")
    return history


@pytest.mark.slow
def test_races_with_killed_connections_conform(connect):
    seen, overlaps = Counter(), 0
    for seed in range(RACES):
        create_tables(connect)
        history = race(connect, seed)
        assert conforms(history), sorted(history, key=lambda operation: operation.start)
        seen.update((operation.name, operation.answer) for operation in history)
        known = [operation for operation in history if operation.answer != "unknown"]
        overlaps += sum(later.start < earlier.end for earlier, later in zip(known, known[1:], strict=False))
    assert overlaps > RACES
    assert seen["claim", "busy"] and seen["claim", "unknown"]
    for name in ("claim", "release", "prepare", "clear"):
        assert seen[name, "ok"] and seen[name, "unavailable"], name


def test_a_claim_killed_before_its_commit_leaves_the_lease_free(connect):
    history = []
    with closing(Client(connect, history, before_commit=lambda number: kill(connect, number))) as doomed:
        assert doomed.run("claim", 0) == "unknown"
    with closing(Client(connect, history)) as client:
        assert (client.run("claim", 1), client.run("read")) == ("ok", 1)
    assert conforms(history)


def waits_for_a_lock(connect):
    time.sleep(0.15)  # The engines refresh this table only after it has been left alone for 0.1 s.
    with connect() as connection, connection.cursor() as cursor:
        return cursor.execute("SELECT 1 FROM information_schema.innodb_trx WHERE trx_state = 'LOCK WAIT'")


@pytest.mark.parametrize("locks_row", [True, False])
def test_the_row_lock_is_what_makes_two_claims_conform(connect, locks_row):
    """One claim stops after reading the lease, until a second has finished or waits for its lock."""
    history = []
    with closing(Client(connect, history, locks_row)) as other, ThreadPoolExecutor(1) as pool:
        runs = []

        def overtake():
            runs.append(pool.submit(other.run, "claim", 1))
            while not runs[0].done() and not (locks_row and waits_for_a_lock(connect)):
                time.sleep(0.01)

        with closing(Client(connect, history, locks_row, after_reading=overtake)) as slow:
            assert slow.run("claim", 0) == "ok"
        assert runs[0].result() == ("busy" if locks_row else "ok")
    assert conforms(history) == locks_row


@pytest.mark.parametrize("ending", [("release",), ("prepare", "mark_lost", "clear")])
@pytest.mark.parametrize("compares_holder", [True, False])
def test_the_holder_comparison_is_what_makes_a_late_repeat_conform(connect, compares_holder, ending):
    history = []
    with closing(Client(connect, history, compares_holder=compares_holder)) as client:
        calls = [("claim", 0), *((name, 0) for name in ending), ("claim", 1), (ending[-1], 0)]
        assert {client.run(*call) for call in calls} == {"ok"}
        assert client.run("claim", 2) == ("busy" if compares_holder else "ok")
    assert conforms(history) == compares_holder
