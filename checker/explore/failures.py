"""Sorts the states at which a property fails into distinct failures, and tells each one's story."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic

from quiesce.checker.baseline import Cause
from quiesce.checker.explain.formatting import Formatter
from quiesce.checker.explain.ordering import tidied
from quiesce.checker.explain.pictures import picture
from quiesce.checker.explain.remedies import way_out
from quiesce.checker.explain.wedges import Wedge
from quiesce.checker.explore.findings import Findings, Site
from quiesce.checker.explore.replay import Counterexample, TakenStep, confirm, replay
from quiesce.checker.explore.space import N, Tags, union
from quiesce.checker.explore.traits import traits
from quiesce.checker.results.story import Story

LETTERS, ID_LENGTH = "bcdfghjkmnpqrstvwxyz", 6
"""With no digit, an id is never taken for a place in a list; with no vowel, it spells no word."""


@dataclass
class Distinct(Generic[N]):
    """One failure: all the sites that show it, and the cheapest counterexample among them."""

    signature: str
    cause: Cause
    example: Counterexample
    sites: list[Site[N]] = field(default_factory=list)
    """None for a stored counterexample, which no search found."""


def distinct(
    findings: Findings[N], formatter: Formatter, property: str, sites: Sequence[Site[N]] | None = None
) -> list[Distinct[N]]:
    """The cheapest first. Failures are the same if the model's narration has the same words for them."""
    sites = findings.sites(property) if sites is None else sites
    space, found = findings.space, dict[str, Distinct[N]]()
    parts = (part for site in sites for part in _split(findings, formatter, site))
    groups = sorted(((part, space.cheapest(part.nodes)) for part in parts), key=lambda group: findings.cost(*group))
    for site, node in groups:
        example = findings.counterexample(site, node)
        if site.goal is None:
            state = findings.moves.after(example.prefix[:-1])
            how: TakenStep | Wedge = replay(formatter.problem, example.prefix[-1:], state)[0]
        else:
            state = findings.moves.after(example.prefix)
            how = Wedge(formatter, site.goal, example.slot, state, replay(formatter.problem, example.loop, state))
        signature, cause = identified(formatter, property, how)
        if signature not in found:
            found[signature] = Distinct(signature, cause, example)
        found[signature].sites.append(site)
    return [replace(failure, sites=_merged(failure.sites)) for failure in found.values()]


def identified(formatter: Formatter, property: str, how: TakenStep | Wedge) -> tuple[str, Cause]:
    """The signature and cause of a breaking step or a wedge. A stored failure must get those that a search gives."""
    if isinstance(how, Wedge):
        return how.signature(), Cause(property, how.cause())
    text = formatter.cause(property, how)
    return text, Cause(property, text)


def short_id(property: str, signature: str) -> str:
    digest = hashlib.sha256(f"{property}\n{signature}".encode()).digest()
    return "".join(LETTERS[byte % len(LETTERS)] for byte in digest[:ID_LENGTH])


def failure_id(property: str, signature: str) -> str:
    return f"{property}/{short_id(property, signature)}"


def _merged(parts: Sequence[Site[N]]) -> list[Site[N]]:
    groups: dict[Hashable, list[Site[N]]] = {}
    for part in parts:
        groups.setdefault((id(part.goal), part.slot, part.step, part.tags), []).append(part)
    return [replace(group[0], nodes=union([part.nodes for part in group])) for group in groups.values()]


def _split(findings: Findings[N], formatter: Formatter, site: Site[N]) -> list[Site[N]]:
    keys = traits(findings.problem, formatter.narration, site.goal, site.slot)
    alike = [site.nodes] if site.goal is None else findings.by_emissions(site)
    return [
        replace(site, nodes=nodes, whole=site.nodes) for some in alike for nodes in findings.space.partition(some, keys)
    ]


def scenario_of(findings: Findings[N], example: Counterexample) -> Tags:
    state, scenario = findings.problem.layout.initial, tuple[str, ...]()
    for action in example.prefix:
        move = findings.moves.take(state, action)
        assert move is not None and move.target is not None
        state, scenario = move.target, findings.scenarios.extended(scenario, findings.moves.tags(move))
    return scenario


def smallest_scenarios(findings: Findings[N], failures: Sequence[Distinct[N]]) -> list[list[Tags]]:
    """For each failure, its example's scenario and then the other smallest ones, as far as they can be found."""
    others: list[list[Tags]] = [[] for _ in failures]
    if findings.has_graph:
        try:
            others = findings.smallest([failure.sites for failure in failures])
        except MemoryError:
            findings.shortfall = findings.shortfall or "listing the scenarios that fail reached --max-memory"
    own = (scenario_of(findings, failure.example) for failure in failures)
    return [list(dict.fromkeys([first, *rest])) for first, rest in zip(own, others, strict=True)]


def example_in(findings: Findings[N], failure: Distinct[N], scenario: Tags) -> Counterexample:
    own = scenario == scenario_of(findings, failure.example)
    return failure.example if own else findings.counterexample_in(failure.sites, scenario)


def story_in(findings: Findings[N], formatter: Formatter, example: Counterexample, drawn: bool) -> Story:
    """With the graph around it, if it is to be `drawn`."""
    story = story_of(findings, formatter, example)
    return replace(story, graph=picture(findings, formatter, example)) if drawn else story


def story_of(findings: Findings[N], formatter: Formatter, example: Counterexample) -> Story:
    """Confirm a counterexample on the plain functions, and say what it means."""
    example = tidied(findings.moves, formatter.narration, example)
    played = confirm(findings.moves, example)
    if example.goal is None:
        story = formatter.retell(played)
        summary = _sentence(formatter.breach(example.property, played[-1]))
        return replace(
            story, summary=summary, guards=(*story.beats[-1].reasons, *formatter.claims(example.property, played[-1]))
        )
    start = len(example.prefix)
    history, state = played[:start], played[start - 1].target
    wedge = Wedge(formatter, example.goal, example.slot, state, played[start:])
    escape = way_out(formatter, state, example.goal, example.slot, history)
    story = formatter.retell(played, start)
    return replace(story, summary=_sentence(wedge.summary()), guards=wedge.guards(history), way_out=escape)


def _sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."
