"""Runs a Shell command as the worker does, and watches what it leaves behind."""

import os
import select
import signal
import subprocess
import time
import uuid
from contextlib import suppress
from pathlib import Path

DRAIN_SECONDS = 1
PATIENCE_SECONDS = 20


class Shell:
    """The leader gets a process group and two pipes. Its descendants are known by a mark in their environment."""

    def __init__(self, bash, command, folder):
        self.folder, self.mark, self.output = folder, uuid.uuid4().hex, b""
        self.leader = subprocess.Popen(
            [bash, "-c", command],
            cwd=folder,
            env={"PATH": os.environ["PATH"], "QUIESCE_TEST_MARK": self.mark},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self.open_pipes = [self.leader.stdout, self.leader.stderr]
        # It is not reaped yet, so that its id, which is also the group's, cannot pass to another process.
        os.waitid(os.P_PID, self.leader.pid, os.WEXITED | os.WNOWAIT)

    def descendants(self):
        """A process in the middle of its exec has no environment to read, so an empty answer is checked again."""
        if found := self._marked():
            return found
        time.sleep(0.05)
        return self._marked()

    def _marked(self):
        found = []
        for environment in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if self.mark.encode() in environment.read_bytes():
                    found.append(int(environment.parent.name))
        return found

    def in_group(self):
        groups = set()
        for pid in self.descendants():
            with suppress(ProcessLookupError):
                groups.add(os.getpgid(pid))
        return self.leader.pid in groups

    def pipes_close(self, seconds=DRAIN_SECONDS):
        deadline = time.monotonic() + seconds
        while self.open_pipes and (left := deadline - time.monotonic()) > 0:
            for pipe in select.select(self.open_pipes, [], [], left)[0]:
                data = os.read(pipe.fileno(), 4096)
                self.output += data
                if not data:
                    self.open_pipes.remove(pipe)
        return not self.open_pipes

    def holds_pipe(self):
        """By the descendants' own descriptors, so that the capture is a separate observation."""
        pipes = {f"pipe:[{os.fstat(pipe.fileno()).st_ino}]" for pipe in (self.leader.stdout, self.leader.stderr)}
        for pid in self.descendants():
            for descriptor in (1, 2):
                with suppress(OSError):
                    if os.readlink(f"/proc/{pid}/fd/{descriptor}") in pipes:
                        return True
        return False

    def writes(self):
        marker = self.folder / "marker"
        if not marker.exists():
            return False
        size = marker.stat().st_size
        return wait_until(lambda: marker.stat().st_size > size or not self.descendants()) and bool(self.descendants())

    def kill_group(self):
        os.killpg(self.leader.pid, signal.SIGKILL)
        assert wait_until(lambda: not self.in_group())

    def close(self):
        while pids := self.descendants():
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.02)
        self.leader.communicate()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return met
