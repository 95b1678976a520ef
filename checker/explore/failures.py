"""Sorts the states at which a property fails into distinct failures, and tells each one's story."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Generic

from quiesce.checker import ir, plain
from quiesce.checker.explore.findings import Findings, Site
from quiesce.checker.explore.guards import holding_back
from quiesce.checker.explore.replay import Counterexample, Moment, confirm, moments
from quiesce.checker.explore.space import N
from quiesce.checker.explore.telling import Teller
from quiesce.checker.explore.ways_out import way_out
from quiesce.checker.plain import Ref, World
from quiesce.checker.results.story import Arrow, Story

LIMIT = 2000
"""The groups of trapped states that are looked at for one property, the cheapest first."""


@dataclass
class Distinct(Generic[N]):
    """One failure: all the sites that show it, and the cheapest counterexample among them."""

    signature: Hashable
    example: Counterexample
    sites: list[Site[N]] = field(default_factory=list)


def distinct(findings: Findings[N], teller: Teller, property: str) -> list[Distinct[N]]:
    """Wedges differ in where the entity is stuck or in what its loop is refused. Breaches differ in their step."""
    space, found = findings.space, dict[Hashable, Distinct[N]]()
    groups = [
        (site, part, space.cheapest(part.nodes)) for site in findings.sites(property) for part in _split(findings, site)
    ]
    for site, part, node in sorted(groups, key=lambda group: findings.cost(group[0], group[2]))[:LIMIT]:
        if site.goal is None:
            example = findings.counterexample(site, node)
            signature: Hashable = _breach(teller, property, moments(teller.problem, example.prefix)[-1])
        else:
            state, loop = space.state(node), findings.loop(site, node)
            signature = _situation(teller, site.goal, site.slot, state), _refusals(moments(teller.problem, loop, state))
            example = Counterexample(property, (), loop, site.goal, site.slot)
        if signature not in found:
            prefix = example.prefix or tuple(space.path(node))
            found[signature] = Distinct(signature, replace(example, prefix=prefix))
        found[signature].sites.append(part)
    return [replace(failure, sites=_merged(failure.sites)) for failure in found.values()]


def _merged(parts: Sequence[Site[N]]) -> list[Site[N]]:
    groups: dict[Hashable, list[Site[N]]] = {}
    for part in parts:
        groups.setdefault((id(part.goal), part.slot, part.step, part.tags), []).append(part)
    return [replace(group[0], nodes=_union([part.nodes for part in group])) for group in groups.values()]


def _union(sets: Sequence[N]) -> N:
    return sets[0] if len(sets) == 1 else _union(sets[: len(sets) // 2]) | _union(sets[len(sets) // 2 :])


def _split(findings: Findings[N], site: Site[N]) -> list[Site[N]]:
    if site.goal is None:
        return [site]
    keys = _keys(findings.model, site.goal.sort, site.slot)
    return [replace(site, nodes=nodes, whole=site.nodes) for nodes in findings.space.partition(site.nodes, keys)]


@cache
def _keys(model: ir.Model, sort: str, slot: int) -> list[ir.Expr]:
    return list(_fields(model, ir.Const(slot, ir.RefType(sort)), sort, frozenset()))


def _fields(model: ir.Model, entity: ir.Expr, sort: str, seen: frozenset[str]) -> Iterator[ir.Expr]:
    """An entity's fields, and those of what it refers to."""
    for name, found in model.sorts[sort].fields.items():
        read = ir.Read(entity, sort, name, found.type)
        if not isinstance(found.type, ir.RefType):
            yield read
            continue
        absent = ir.Same(read, ir.Const(0, found.type))
        yield absent
        if found.type.sort not in seen | {sort}:
            for key in _fields(model, read, found.type.sort, seen | {sort}):
                yield ir.Choose(absent, ir.Const(0, key.type), key, key.type)


def _situation(teller: Teller, goal: ir.Goal, slot: int, state: bytes) -> str:
    world = World(teller.problem, state)
    with world.entered():
        return teller.narration(teller.problem).situation(goal.property, world.entities[Ref(goal.sort, slot)], world)


def _breach(teller: Teller, property: str, moment: Moment) -> str:
    with moment.before.entered():
        return teller.narration(teller.problem).breach(property, moment)


def _refusals(loop: Sequence[Moment]) -> frozenset[plain.Reason]:
    return frozenset(note for moment in loop for note in moment.outcome.notes)


def story_of(findings: Findings[N], teller: Teller, example: Counterexample) -> Story:
    """Confirm a counterexample on the plain functions, and say what it means."""
    played = confirm(findings.moves, example)
    if example.goal is None:
        story = teller.retell(played)
        summary = _sentence(_breach(teller, example.property, played[-1]))
        return replace(story, summary=summary, guards=story.beats[-1].reasons)
    start = len(example.prefix)
    story, state = teller.retell(played, start), played[start - 1].target
    repeated = story.beats[start:]
    refused = dict.fromkeys(_answer(a) for beat in repeated for a in beat.arrows if a.refused)
    ending = f": for ever, {', then '.join(refused)}" if refused else ", and nothing more happens" * (not repeated)
    guards = tuple(dict.fromkeys(reason for beat in repeated for reason in beat.reasons))
    return replace(
        story,
        summary=_sentence(_situation(teller, example.goal, example.slot, state) + ending),
        guards=guards or tuple(map(teller.reason, holding_back(teller.problem, state, example.goal))),
        way_out=way_out(teller, state, example.goal, example.slot, played[:start]),
    )


def _answer(arrow: Arrow) -> str:
    return f"{arrow.route} answers {arrow.status or ''} {arrow.code}".replace("  ", " ").strip()


def _sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."
