"""Can an entity's rows be so? If they can: how, what each route then answers, what comes next, and how it ends."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from quiesce.checker import ir
from quiesce.checker.catalog import Catalog
from quiesce.checker.explain.formatting import Formatter
from quiesce.checker.explain.narrator import narration_of
from quiesce.checker.explore.examining import Options, examine
from quiesce.checker.explore.failures import distinct, story_of
from quiesce.checker.explore.findings import Findings, pending
from quiesce.checker.explore.space import N
from quiesce.checker.folding import not_, or_
from quiesce.checker.language import Fair
from quiesce.checker.problem import Contract, Problem, Scope
from quiesce.checker.questions.answers import Asker, Costed, deciding
from quiesce.checker.questions.rows import RowReader, matches, reader_of
from quiesce.checker.questions.situation import Situation, caused, struck
from quiesce.checker.questions.survey import Survey
from quiesce.checker.results.questions import Answered, AskResult, Ending, Next


def ask(
    catalog: Catalog,
    contract: Contract,
    scopes: Sequence[Scope],
    given: Mapping[str, str],
    after: Sequence[str],
    options: Options,
    wider: Survey | None = None,
) -> AskResult:
    """Where `scopes` have no such rows, the smallest scope of the `wider` survey that has them is searched too."""
    reader = reader_of(catalog)

    def search(scope: Scope) -> Findings[Any]:
        problem = Problem(catalog.model, contract, scope.adding(catalog.model, *after))
        kept = [key for slot in reader.slots(problem) for key in reader.keys(slot)]
        kept += deciding(problem, reader.words.routes(catalog.model))
        findings = examine(problem, narration_of(catalog), replace(options, symmetry=False), kept=kept)
        if findings.space.stopped == "interrupted":
            raise KeyboardInterrupt
        return findings

    def situations(find: Callable[..., Iterator[Situation[Any]]]) -> list[Situation[Any]]:
        return [each for findings in searched for each in find(findings, reader, given, after)]

    def located() -> tuple[list[Situation[Any]], bool]:
        """With whether the faults must come earlier than the rows."""
        return (last, False) if (last := situations(struck)) else (situations(caused), True)

    searched, names = [search(scope) for scope in scopes], [scope.name for scope in scopes]
    limits: list[str] = []
    found, earlier = located()
    if not found and wider:
        having = (name for name, every in wider.rows.items() if any(matches(rows, given) for rows in every))
        names, limits = names + list(wider.rows), list(wider.limits)
        searched += [search(catalog.scope(name)) for name in list(having)[:1]]
        found, earlier = located()
    limits = [f"In {each.problem.scope.name}, {each.shortfall}." for each in searched if each.shortfall] + limits * (
        not found
    )
    name = " ".join((contract.name, *contract.changes))
    result = AskResult(name, given, tuple(after), None if limits else False, tuple(names), tuple(limits))
    return _answered(replace(result, earlier=earlier), found, catalog, options) if found else result


def _answered(result: AskResult, found: Sequence[Situation[Any]], catalog: Catalog, options: Options) -> AskResult:
    reader, stories = reader_of(catalog), []
    answers: dict[str, dict[tuple[object, ...], Costed]] = {}
    endings: dict[tuple[object, ...], Ending] = {}
    for situation in found:
        findings = situation.findings
        formatter = Formatter(findings.problem, narration_of(catalog))
        options.progress(f"{findings.problem.scope.name}: sending each request")
        for route, costed in Asker(situation, formatter, reader, result.given).answers():
            answer, own = costed.answer, answers.setdefault(route, {})
            key = answer.status, answer.code, answer.detail, answer.why
            own[key] = min(own.get(key, costed), costed, key=lambda each: each.faults)
        options.progress(f"{findings.problem.scope.name}: telling how it can end")
        _add_endings(situation, formatter, reader, endings)
        rows = reader.read(findings.problem, findings.moves.after(situation.actions), situation.slot)
        stories.append((formatter.tell(situation.actions), rows, situation))
    story, rows, told = min(stories, key=lambda each: (sum(len(b.faults) for b in each[0].beats), len(each[0].beats)))
    end, order = told.findings.moves.after(told.actions), list(catalog.model.properties)
    heard = set(Asker(told, Formatter(told.findings.problem, narration_of(catalog)), reader, result.given).at(end))
    possible = {move.step for move in told.findings.moves.leaving(end) if not move.faults and move.target != end}
    steps = {(at, each.findings.problem) for each in found for at in each.findings.space.steps(each.nodes)}
    coming = {
        at: _next(problem, catalog.model.steps[at], at in possible)
        for at, problem in sorted(steps, key=lambda pair: pair[0])
    }
    return replace(
        result,
        reachable=True,
        scopes=tuple(dict.fromkeys(each.findings.problem.scope.name for each in found)),
        story=story,
        rows=rows,
        answers={route: _ranked(route, own.values(), heard) for route, own in answers.items()},
        next=tuple(sorted(coming.values(), key=lambda each: (not each.after_story, not each.certain))),
        outcomes=tuple(
            sorted(endings.values(), key=lambda each: min(map(order.index, each.breaks), default=len(order)))
        ),
    )


def _ranked(route: str, answers: Iterable[Costed], heard: Collection[tuple[object, ...]]) -> tuple[Answered, ...]:
    """Those that are `heard` in the story come first, and then the fewest faults."""
    cheapest = (answer for _, answer in sorted(answers, key=lambda each: (each.faults, each.answer.code)))
    marked = (replace(a, in_story=(route, a.status, a.code, a.detail, a.why) in heard) for a in cheapest)
    return tuple(sorted(marked, key=lambda each: not each.in_story))


def _next(problem: Problem, step: ir.Step, after_story: bool) -> Next:
    return Next(
        step.actor.name,
        step.name,
        step.sentence,
        problem.fairness(step) is not Fair.NO and not step.actor.person,
        after_story,
    )


def _add_endings(
    situation: Situation[N], formatter: Formatter, reader: RowReader, endings: dict[tuple[object, ...], Ending]
) -> None:
    findings, onward = situation.findings, situation.onward()
    space, problem, marks = findings.space, findings.problem, findings.scenarios.marks
    for name in findings.model.properties:
        faultless = (site for site in findings.sites(name) if marks.issuperset(site.tags))
        sites = [site for each in faultless if len((site := replace(each, nodes=each.nodes & onward)).nodes)]
        for failure in distinct(findings, formatter, name, sites):
            example, key = failure.example, (failure.cause.text,)
            if key not in endings:
                story = story_of(findings, formatter, example)
                rows = reader.read(problem, findings.moves.after(example.prefix), situation.slot)
                way_out = story.way_out.text if story.way_out else ""
                endings[key] = Ending(story.summary, example.goal is not None, (), rows, way_out)
            endings[key] = replace(endings[key], breaks=tuple(dict.fromkeys((*endings[key].breaks, name))))
    unmet = or_(*(ir.Exists(goal.variable, goal.sort, pending(goal)) for goal in findings.model.goals))
    for nodes in space.partition(space.trapped(space.where(not_(unmet)) & onward), reader.keys(situation.slot)):
        rows = reader.read(problem, space.state(space.cheapest(nodes)), situation.slot)
        endings.setdefault(tuple(rows.items()), Ending("It comes to rest, with nothing stuck.", False, (), rows))
