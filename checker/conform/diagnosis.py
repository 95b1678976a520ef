"""Says why no explanation gets past a line: what could have come there, and what stops each step that might fit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from math import inf

from quiesce.checker import ir, plain
from quiesce.checker.conform.budget import Budget
from quiesce.checker.conform.frontier import Allowance, Config, Link
from quiesce.checker.conform.machine import Machine, is_reliable, possible_emissions
from quiesce.checker.conform.matches import bind
from quiesce.checker.conform.observations import Emitted, Holds, Placed
from quiesce.checker.conform.positions import Position
from quiesce.checker.conform.search import Miss, Search
from quiesce.checker.conform.suggestions import rule_guards
from quiesce.checker.conform.sweep import Sweep
from quiesce.checker.conform.view import View
from quiesce.checker.explain.formatting import Formatter
from quiesce.checker.results.conform import Candidate, Deviation, Line
from quiesce.checker.results.story import Reason

MAX_SHOWN = 8
MAX_WRITERS = 4
MAX_VISITED = 500
MAX_STATES = 8
"""How many of the states before a line the plain functions are run on."""


def deviations(search: Search, formatter: Formatter, contract: int) -> list[Deviation]:
    """One for each kind of line that was not allowed."""
    alike: dict[object, list[Miss]] = {}
    for miss in search.misses:
        alike.setdefault(search.part.script[miss.at].observation, []).append(miss)
    return [
        _diagnose(search, misses[0], len(misses), formatter, contract) for misses in list(alike.values())[:MAX_SHOWN]
    ]


def _diagnose(search: Search, miss: Miss, repeats: int, formatter: Formatter, contract: int) -> Deviation:
    matcher, position, placed = search.matcher, search.positions[miss.at], search.part.script[miss.at]
    matcher.budget = Budget(inf)  # The radius bounds it.
    sweep = Sweep(
        matcher, replace(position, radius=MAX_VISITED), Allowance(search.part.limit._replace(faults=0), False)
    )
    sweep.run(matcher.frontiers.cheapest(miss.frontier).held)
    configs = [held.config for held in sweep.visited if held.contracts & contract] or [sweep.visited[0].config]
    machine, observation = matcher.machine, placed.observation
    if isinstance(observation, Holds):
        deciding = list(islice(_last_change(machine, formatter, observation, miss.links), 1))
    else:
        deciding = list(islice(_running(machine, formatter, position, configs, contract), 1))
    others = _candidates(machine, formatter, placed, configs, {link.move.step for link in miss.links[-8:]})
    if isinstance(observation, Holds):  # Dozens of steps can write a field, and most are just not due.
        ruled = [each for each in others if _is_of_rules(machine.model, each.step, each.guard.file, each.guard.line)]
        others = ruled[:MAX_WRITERS] or others[: not deciding]
    return Deviation(
        line=Line(*search.line(miss.at)),
        observed=placed.observation.describe(),
        allowed=tuple(dict.fromkeys(_allowed(matcher.machine, position, placed, configs, contract)))[:MAX_SHOWN],
        candidates=(*deciding, *others),
        assumed=miss.assumed,
        repeats=repeats,
        workspace=search.part.name,
    )


def _allowed(
    machine: Machine, position: Position, placed: Placed, configs: Sequence[Config], contract: int
) -> Iterator[str]:
    observation = placed.observation
    for config in configs:
        if isinstance(observation, Holds):
            view = View(machine.lens, config.state)
            bindings = list(observation.id_bindings(view))
            if bindings and all(bind(config.names, position.due, binding) is None for binding in bindings):
                yield "the same, but with the ids that the log gave before"
            elif bindings:
                yield "the same, but only after more steps, which the rig waited for"
            elif found := observation.found(view):
                yield found
            continue
        for move in machine.moves(config.state):
            if move.contracts & contract and not move.kind.faults and position.visibility.permits(move.kind):
                for emission in move.emissions:
                    if isinstance(observation, Emitted) and observation.fits(emission):
                        yield f"{machine.policy.describe(emission)}, but for other ids"
                    elif not position.visibility.hides(emission):
                        yield machine.policy.describe(emission)


def _last_change(
    machine: Machine, formatter: Formatter, observation: Holds, links: Sequence[Link]
) -> Iterator[Candidate]:
    """The steps that changed what a sample would show, the latest first."""
    for link in reversed(links):
        before, after = (observation.found(View(machine.lens, state)) for state in (link.state, link.move.target))
        step = link.move.kind.step
        if before != after and observation.concerns(step, possible_emissions(step)):
            why = replace(
                formatter.source(step), text="this step left it otherwise, and nothing unlogged can undo that"
            )
            yield Candidate(step.name, step.doc, why, after)


def _running(
    machine: Machine, formatter: Formatter, position: Position, configs: Sequence[Config], contract: int
) -> Iterator[Candidate]:
    """The steps that are due, and that would have a line of their own. One that shows the same route is a candidate."""
    for config in configs:
        for move in machine.moves(config.state):
            step, shown = move.kind.step, [each for each in move.emissions if not position.visibility.hides(each)]
            if shown and move.contracts & contract and is_reliable(move.kind):
                if position.due.observation.concerns(step, possible_emissions(step)):
                    return
                entities = filter(None, machine.entities(move, View(machine.lens, config.state)))
                where = next(filter(None, map(machine.policy.standing, entities)), "it is due")
                why = replace(formatter.source(step), text=f"{where}, so this step comes first")
                yield Candidate(step.name, step.doc, why, ", then ".join(map(machine.policy.describe, shown)))


def _candidates(
    machine: Machine, formatter: Formatter, placed: Placed, configs: Sequence[Config], recent: set[int]
) -> list[Candidate]:
    states = list(dict.fromkeys(config.state for config in configs))
    states = list(dict.fromkeys([*states[:MAX_STATES], *states[:: -(-len(states) // MAX_STATES)]]))
    ranked: list[tuple[float, Candidate]] = []
    for number, step in enumerate(machine.model.steps):
        if placed.observation.concerns(step, possible_emissions(step)):
            tries = [
                _attempt(machine, formatter, step, state, args)
                for state in states
                for args in _choices(formatter, state, step)
            ]
            # That a step can happen says nothing about a sample, which none of its results agree with.
            telling = [each for each in tries if each and not (isinstance(placed.observation, Holds) and each[0] >= 1)]
            if telling:
                nearness, candidate = max(telling, key=lambda attempt: attempt[0])
                results = dict.fromkeys(
                    each.instead for _, each in telling if each.instead and each.guard == candidate.guard
                )
                ranked.append(
                    (nearness + (number in recent) / 4, replace(candidate, instead=", or ".join(list(results)[:3])))
                )
    return [candidate for _, candidate in sorted(ranked, key=lambda attempt: -attempt[0])]


def _is_of_rules(model: ir.Model, step: str, file: str, line: int) -> bool:
    guards = (guard for each in model.steps if each.name == step for guard in rule_guards(model, each).values())
    return any((guard.location.file, guard.location.line) == (file, line) for guard in guards)


def _choices(formatter: Formatter, state: bytes, step: ir.Step) -> Iterator[tuple[int, ...]]:
    """For each choice of entities, the first value of every other parameter: by convention, the one without a fault."""
    others = [at for at, parameter in enumerate(step.parameters) if not isinstance(parameter.type, ir.RefType)]
    faulty = any(isinstance(node, ir.Spend) for node in ir.statements(step.body))
    return (
        args
        for args in plain.choices(formatter.problem, state, step)
        if not (faulty and any(args[at] for at in others))
    )


def _attempt(
    machine: Machine, formatter: Formatter, step: ir.Step, state: bytes, arguments: tuple[int, ...]
) -> tuple[float, Candidate] | None:
    """How near a step comes: above 1 if it can happen, and otherwise by the share of its guards that it passes."""
    outcome = plain.run(formatter.problem, state, step, arguments, budgeted=False)
    if outcome.refused:
        guards = [node for node in ir.statements(step.body) if isinstance(node, ir.Require)]
        passed = next((at for at, guard in enumerate(guards) if guard.location == outcome.refused.location), 0)
        passed += _is_of_rules(machine.model, step.name, outcome.refused.location.file, outcome.refused.location.line)
        return passed / (passed + 1), Candidate(step.name, step.doc, formatter.reason(outcome.refused))
    if outcome.faults or outcome.target is None:
        return None
    instead = ", then ".join(map(machine.policy.describe, outcome.emissions)) or "it shows nothing"
    if outcome.notes:
        return 2, Candidate(step.name, step.doc, formatter.reason(outcome.notes[0]), instead)
    own = formatter.source(step)
    return 1, Candidate(
        step.name, step.doc, Reason("it can happen, but not with this result", own.file, own.line, own.code), instead
    )
