"""The compiled engine beside Spin's `pan`, to the same safety verdict on the protocol model. It needs spin and cc."""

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
    """A vacuous property makes it exit 3."""
    asked = (word for name in properties for word in ("--property", name))
    run = quiesce("check", "--scope", scope, "--json", *asked, *more, expect=(0, 1, 3), runs=runs)
    if any(found["verdict"] == "inconclusive" for found in json.loads(run.output)["properties"].values()):
        raise SystemExit(f"the search of {scope} was cut short")
    return run


def takeover_with(deaths: int, others: int, folder: Path) -> Path:
    """`takeover`, with other numbers of faults."""
    budgets = zip(CATALOG.scope("takeover").budgets, (deaths, others), strict=True)
    faults = ", ".join(f"{{ kinds = {list(budget.kinds)}, count = {count} }}" for budget, count in budgets)
    scope = folder / f"takeover-{deaths}-{others}.toml"
    scope.write_text(f'format = 1\nextends = "takeover"\nfaults = [{faults}]\n')
    return scope


def pan(scope: object, states: int, folder: Path) -> Measured:
    """The search alone, with its own reduction on. Neither Spin's nor the C compiler's time counts."""
    quiesce("export", "promela", "--scope", scope, "-o", folder / "model.pml")
    for command in ("spin -a model.pml", "cc -O2 -w -DSAFETY -DNOBOUNDCHECK -DMEMLIM=8000 -o pan pan.c"):
        subprocess.run(command.split(), cwd=folder, check=True, stdout=subprocess.DEVNULL)
    run = measure(["./pan", "-c0", "-n", "-m10000", f"-w{max(states.bit_length(), 10)}"], folder)
    if "too small" in run.output or "Search not completed" in run.output:
        raise SystemExit(f"pan did not finish:\n{run.output[-2000:]}")
    return run


def states_of(run: Measured) -> int:
    return int(json.loads(run.output)["states"])


def compare(title: str, scope: object, folder: Path, idle: Measured, *, speed_up: float | None = None) -> None:
    """Memory per state leaves out what our process takes on a tiny scope: Python, LLVM and the model."""
    ours, whole = check(scope, SAFETY, runs=2), check(scope, SAFETY, "--no-reduce", "--no-symmetry")
    theirs = pan(scope, states := states_of(whole), folder)
    violated = any(found["verdict"] == "violated" for found in json.loads(ours.output)["properties"].values())
    if violated == ("errors: 0\n" in theirs.output):
        raise SystemExit(f"pan has another verdict:\n{theirs.output[-2000:]}")
    stored = int(re.findall(r"(\d+) states, stored", theirs.output)[-1])
    for name, count in (("unreduced", states), ("pan's", stored), ("ours", states_of(ours))):
        report(f"{title}: states, {name}", count, "")
    for name, run in (("pan alone", theirs), ("ours unreduced", whole), ("ours", ours)):
        report(f"{title}: safety, {name}", run.seconds, "s")
    report(f"{title}: times faster than pan", theirs.seconds / ours.seconds, "x", at_least=speed_up)
    each, theirs_each = (whole.megabytes - idle.megabytes) * 1e6 / states, round(theirs.megabytes * 1e6 / stored)
    report(f"{title}: memory per unreduced state, against pan's", each, "B", at_most=theirs_each)
    report(f"{title}: all liveness", check(scope, LIVENESS).seconds, "s")


def main() -> None:
    if not (shutil.which("spin") and shutil.which("cc")):
        raise SystemExit("this benchmark needs spin and a C compiler: apt-get install spin gcc")
    with TemporaryDirectory() as name:
        folder, idle = Path(name), check("parked-cancel", SAFETY, "--engine", "compiled")
        compare("takeover with one death and two faults", takeover_with(1, 2, folder), folder, idle)
        compare("takeover", "takeover", folder, idle, speed_up=10)
    finish()


if __name__ == "__main__":
    main()
