"""The compiled engine beside Spin's `pan`, on the protocol model and without symmetry. It needs spin and cc."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import Measured, finish, measure, quiesce, report

from quiesce.checker.catalog import Catalog

CATALOG = Catalog("quiesce.model")
SAFETY = [name for name in CATALOG.model.properties if not CATALOG.model.is_liveness(name)]
LIVENESS = [name for name in CATALOG.model.properties if CATALOG.model.is_liveness(name)]


def check(scope: object, properties: list[str], *more: object, runs: int = 1) -> Measured:
    """A vacuous property makes it exit 3. A search that was cut short would disagree with pan."""
    asked = (word for name in properties for word in ("--property", name))
    return quiesce("check", "--scope", scope, "--no-symmetry", "--json", *asked, *more, expect=(0, 1, 3), runs=runs)


def takeover_with(deaths: int, others: int, folder: Path) -> Path:
    """`takeover`, with other numbers of faults."""
    budgets = zip(CATALOG.scope("takeover").budgets, (deaths, others), strict=True)
    faults = ", ".join(f"{{ kinds = {list(budget.kinds)}, count = {count} }}" for budget, count in budgets)
    scope = folder / f"takeover-{deaths}-{others}.toml"
    scope.write_text(f'format = 1\nextends = "takeover"\nfaults = [{faults}]\n')
    return scope


def pan(scope: object, states: int, folder: Path) -> Measured:
    """The search alone: neither Spin's nor the C compiler's time counts. Its table has a slot for each state."""
    quiesce("export", "promela", "--scope", scope, "-o", folder / "model.pml")
    for command in ("spin -a model.pml", "cc -O2 -w -DSAFETY -DNOREDUCE -DNOBOUNDCHECK -DMEMLIM=8000 -o pan pan.c"):
        subprocess.run(command.split(), cwd=folder, check=True, stdout=subprocess.DEVNULL)
    run = measure(["./pan", "-c0", "-n", "-m10000", f"-w{max(states.bit_length(), 10)}"], folder)
    stored = re.search(r"(\d+) states, stored", run.output)
    if stored is None or int(stored[1]) != states or "too small" in run.output:
        raise SystemExit(f"pan did not reach the same {states:,} states:\n{run.output[-2000:]}")
    return run


def compare(title: str, scope: object, folder: Path, idle: Measured, *, speed_up: float | None) -> None:
    """Memory per state leaves out what our process takes on a tiny scope: Python, LLVM and the model."""
    ours = check(scope, SAFETY, runs=2)
    states = int(json.loads(ours.output)["states"])
    theirs, live = pan(scope, states, folder), check(scope, LIVENESS)
    report(f"{title}: states, the same in both", states, "")
    report(f"{title}: safety, our whole process", ours.seconds, "s")
    report(f"{title}: safety, pan alone", theirs.seconds, "s")
    report(f"{title}: times faster than pan", theirs.seconds / ours.seconds, "x", at_least=speed_up)
    report(f"{title}: peak memory, our whole process", ours.megabytes, "MB")
    report(f"{title}: peak memory, pan", theirs.megabytes, "MB")
    each = round(theirs.megabytes * 1e6 / states)
    report(
        f"{title}: memory per state, against pan's", (ours.megabytes - idle.megabytes) * 1e6 / states, "B", at_most=each
    )
    report(f"{title}: all liveness against our safety run", live.seconds / ours.seconds, "x", at_most=4)


def after_an_edit(folder: Path) -> float:
    """No module of the copy has been compiled or run before."""
    copy = shutil.copytree(CATALOG.folder, folder / "model", ignore=shutil.ignore_patterns("__pycache__"))
    with (copy / "broker.py").open("a") as source:
        source.write("# Edited.\n")
    return quiesce("check", "--scope", "parked-cancel", "--model", copy).seconds


def main() -> None:
    if not (shutil.which("spin") and shutil.which("cc")):
        raise SystemExit("this benchmark needs spin and a C compiler: apt-get install spin gcc")
    with TemporaryDirectory() as name:
        folder = Path(name)
        report("quiesce --help", quiesce("--help", runs=5).seconds, "s", at_most=0.3)
        report("check on parked-cancel after an edit", after_an_edit(folder), "s", at_most=2)
        report("check on takeover, every property", quiesce("check", "--scope", "takeover").seconds, "s", at_most=60)
        idle = check("parked-cancel", SAFETY, "--engine", "compiled")
        # At a million states, starting Python and compiling are most of our run.
        compare("about a million", takeover_with(1, 2, folder), folder, idle, speed_up=None)
        compare("takeover", "takeover", folder, idle, speed_up=3)
        compare("about ten million", takeover_with(3, 4, folder), folder, idle, speed_up=3)
    finish()


if __name__ == "__main__":
    main()
