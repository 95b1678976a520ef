"""Times whole processes and holds the figures against their targets."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

RIG = Path(__file__).resolve().parent.parent.parent / "shared" / "rig"
_missed: list[str] = []


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float
    """Peak resident memory of the largest process."""
    status: int
    output: str


def measure(command: Sequence[object], cwd: Path | None = None) -> Measured:
    with TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen([str(part) for part in command], stdout=output, stderr=subprocess.DEVNULL, cwd=cwd)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        unit = 1e6 if sys.platform == "darwin" else 1e6 / 1024  # ru_maxrss is in bytes there, and KiB on Linux.
        return Measured(seconds, usage.ru_maxrss / unit, process.returncode, output.read())


def quiesce(*arguments: object, expect: Sequence[int] = (0, 1), runs: int = 1) -> Measured:
    """The fastest of several runs of the command. A failed run is no measurement."""
    results = [measure([sys.executable, "-m", "quiesce.cli.main", *arguments]) for _ in range(runs)]
    if any(result.status not in expect for result in results):
        raise SystemExit(f"quiesce {' '.join(map(str, arguments))} exited {results[-1].status}")
    return min(results, key=lambda result: result.seconds)


def report(name: str, value: float, unit: str, *, at_most: float | None = None, at_least: float | None = None) -> None:
    """Print one figure, beside its target if it has one."""
    met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
    target = f"at most {at_most:,g}" if at_most is not None else f"at least {at_least:,g}" if at_least else ""
    print(f"{name:<72} {value:>14,.2f} {unit:<9} {target}{'' if met else '  MISSED'}", flush=True)
    if not met:
        _missed.append(name)


def finish() -> None:
    """End a benchmark script: exit 1 if a target was missed."""
    sys.exit(1 if _missed else 0)
