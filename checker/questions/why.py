"""The histories that lead to an error code: the loops that a check has found, and then every other way to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

from quiesce.checker.catalog import Catalog
from quiesce.checker.design.root_causes import Told, root_causes
from quiesce.checker.errors import unknown
from quiesce.checker.explain.formatting import Formatter
from quiesce.checker.explain.narrator import narration_of
from quiesce.checker.explore.checking import Searched
from quiesce.checker.explore.examining import Options
from quiesce.checker.explore.failures import story_of
from quiesce.checker.explore.findings import Findings
from quiesce.checker.explore.onward import onward
from quiesce.checker.explore.replay import TakenStep, replay
from quiesce.checker.problem import Contract, Problem, Scope
from quiesce.checker.questions.rows import AND, RowReader, reader_of
from quiesce.checker.questions.survey import Sighting, Survey, codes_of
from quiesce.checker.results.check import RootCause
from quiesce.checker.results.questions import History, WhyResult
from quiesce.checker.results.story import Arrow, Reason, Story


class _Answer(NamedTuple):
    """The code, as one step gave it."""

    arrow: Arrow
    why: tuple[Reason, ...]
    rows: dict[str, str]

    @property
    def key(self) -> tuple[object, ...]:
        return self.arrow.route, self.arrow.detail, tuple(reason.text for reason in self.why)


@dataclass
class _Histories:
    """Those that differ only in their rows are one, which has the first's story."""

    found: dict[tuple[object, ...], History] = field(default_factory=dict)

    def has(self, key: tuple[object, ...], answer: _Answer) -> bool:
        """If it has, that history now has these rows too."""
        if key in self.found:
            rows = self.found[key].rows
            merged = {
                name: tuple(dict.fromkeys((*rows.get(name, ()), *value.split(AND))))
                for name, value in answer.rows.items()
            }
            self.found[key] = replace(self.found[key], rows={**rows, **merged})
        return key in self.found

    def add(self, key: tuple[object, ...], answer: _Answer, story: Story, scope: str, **rest: Any) -> None:
        arrow, rows = answer.arrow, {name: tuple(value.split(AND)) for name, value in answer.rows.items()}
        self.found[key] = History(
            arrow.route, arrow.request, arrow.status, arrow.detail, answer.why, rows, story, scope, **rest
        )


def known_code(catalog: Catalog, text: str) -> str:
    """It may follow its status, as in a log."""
    status, _, rest = text.strip().partition(" ")
    code, codes = (rest if status.isdigit() and rest else text).strip().lower(), codes_of(catalog)
    if code not in codes:
        raise unknown("error code", code, codes)
    return code


def why(
    catalog: Catalog,
    contract: Contract,
    scopes: Sequence[Scope],
    code: str,
    checked: Searched,
    survey: Survey,
    options: Options,
) -> WhyResult:
    reader, histories = reader_of(catalog), _Histories()
    formatters = cache(lambda problem: Formatter(problem, narration_of(catalog)))
    _add_loops(histories, catalog, contract, scopes, code, checked)
    problems = {scope.name: Problem(catalog.model, contract, scope) for scope in scopes}
    sightings = survey.sightings[code]
    wedges: dict[str, Told] = {}
    for at, sighting in enumerate(sightings):
        options.progress(f"following {at} of {len(sightings)} histories")
        _add_sighting(histories, formatters(problems[sighting.scope]), reader, code, sighting, wedges)
    fixes = {
        name: cause
        for cause in root_causes(list(wedges.values()), catalog.guides(), options.progress)
        for name in cause.failures
    }
    causes = [
        _remedied(history, fixes[repr(key)]) if repr(key) in fixes else history
        for key, history in histories.found.items()
    ]
    causes.sort(key=lambda each: (not each.repeats, not each.stuck, sum(len(beat.faults) for beat in each.story.beats)))
    cut = (f"In {scope.name}, {scope.stopped}." for scope in checked.result.scopes if scope.stopped)
    limits = tuple(dict.fromkeys((*cut, *survey.limits)))
    return WhyResult(code, " ".join((contract.name, *contract.changes)), tuple(problems), limits, tuple(causes))


def _remedied(history: History, cause: RootCause | None) -> History:
    way_out = f"Way out: {history.story.way_out.text}" if history.story.way_out else ""
    fix = cause.fix if cause else ()
    return replace(history, fix=fix, remedy=way_out + (f" To prevent it: {', '.join(fix)}." if fix else ""))


def _answers(
    formatter: Formatter, reader: RowReader, code: str, played: Sequence[TakenStep], first: int
) -> Iterator[_Answer]:
    """From the step `first` on. An answer with no reason of its own passes on that of an earlier step."""
    for at, taken in list(enumerate(played))[first:]:
        for position, (_, given, subject) in enumerate(map(reader.words.about, taken.outcome.emissions)):
            if given == code:
                beat = formatter.beat(taken)
                arrow, notes = beat.arrows[position], taken.outcome.notes
                if arrow.part == "answer" and not notes:
                    notes = next((each.outcome.notes for each in played[at::-1] if each.outcome.notes), [])
                rows = reader.read(taken.problem, taken.source, subject.slot) if subject else {}
                yield _Answer(arrow, tuple(map(formatter.reason, notes[:1])), rows)


def _add_loops(
    histories: _Histories, catalog: Catalog, contract: Contract, scopes: Sequence[Scope], code: str, checked: Searched
) -> None:
    every = checked.result.failures.values()
    causes = {name: cause for cause in checked.result.root_causes for name in cause.failures}
    for failure in sorted(every, key=lambda each: (len(each.scenarios[0].faults), len(each.story.beats))):
        story, cause = failure.story, causes.get(failure.id)
        if failure.same_as or story.loop is None or all(code != given for _, given in _loop_refusals(story)):
            continue
        played = checked.played(catalog, contract, scopes, failure).steps
        formatter = Formatter(played[0].problem, narration_of(catalog))
        breaks = tuple(other.property for other in every if failure.id in (other.id, other.same_as))
        for answer in _answers(formatter, reader_of(catalog), code, played, story.loop):
            key = *answer.key, _loop_refusals(story), cause.fix[:1] if cause else ()
            if not histories.has(key, answer):
                histories.add(
                    key, answer, story, failure.scope, stuck=True, repeats=True, breaks=breaks, failure=failure.id
                )
                histories.found[key] = _remedied(histories.found[key], cause)


def _loop_refusals(story: Story) -> frozenset[tuple[str, str]]:
    beats = () if story.loop is None else story.beats[story.loop :]
    return frozenset((arrow.route, arrow.code) for beat in beats for arrow in beat.arrows if arrow.refused)


def _add_sighting(
    histories: _Histories,
    formatter: Formatter,
    reader: RowReader,
    code: str,
    sighting: Sighting,
    wedges: dict[str, Told],
) -> None:
    problem, played = formatter.problem, replay(formatter.problem, sighting.actions)
    after: Findings[Any] = onward(problem, sighting.actions, played[-1].target)
    breaks = tuple(name for name in problem.model.properties if problem.model.is_liveness(name) and after.sites(name))
    example = after.first(breaks[0]) if breaks else None
    start = len(example.prefix) if example else 0
    round_ = replay(problem, example.prefix + example.loop) if example else []
    looped = {each.key for each in _answers(formatter, reader, code, round_, start)}
    for answer in _answers(formatter, reader, code, played, len(played) - 1):
        repeats = answer.key in looped
        key: tuple[object, ...] = (*answer.key, bool(breaks), bool(after.shortfall))
        if repeats:  # The check has most likely told this loop, with other rows.
            key = (*answer.key, _loop_refusals(formatter.retell(round_, start)))
            key = next((known for known in histories.found if known[: len(key)] == key), key)
        if histories.has(key, answer):
            continue
        story = story_of(after, formatter, example) if example else formatter.retell(played)
        passes = "None is needed: in this story, nothing gets stuck afterwards."
        remedy = "Unknown: too much can follow this story." if after.shortfall else passes
        histories.add(
            key, answer, story, sighting.scope, stuck=bool(breaks), repeats=repeats, breaks=breaks, remedy=remedy
        )
        if example:
            wedges[repr(key)] = Told(repr(key), breaks, story, problem, example)
