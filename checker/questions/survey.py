"""One search of each scope for all that later questions look up: which rows occur, and how each error code does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from quiesce.checker import ir
from quiesce.checker.catalog import Catalog
from quiesce.checker.compiled.labels import MAX_PROPERTIES
from quiesce.checker.explore.examining import Options, examine
from quiesce.checker.explore.findings import Findings
from quiesce.checker.explore.space import Action
from quiesce.checker.language import Property
from quiesce.checker.problem import Contract, Problem, Scope
from quiesce.checker.questions.rows import RowReader, reader_of
from quiesce.checker.stepper import Stepper, Transition

VARIANTS = 60
"""For each code, how many more sightings are kept that differ only in the rows of others."""


class Sighting(NamedTuple):
    """Steps, of which the last answers with a code."""

    scope: str
    actions: tuple[Action, ...]
    faults: int


@dataclass(frozen=True)
class Survey:
    rows: Mapping[str, Sequence[Mapping[str, str]]]
    """By scope, the smallest first, every combination that occurs."""
    sightings: Mapping[str, Sequence[Sighting]]
    """By code, the cheapest for each route that gives it and each combination of rows, the cheapest first."""
    limits: tuple[str, ...]


def codes_of(catalog: Catalog) -> dict[str, tuple[int, ...]]:
    """Each error code, with the answers that have it."""
    words, found = reader_of(catalog).words, dict[str, tuple[int, ...]]()
    for at, answer in enumerate(catalog.model.members(words.ANSWERS)):
        if code := words.code_of(answer):
            found[code] = (*found.get(code, ()), at)
    return found


def survey(catalog: Catalog, contract: Contract, scopes: Sequence[Scope], options: Options) -> Survey:
    reader, codes = reader_of(catalog), list(codes_of(catalog).items())
    rows: dict[str, list[dict[str, str]]] = {}
    sizes, limits, best = dict[str, int](), list[str](), dict[tuple[object, ...], Sighting]()
    for first in range(0, len(codes), MAX_PROPERTIES):
        model = _watching(catalog.model, reader.words.ANSWERS, dict(codes[first : first + MAX_PROPERTIES]))
        for scope in scopes:
            problem, plain = Problem(model, contract, scope), Problem(catalog.model, contract, scope)
            keys = {slot: reader.keys(slot) for slot in reader.slots(problem)}
            findings = examine(problem, options=options, graph=False, kept=sum(keys.values(), []))
            if findings.space.stopped == "interrupted":
                raise KeyboardInterrupt
            limits += [f"In {scope.name}, {findings.shortfall}."] * bool(findings.shortfall)
            rows[scope.name], sizes[scope.name] = list(_rows(findings, plain, reader, keys)), findings.space.states
            _sight(findings, plain, reader, keys, best)
    sightings = {code: _chosen({key: found for key, found in best.items() if key[0] == code}) for code, _ in codes}
    return Survey({name: rows[name] for name in sorted(rows, key=sizes.__getitem__)}, sightings, tuple(limits))


def _chosen(found: Mapping[tuple[object, ...], Sighting]) -> list[Sighting]:
    """A key starts with the code, the route and the asker's rows. Each of those stays, and a few variants of them."""
    ranked = sorted(found, key=lambda key: (found[key].faults, len(found[key].actions)))
    firsts = set({key[:3]: key for key in reversed(ranked)}.values())
    variants = set([key for key in ranked if key not in firsts][:VARIANTS])
    return [found[key] for key in ranked if key in firsts or key in variants]


def _watching(model: ir.Model, family: type, codes: Mapping[str, tuple[int, ...]]) -> ir.Model:
    """The model with a safety property for each code, which a step breaks by answering with it, and no other."""

    def is_answer(value: ir.Expr) -> bool:
        return isinstance(value.type, ir.EnumType) and value.type.python is family

    def block(nodes: ir.Block, possible: set[int]) -> Iterator[ir.Statement]:
        for node in nodes:
            if isinstance(node, ir.Emit):
                for answer in (value for _, value in node.fields if is_answer(value)):
                    given = {answer.value} if isinstance(answer, ir.Const) else possible
                    named = ((code, members) for code, members in codes.items() if given.intersection(members))
                    yield from (ir.Check(code, ir.Among(answer, members), ir.FALSE) for code, members in named)
            elif isinstance(node, ir.If):
                yield ir.If(node.condition, tuple(block(node.then, possible)), tuple(block(node.otherwise, possible)))
            elif isinstance(node, ir.ForEach):
                yield replace(node, body=tuple(block(node.body, possible)))
            elif not isinstance(node, ir.Check):
                yield node

    def watched(step: ir.Step) -> ir.Step:
        answers = [e for node in ir.statements(step.body) for e in ir.expressions(node) if is_answer(e)]
        possible = {each.value for each in answers if isinstance(each, ir.Const)}
        if any(isinstance(each, ir.Read | ir.Setting) or each in step.parameters for each in answers):
            possible = {member for members in codes.values() for member in members}
        return replace(step, body=tuple(block(step.body, possible)))

    properties = {code: Property(code, "") for code in codes}
    return replace(model, steps=tuple(map(watched, model.steps)), properties=properties, goals=())


def _rows(
    findings: Findings[Any], problem: Problem, reader: RowReader, keys: Mapping[int, list[ir.Expr]]
) -> Iterator[dict[str, str]]:
    space = findings.space
    for slot in keys:
        for nodes in space.partition(space.where(reader.exists(slot)), keys[slot]):
            yield reader.read(problem, space.state(space.cheapest(nodes)), slot)


def _sight(
    findings: Findings[Any],
    problem: Problem,
    reader: RowReader,
    keys: Mapping[int, list[ir.Expr]],
    best: dict[tuple[object, ...], Sighting],
) -> None:
    space, every_key, stepper = findings.space, sum(keys.values(), []), Stepper(problem, emissions=True)
    tests = {slot: [stepper.function((), key) for key in own] for slot, own in keys.items()}
    for site in (site for code in findings.model.properties for site in findings.sites(code)):
        for nodes in space.partition(site.nodes, every_key):
            state, moves = space.state(node := space.cheapest(nodes)), list[Transition]()
            stepper.steps[site.step](state, moves.append)
            faults = findings.cost(site, node)[0]
            rows = {slot: tuple(bool(test(state)) for test in own) for slot, own in tests.items()}
            emitted = (shown for move in moves if findings.moves.tags(move) == site.tags for shown in move.emissions)
            for route, code, slot in map(reader.words.about, emitted):
                if code == site.property:
                    # A later entity may be refused on account of an earlier one, so the rows of those count too.
                    key = code, route, *(rows[each] for each in range(slot, 0, -1))
                    if key not in best or faults < best[key].faults:
                        best[key] = Sighting(problem.scope.name, findings.counterexample(site, node).prefix, faults)
