"""The compiled engine beside Spin's `pan`, on the protocol model and without symmetry. It needs spin and cc."""

import json
import math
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
MOST_STATES = 16_000_000


def check(scope: object, properties: list[str], *more: object, runs: int = 1) -> Measured:
    asked = (word for name in properties for word in ("--property", name))
    return quiesce("check", "--scope", scope, "--no-symmetry", "--json", *asked, *more, expect=(0, 1, 3), runs=runs)


def states_of(run: Measured) -> int:
    return int(json.loads(run.output)["states"])


def ladder(folder: Path) -> dict[Path, int]:
    """`takeover` with other numbers of faults, and how many states each has."""
    first, second = CATALOG.scope("takeover").budgets[:2]
    sizes = {}
    for deaths in range(1, first.count + 2):
        for others in range(1, second.count + 4):
            scope = folder / f"takeover-{deaths}-{others}.toml"
            budgets = ((first.kinds, deaths), (second.kinds, others))
            faults = ", ".join(f"{{ kinds = {list(kinds)}, count = {count} }}" for kinds, count in budgets)
            scope.write_text(f'format = 1\nextends = "takeover"\nfaults = [{faults}]\n')
            run = check(scope, SAFETY[:1], "--engine", "compiled", "--max-states", MOST_STATES)
            if run.status == 3:
                break
            sizes[scope] = states_of(run)
            if sizes[scope] > MOST_STATES / 2:
                break
    return sizes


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


def compare(title: str, scope: object, folder: Path, idle: Measured, *, binding: bool) -> None:
    """At a million states, start-up is most of a run, so those figures have no target."""
    ours = check(scope, SAFETY, runs=2)
    states = states_of(ours)
    theirs, live = pan(scope, states, folder), check(scope, LIVENESS)
    report(f"{title}: states, the same in both", states, "")
    report(f"{title}: safety, our whole process", ours.seconds, "s")
    report(f"{title}: safety, pan alone", theirs.seconds, "s")
    report(f"{title}: times faster than pan", theirs.seconds / ours.seconds, "x", at_least=3 if binding else None)
    report(f"{title}: memory per state, pan", theirs.megabytes * 1e6 / states, "B")
    report(f"{title}: memory per state, our whole process", ours.megabytes * 1e6 / states, "B")
    added = ours.megabytes - idle.megabytes
    report(f"{title}: memory per state, beyond what we take on a tiny scope", added * 1e6 / states, "B")
    report(f"{title}: memory against pan", ours.megabytes / theirs.megabytes, "x", at_most=1 if binding else None)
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
        idle, sizes = check("parked-cancel", SAFETY, "--engine", "compiled"), ladder(folder)
        million, ten_million = (min(sizes, key=lambda s: abs(math.log(sizes[s] / aim))) for aim in (1e6, 1e7))
        compare("about a million", million, folder, idle, binding=False)
        compare("takeover", "takeover", folder, idle, binding=True)
        compare("about ten million", ten_million, folder, idle, binding=True)
    finish()


if __name__ == "__main__":
    main()
