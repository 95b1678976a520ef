"""How long a proof takes: checked from what is stored, and found again after a one-rule change."""

import json
import shutil
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import finish, quiesce, report

MODEL = Path(__file__).resolve().parent.parent / "model"
RELEASE = "no-release-without-quiescence"


def proved(label: str, at_most: float | None, *arguments: object, discovers: bool = False) -> None:
    run = quiesce("prove", *arguments, "--json", expect=(0,))
    if any(proof["discovered"] for proof in json.loads(run.output)["properties"].values()) != discovers:
        raise SystemExit(f"{label}: {'nothing was discovered' if discovers else 'the stored proof is out of date'}")
    report(label, run.seconds, "s", at_most=at_most)


def main() -> None:
    proved(f"prove guarded, stored: {RELEASE}", 10, "guarded", "--property", RELEASE)
    proved("prove recommended, stored: all six", None, "recommended")
    for contract in ("2026-11", "recommended"):
        stored = tomllib.loads((MODEL / "proofs" / f"{contract}.toml").read_text(encoding="utf-8"))["proofs"]
        for name in (entry["property"] for entry in stored if "clauses" in entry and "rank" not in entry):
            proved(f"prove {contract}, stored: {name}", 10, contract, "--property", name)
    report("prove landed, stored: four proofs and two counterexamples", quiesce("prove", "landed").seconds, "s")
    lost = quiesce("prove", "guarded", "--set", "operator_honest=false", "--property", RELEASE, expect=(1,))
    report("prove guarded, after a rule change that loses the proof", lost.seconds, "s", at_most=120)
    with TemporaryDirectory() as scratch:
        copy = shutil.copytree(MODEL, Path(scratch) / "model")
        # Another contract's stored proof would fit, and leave nothing to discover.
        for path in (copy / "proofs").glob("*.toml"):
            if path.stem != "guarded":
                path.unlink()
        arguments = ("guarded", "--model", copy, "--property", RELEASE)
        change = ("--set", "release_on_trusted_reboot=true")
        proved("prove guarded, discovery after a one-rule change", 120, *arguments, *change, discovers=True)
        shutil.rmtree(copy / "proofs")
        proved("prove guarded, discovery with nothing stored", None, *arguments, discovers=True)
    finish()


if __name__ == "__main__":
    main()
