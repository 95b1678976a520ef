"""Everything that one page shows, and how searches and proofs combine into one answer for each property."""

from dataclasses import dataclass
from typing import Literal

from quiesce.checker.results.check import CheckResult, PropertyResult, RuleInfo, Verdict, worst_verdict
from quiesce.checker.results.gaps import Cell, GapsResult
from quiesce.checker.results.gate import CheckedRun, GateResult
from quiesce.checker.results.listing import Named
from quiesce.checker.results.prove import Proof, ProveResult

Strength = Literal["proved", "bounded", "explored", "violated", "vacuous", "unknown"]
"""`proved` is for any size. `bounded` is a proof within one scope, and `explored` a whole search of some scopes."""


@dataclass(frozen=True)
class Standing:
    """All that is known of one property under one contract."""

    searches: tuple[tuple[CheckResult, PropertyResult], ...]
    proof: Proof | None
    runs: tuple[CheckedRun, ...] = ()
    """The recorded runs that follow the contract, and break the property."""
    predicted: tuple[Cell, ...] = ()
    """The scenarios of the rig's grid in which it can fail."""

    @property
    def about(self) -> PropertyResult | Proof:
        return self.proof or self.searches[0][1]

    @property
    def explored(self) -> Verdict | None:
        return worst_verdict(found.verdict for _, found in self.searches) if self.searches else None

    @property
    def strength(self) -> Strength:
        """Any sign of failure outweighs a proof, and a proof outweighs a search that was cut short."""
        proved = self.proof.verdict if self.proof else None
        if "violated" in (self.explored, proved) or self.runs or self.predicted:
            return "violated"
        if self.proof and proved == "proved":
            return "proved" if self.proof.unbounded else "bounded"
        if (self.explored or proved) == "vacuous":
            return "vacuous"
        return "explored" if self.explored == "holds" else "unknown"

    @property
    def accepted(self) -> bool:
        violated = [found for _, found in self.searches if found.verdict == "violated"]
        return bool(violated) and all(found.is_excused() for found in violated)


@dataclass(frozen=True)
class ContractReport:
    name: str
    meaning: str
    checks: tuple[CheckResult, ...] = ()
    proofs: ProveResult | None = None
    runs: tuple[CheckedRun, ...] = ()
    """The recorded violations that its rules explain."""
    cells: tuple[Cell, ...] = ()
    """The rig's grid, if it was predicted for these rules."""

    @property
    def standings(self) -> dict[str, Standing]:
        proofs = {proof.name: proof for proof in self.proofs.proofs} if self.proofs else {}
        searches = [(check, found) for check in self.checks for found in check.properties]
        names = dict.fromkeys([*(found.name for _, found in searches), *proofs])
        cells = sorted(self.cells, key=lambda cell: len(cell.scenario.faults))
        return {
            name: Standing(
                tuple(search for search in searches if search[1].name == name),
                proofs.get(name),
                tuple(run for run in self.runs if name in run.result.breaks),
                tuple(cell for cell in cells if name in cell.breaks),
            )
            for name in names
        }


@dataclass(frozen=True)
class RecordedRuns:
    """Recorded runs, and the options that they were checked with."""

    checked: GateResult
    contract: str = ""
    assignments: tuple[str, ...] = ()
    model: str = ""
    flags: tuple[str, ...] = ()
    """Those on how the logs are read."""


@dataclass(frozen=True)
class ReportResult:
    command: str
    contracts: tuple[ContractReport, ...] = ()
    focus: str = ""
    """The contract that the headlines speak of. Empty means the first."""
    runs: RecordedRuns | None = None
    gaps: GapsResult | None = None
    rules: tuple[RuleInfo, ...] = ()
    steps: tuple[Named, ...] = ()
    properties: tuple[Named, ...] = ()
    """With `steps`, all that the model has, so that what no run exercised can be shown."""
    model: str = ""
    """A digest of the model's files."""
    shipped_scopes: tuple[str, ...] = ()
