"""Contracts by properties: a cell for each pair, with the failures behind it."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from quiesce.checker.results.check import Machine, Move, ScopeResult, Verdict
from quiesce.checker.results.report import ContractReport, ReportResult, Standing
from quiesce.checker.results.story import Scenario, Story
from quiesce.reports.html.book import Book


@dataclass(frozen=True)
class Case:
    """One way in which a property fails."""

    anchor: str
    story: Story
    scope: str
    scenarios: tuple[Scenario, ...]
    command: str
    accepted: bool = False
    fix: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cell:
    anchor: str
    standing: Standing
    cases: tuple[Case, ...]
    scopes: tuple[tuple[ScopeResult, Verdict, str], ...]
    """Each with its verdict, and the command that gives it."""

    @property
    def failing_scopes(self) -> dict[str, Case]:
        """Each with its first case."""
        return {scope: next(c for c in self.cases if c.scope == scope) for scope in (c.scope for c in self.cases)}

    @property
    def ways(self) -> int:
        """At least."""
        return len(self.cases) or 1


@dataclass(frozen=True)
class Column:
    anchor: str
    contract: ContractReport
    cells: dict[str, Cell]
    scopes: tuple[ScopeResult, ...]


class Matrix:
    def __init__(self, report: ReportResult, book: Book) -> None:
        self.columns = [_column(contract, book) for contract in report.contracts]
        self.focus = next((c for c in self.columns if c.contract.name == report.focus), next(iter(self.columns), None))
        self.properties = {name: cell.standing.about for c in self.columns for name, cell in c.cells.items()}
        self.scopes = {scope.name: (book.anchor("scope", scope.name), scope) for scope in self._distinct_scopes()}
        cells = [cell for column in self.columns for cell in column.cells.values()]
        self.strengths = {cell.standing.strength for cell in cells}
        failing = [cell for cell in cells if cell.cases]
        self.opened = min(failing, key=lambda cell: not cell.standing.about.headline, default=None)
        # Every cell's first story is drawn. What room is left goes to the second of each, and so on.
        for depth, cases in enumerate(zip_longest(*(cell.cases for cell in failing))):
            for case in filter(None, cases):
                book.offer(case.story, case.anchor, needed=depth == 0)

    def _distinct_scopes(self) -> list[ScopeResult]:
        return list({scope.name: scope for column in self.columns for scope in column.scopes}.values())

    @property
    def bounds(self) -> tuple[dict[str, int], int]:
        """The most of each sort in any scope, and the most faults."""
        every = [scope.bounds for _, scope in self.scopes.values()]
        sizes = {sort: max(dict(each.sizes).get(sort, 0) for each in every) for sort, _ in every[0].sizes}
        return sizes, max(sum(count for _, count in each.faults) for each in every)

    @property
    def machines(self) -> list[Machine]:
        """Those of the contract in focus, each with every move that any scope showed."""
        found: dict[tuple[str, str], list[Machine]] = {}
        for machine in chain.from_iterable(scope.machines for scope in self.focus.scopes) if self.focus else ():
            found.setdefault((machine.sort, machine.field), []).append(machine)
        return [_united(machines) for machines in found.values()]


def _column(contract: ContractReport, book: Book) -> Column:
    anchor, cells = book.anchor(contract.name), {}
    for name, standing in contract.standings.items():
        own = book.anchor(anchor, name)
        scopes = tuple(
            (scope, dict(scope.verdicts)[name], _only(scope.command, name))
            for check, _ in standing.searches
            for scope in check.scopes
        )
        cases = (replace(case, anchor=book.anchor(own, n)) for n, case in enumerate(_cases(contract, standing), 1))
        cells[name] = Cell(own, standing, tuple(cases), scopes)
    return Column(anchor, contract, cells, tuple(scope for check in contract.checks for scope in check.scopes))


def _cases(contract: ContractReport, standing: Standing) -> Iterator[Case]:
    """The searches' failures; or else the prover's one example. Each command searches only what it must."""
    for check, found in standing.searches:
        commands = {scope.name: scope.command for scope in check.scopes}
        fixes = {name: cause.fix for cause in check.root_causes for name in cause.failures}
        for f in found.failures:
            command = f"{_only(commands.get(f.scope, check.command), found.name)} --show {f.id}"
            yield Case("", f.story, f.scope, f.scenarios, command, f.is_excused(), fixes.get(f.same_as or f.id, ()))
    searched = any(found.failures for _, found in standing.searches)
    if not searched and contract.proofs and (proof := standing.proof) and proof.story:
        scenarios = (proof.story.scenario,) if proof.story.scenario else ()
        yield Case("", proof.story, proof.scope, scenarios, _only(contract.proofs.command, proof.name))


def _only(command: str, property: str) -> str:
    """The same command, for one property."""
    words = shlex.split(command)
    kept = [word for before, word in zip(["", *words], words, strict=False) if "--property" not in (before, word)]
    return shlex.join([*kept, "--property", property])


def _united(machines: list[Machine]) -> Machine:
    steps: dict[tuple[str, str], dict[str, None]] = {}
    for move in chain.from_iterable(machine.moves for machine in machines):
        steps.setdefault((move.before, move.after), {}).update(dict.fromkeys(move.steps))
    fullest_first = sorted(machines, key=lambda machine: -len(machine.values))
    values = tuple(dict.fromkeys(value for machine in fullest_first for value in machine.values))
    moves = tuple(Move(*pair, tuple(names)) for pair, names in steps.items())
    return Machine(machines[0].sort, machines[0].field, values, moves)
