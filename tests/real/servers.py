"""Starts a private MariaDB or MySQL: a socket in a temporary folder, and no networking."""

import getpass
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pymysql
from support import absent

STARTUP_SECONDS = 180
SMALL = ["--innodb-buffer-pool-size=32M", "--performance-schema=OFF", "--innodb-flush-log-at-trx-commit=2"]
HOW_TO_GET = {
    "mariadb": "install it with `apt-get install mariadb-server`",
    "mysql": "install conda-forge's `mysql-server`, and put its mysqld on PATH or name it in QUIESCE_MYSQLD",
}


def find_server(engine):
    """Debian's `mysqld` is MariaDB, so each candidate is asked what it is."""
    folders = [*os.get_exec_path(), "/usr/sbin"]
    candidates = [shutil.which("mariadbd" if engine == "mariadb" else "mysqld", path=folder) for folder in folders]
    if engine == "mysql" and os.environ.get("QUIESCE_MYSQLD"):
        candidates = [shutil.which(os.environ["QUIESCE_MYSQLD"])]
    for path in filter(None, candidates):
        version = subprocess.run(
            [path, "--no-defaults", "--version"], capture_output=True, text=True, timeout=60
        ).stdout
        if version and ("MariaDB" in version) == (engine == "mariadb"):
            return path
    return absent(f"there is no {engine} server: {HOW_TO_GET[engine]}")


@contextmanager
def running(engine):
    """Yields a function that opens a connection."""
    server = find_server(engine)
    # Not pytest's folder: a socket's path may be only about 100 bytes long.
    with tempfile.TemporaryDirectory(prefix="quiesce-") as name, open(Path(name, "log"), "w+") as log:
        common = ["--no-defaults", f"--datadir={name}/data", f"--tmpdir={name}", f"--user={getpass.getuser()}", *SMALL]
        own = ["--mysqlx=OFF", "--skip-log-bin"] if engine == "mysql" else []
        installer = shutil.which("mariadb-install-db") or "mariadb-install-db"
        install = [installer, *common, "--auth-root-authentication-method=normal", "--skip-test-db"]
        made = subprocess.run(
            [server, *common, "--initialize-insecure"] if engine == "mysql" else install,
            capture_output=True,
            text=True,
            timeout=STARTUP_SECONDS,
        )
        assert made.returncode == 0, made.stdout + made.stderr
        private = [f"--socket={name}/socket", f"--pid-file={name}/pid", "--skip-networking"]
        process = subprocess.Popen([server, *common, *own, *private], stdout=log, stderr=log)

        def connect(database="protocol"):
            options = {"user": "root", "autocommit": True, "read_timeout": 60, "ssl_disabled": True}
            return pymysql.connect(unix_socket=f"{name}/socket", database=database, **options)

        try:
            _create_database(connect, process, Path(log.name))
            yield connect
        finally:
            process.kill()
            process.wait()


def _create_database(connect, process, log):
    deadline = time.monotonic() + STARTUP_SECONDS
    while True:
        try:
            with connect(None) as connection:
                connection.cursor().execute("CREATE DATABASE protocol")
                return
        except pymysql.OperationalError:
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
