"""Sorts the states at which a property fails into distinct failures, and tells each one's story."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Generic

from quiesce.checker import ir
from quiesce.checker.explore.findings import Findings, Site
from quiesce.checker.explore.ordering import tidied
from quiesce.checker.explore.replay import Counterexample, Moment, confirm, moments
from quiesce.checker.explore.space import N
from quiesce.checker.explore.telling import Teller
from quiesce.checker.explore.ways_out import way_out
from quiesce.checker.explore.wedges import Wedge
from quiesce.checker.folding import substitute
from quiesce.checker.lifting import lift_predicate
from quiesce.checker.results.story import Story


@dataclass
class Distinct(Generic[N]):
    """One failure: all the sites that show it, and the cheapest counterexample among them."""

    signature: Hashable
    example: Counterexample
    sites: list[Site[N]] = field(default_factory=list)


def distinct(findings: Findings[N], teller: Teller, property: str) -> list[Distinct[N]]:
    """The cheapest first. Failures are the same if the model's narration has the same words for them."""
    space, found = findings.space, dict[Hashable, Distinct[N]]()
    parts = (part for site in findings.sites(property) for part in _split(findings, teller, site))
    groups = sorted(((part, space.cheapest(part.nodes)) for part in parts), key=lambda group: findings.cost(*group))
    for site, node in groups:
        if site.goal is None:
            example = findings.counterexample(site, node)
            signature: Hashable = _breach(teller, property, moments(teller.problem, example.prefix)[-1])
        else:
            state, loop = space.state(node), findings.loop(site, node)
            signature = Wedge(teller, site.goal, site.slot, state, moments(teller.problem, loop, state)).signature()
            example = Counterexample(property, (), loop, site.goal, site.slot)
        if signature not in found:
            found[signature] = Distinct(signature, replace(example, prefix=example.prefix or tuple(space.path(node))))
        found[signature].sites.append(site)
    return [replace(failure, sites=_merged(failure.sites)) for failure in found.values()]


def _merged(parts: Sequence[Site[N]]) -> list[Site[N]]:
    groups: dict[Hashable, list[Site[N]]] = {}
    for part in parts:
        groups.setdefault((id(part.goal), part.slot, part.step, part.tags), []).append(part)
    return [replace(group[0], nodes=_union([part.nodes for part in group])) for group in groups.values()]


def _union(sets: Sequence[N]) -> N:
    return sets[0] if len(sets) == 1 else _union(sets[: len(sets) // 2]) | _union(sets[len(sets) // 2 :])


def _split(findings: Findings[N], teller: Teller, site: Site[N]) -> list[Site[N]]:
    if site.goal is None:
        return [site]
    sort, size = site.goal.sort, findings.problem.scope.sizes[site.goal.sort]
    keys = _traits(findings.model, teller.narration.traits, sort, size)
    keys = keys or list(_fields(findings.model, ir.Const(site.slot, ir.RefType(sort)), sort, frozenset()))
    return [replace(site, nodes=nodes, whole=site.nodes) for nodes in findings.space.partition(site.nodes, keys)]


@cache
def _traits(model: ir.Model, traits: tuple[Callable[..., Any], ...], sort: str, size: int) -> list[ir.Expr]:
    """Those of every entity of a sort, because one may be stuck on account of another."""
    keys: list[ir.Expr] = []
    for trait in (lift_predicate(model, function) for function in traits):
        for slot in range(1, size + 1) if trait.parameters[0].type == ir.RefType(sort) else ():
            variable, entity = trait.parameters[0], ir.Const(slot, ir.RefType(sort))
            value = substitute(trait.body, partial(_bound, variable, entity))
            exists = ir.Exists(variable, sort, ir.Same(variable, entity))
            keys.append(ir.Choose(exists, value, ir.Const(0, value.type), value.type))
    return keys


def _bound(variable: ir.Var, entity: ir.Const, leaf: ir.Expr) -> ir.Expr:
    return entity if leaf == variable else leaf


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


def _breach(teller: Teller, property: str, moment: Moment) -> str:
    with moment.before.entered():
        return teller.narration(teller.problem).breach(property, moment)


def story_of(findings: Findings[N], teller: Teller, example: Counterexample) -> Story:
    """Confirm a counterexample on the plain functions, and say what it means."""
    example = tidied(findings.moves, teller.narration, example)
    played = confirm(findings.moves, example)
    if example.goal is None:
        story = teller.retell(played)
        summary = _sentence(_breach(teller, example.property, played[-1]))
        return replace(
            story, summary=summary, guards=(*story.beats[-1].reasons, *teller.claims(example.property, played[-1]))
        )
    start = len(example.prefix)
    history, state = played[:start], played[start - 1].target
    wedge = Wedge(teller, example.goal, example.slot, state, played[start:])
    escape = way_out(teller, state, example.goal, example.slot, history)
    story = teller.retell(played, start)
    return replace(story, summary=_sentence(wedge.summary()), guards=wedge.guards(history), way_out=escape)


def _sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."
