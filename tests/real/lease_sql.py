"""The lease's transactions in SQL, written from the protocol's description, and a record of what each one answered.

Session n has binding n, at generation 1, and Runtime Session n. All of them work on one storage.
"""

import hashlib
import math
import time
from dataclasses import dataclass, field
from typing import NamedTuple

import pymysql

SESSIONS = 6
TABLES = {
    "placement_guard": "tenant_id VARCHAR(16) PRIMARY KEY",
    "qwen_runtime_binding": """binding_id INT PRIMARY KEY, binding_state VARCHAR(32) DEFAULT 'READY',
        drain_requested BOOL DEFAULT FALSE, record_version INT DEFAULT 1, stop_evidence_json TEXT""",
    "qwen_runtime_session": "runtime_session_id INT PRIMARY KEY, session_state VARCHAR(32) DEFAULT 'ACQUIRING'",
    "managed_workspace_execution_lease": """storage_key CHAR(64) PRIMARY KEY, holder_key CHAR(64), binding_id INT,
        runtime_generation INT, runtime_session_id INT""",
    "managed_workspace_operator_recovery": "binding_id INT PRIMARY KEY, holder_key CHAR(64)",
}
LEASE = "managed_workspace_execution_lease"


def key(*parts):
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()


STORAGE = key("tenant", "storage")


class Operation(NamedTuple):
    name: str
    session: int | None
    start: float
    end: float
    answer: object
    """`unknown` if the connection died: the transaction may have committed, or may yet."""


def create_tables(connect):
    with connect() as connection, connection.cursor() as cursor:
        for name, columns in TABLES.items():
            cursor.execute(f"CREATE TABLE IF NOT EXISTS {name} ({columns}) ENGINE=InnoDB")
            cursor.execute(f"DELETE FROM {name}")
        numbers = [(n,) for n in range(SESSIONS)]
        cursor.execute("INSERT INTO placement_guard VALUES ('tenant')")
        cursor.executemany("INSERT INTO qwen_runtime_binding (binding_id) VALUES (%s)", numbers)
        cursor.executemany("INSERT INTO qwen_runtime_session (runtime_session_id) VALUES (%s)", numbers)


@dataclass
class Client:
    """One connection. The two flags remove a safeguard; the two hooks let a test steer a race."""

    connect: object
    history: list
    locks_row: bool = True
    compares_holder: bool = True
    after_reading: object = field(default=lambda: None)
    before_commit: object = field(default=lambda connection_id: None)

    def __post_init__(self):
        self.connection = self.connect()

    def run(self, name, session=None):
        start = time.monotonic()
        try:
            if name == "claim":
                self._row(f"INSERT IGNORE INTO {LEASE} (storage_key) VALUES (%s)", STORAGE)
            self.connection.begin()
            answer = getattr(self, f"_{name}")(session)
            self.before_commit(self.connection.thread_id())
            self.connection.commit()
            self.history.append(Operation(name, session, start, time.monotonic(), answer))
        except (pymysql.OperationalError, pymysql.InterfaceError):
            self.history.append(Operation(name, session, start, math.inf, answer := "unknown"))
            self.close()
            self.connection = self.connect()
        return answer

    def close(self):
        if self.connection.open:
            self.connection.close()

    def _row(self, sql, *values):
        with self.connection.cursor() as cursor:
            cursor.execute(sql, values)
            return cursor.fetchone()

    def _binding(self, n):
        columns = "binding_state, drain_requested, stop_evidence_json"
        return self._row(f"SELECT {columns} FROM qwen_runtime_binding WHERE binding_id = %s FOR UPDATE", n)

    def _runtime(self, n):
        return self._row("SELECT session_state FROM qwen_runtime_session WHERE runtime_session_id = %s FOR UPDATE", n)[
            0
        ]

    def _holder(self):
        row = self._row(
            f"SELECT holder_key FROM {LEASE} WHERE storage_key = %s{' FOR UPDATE' * self.locks_row}", STORAGE
        )
        self.after_reading()
        return row and row[0]

    def _set_runtime(self, n, state):
        self._row("UPDATE qwen_runtime_session SET session_state = %s WHERE runtime_session_id = %s", state, n)

    def _null_holder(self, n):
        nulls = "holder_key = NULL, binding_id = NULL, runtime_generation = NULL, runtime_session_id = NULL"
        match = f" AND holder_key = '{key(n, 1, n)}'" * self.compares_holder
        self._row(f"UPDATE {LEASE} SET {nulls} WHERE storage_key = %s{match}", STORAGE)

    def _read(self, _):
        row = self._row(f"SELECT runtime_session_id FROM {LEASE} WHERE storage_key = %s LOCK IN SHARE MODE", STORAGE)
        return row and row[0]

    def _claim(self, n):
        (state, draining, _), runtime, holder = self._binding(n), self._runtime(n), self._holder()
        if state != "READY" or draining or runtime not in ("ACQUIRING", "READY"):
            return "unavailable"
        if holder not in (None, key(n, 1, n)):
            return "busy"
        columns = "holder_key = %s, binding_id = %s, runtime_generation = 1, runtime_session_id = %s"
        self._row(f"UPDATE {LEASE} SET {columns} WHERE storage_key = %s", key(n, 1, n), n, n, STORAGE)
        self._set_runtime(n, "READY")
        return "ok"

    def _release(self, n):
        """For a Runtime Session that is RELEASED already, this is a late repeat of the release's transaction."""
        (state, _, _), runtime = self._binding(n), self._runtime(n)
        if state != "READY" or runtime == "ACQUIRING":
            return "unavailable"
        self._null_holder(n)
        self._set_runtime(n, "RELEASED")
        return "ok"

    def _prepare(self, n):
        """Every Runtime Session is taken to have a saved producer_lost result."""
        self._row("SELECT * FROM placement_guard FOR UPDATE")
        (_, _, stopped), holder = self._binding(n), self._holder()
        if stopped or holder != key(n, 1, n):
            return "unavailable"
        self._row("INSERT IGNORE INTO managed_workspace_operator_recovery VALUES (%s, %s)", n, holder)
        self._set_binding(n, "binding_state = 'OPERATOR_RECOVERY', drain_requested = TRUE")
        return "ok"

    def _mark_lost(self, n):
        (state, _, stopped), holder = self._binding(n), self._holder()
        if state == "OPERATOR_RECOVERY" and holder == key(n, 1, n):
            self._set_binding(n, "binding_state = 'LOST', stop_evidence_json = 'operator-attested'")
            return "ok"
        return "ok" if stopped else "unavailable"

    def _clear(self, n):
        state, _, stopped = self._binding(n)
        if state != "LOST" or not stopped:
            return "unavailable"
        self._null_holder(n)
        return "ok"

    def _set_binding(self, n, change):
        self._row(
            f"UPDATE qwen_runtime_binding SET {change}, record_version = record_version + 1 WHERE binding_id = %s", n
        )
