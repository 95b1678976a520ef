"""Says why a rank fails: which fields are the cause, and which step is to blame."""

from collections.abc import Sequence

import numpy as np

from quiesce.checker.problem import State
from quiesce.checker.prove.causes import NOTHING, Cause, Split, Traced
from quiesce.checker.prove.discovery import Failure, Stuck
from quiesce.checker.prove.evidence import Evidence, Fact, Graph, Witness
from quiesce.checker.prove.induction import STILL, step_at
from quiesce.checker.prove.rank import Helper, Rank, Wait
from quiesce.checker.prove.ranking_claims import NAMED

LOOKAHEAD = 2000
"""How many states are searched for a way to the goal."""


def cause(evidence: Evidence, rank: Rank, witness: Witness) -> tuple[Cause, Split]:
    """What it is about the state that makes the step break the rank."""
    verdict = evidence.verdict(rank, evidence.fact(witness))
    assert verdict is not None
    return _cause(evidence, verdict[1], witness)


def failure(evidence: Evidence, rank: Rank, witness: Witness) -> Failure:
    """How a step breaks the rank."""
    verdict = evidence.verdict(rank, evidence.fact(witness))
    assert verdict is not None
    claim, parts = verdict
    if claim == NAMED:
        return _failure(evidence, claim, (), witness)
    return _failure(evidence, f"{claim}, at its part `{parts[-1].measure.text}`", parts[-1:], witness)


def blame(evidence: Evidence, rest: Graph, earlier: Rank, helpers: Sequence[Helper]) -> Stuck:
    """Why nothing fits the `rest`: a step that leads to a dead end, or else one that undoes progress.

    The `earlier` rank was a proof before the model was edited, so a step that breaks it is the likeliest culprit.
    """
    sort, dead = evidence.vocabulary.sort, set(rest.rows.tolist())
    for helper in helpers:
        dead.difference_update(rest.rows[rest.due(Wait(helper, False), rest.rows)].tolist())
    if ends := [witness for fact, witness in evidence.sampled.items() if fact.after in dead]:
        witness = _point_of_no_return(evidence, _nearest(evidence, ends), helpers)
        why = f"after the step {_name(evidence, witness)}, no fair step is known that takes the {sort} to its goal"
        return Stuck(why, _failure(evidence, NAMED, (), witness))
    moving = rest.only(rest.step != evidence.still)
    if culprits := [evidence.sampled[fact] for fact in moving.facts() if evidence.verdict(earlier, fact)]:
        witness = _nearest(evidence, culprits)
        found = failure(evidence, earlier, witness)
    else:
        claim, wait, facts = _closest_miss(moving, helpers)
        witness = _nearest(evidence, [evidence.sampled[fact] for fact in facts])
        found = _failure(evidence, f"{claim}, at its part `{wait.measure.text}`", (wait,), witness)
    return Stuck(f"nothing shows that the step {_name(evidence, witness)} cannot hold a {sort} back for ever", found)


def _closest_miss(rest: Graph, helpers: Sequence[Helper]) -> tuple[str, Wait, list[Fact]]:
    """Of the steps that could be waited for, the one that the fewest steps get in the way of."""
    waits = (Wait(helper, above) for helper in helpers for above in (True, False))
    misses = (
        (claim, wait, rest.only(broken))
        for wait in waits
        for claim, broken in rest.against(wait).items()
        if broken.any()
    )
    claim, wait, graph = min(misses, key=lambda miss: len(np.unique(miss[2].step)))
    return claim, wait, graph.facts()


def _nearest(evidence: Evidence, witnesses: Sequence[Witness]) -> Witness:
    """To the initial state. One that is only assumed comes last."""

    def distance(witness: Witness) -> float:
        return float("inf") if (path := evidence.samples.path(witness.state)) is None else len(path)

    return min(witnesses, key=distance)


def _point_of_no_return(evidence: Evidence, witness: Witness, helpers: Sequence[Helper]) -> Witness:
    """The last step of its path before which fair steps could still meet the goal. It may be a fault.

    Before the step that triggered the goal, the question is what would have happened had that step come earlier.
    """
    samples, slot, fair, trigger = evidence.samples, witness.slot, {helper.step for helper in helpers}, None
    while origin := samples.origin[witness.state]:
        start: State | None = witness.state
        if slot not in evidence.pending(witness.state):
            step, arguments = trigger = trigger or witness.action
            start = next((t.target for t in samples.transitions(witness.state, step) if t.arguments == arguments), None)
        if start is None or not _is_trapped(evidence, start, slot, fair):
            break
        witness = Witness(origin[0], slot, origin[1])
    return witness


def _is_trapped(evidence: Evidence, start: State, slot: int, fair: set[int]) -> bool:
    seen, waiting = {start}, [start]
    while waiting and len(seen) < LOOKAHEAD:
        if slot not in evidence.pending(state := waiting.pop()):
            return False
        taken = (each for step in fair for each in evidence.samples.transitions(state, step) if not each.faults)
        waiting += (fresh := {each.target for each in taken if each.target} - seen)
        seen |= fresh
    return not waiting


def _name(evidence: Evidence, witness: Witness) -> str:
    return step_at(evidence.vocabulary.model, witness.action.step).name


def _failure(evidence: Evidence, claim: str, parts: Rank, witness: Witness) -> Failure:
    samples, (state, slot, action) = evidence.samples, witness
    exists = slot in samples.problem.layout.slots(state, evidence.vocabulary.sort)
    own, others = _cause(evidence, parts, witness)[1] if exists else ([], [])
    path = samples.path(state) if state in samples.origin else None
    reached = None if path is None else tuple(path)
    return Failure(samples.problem, samples.bounded, claim, state, action, reached, [*own, *others])


def _cause(evidence: Evidence, parts: Rank, witness: Witness) -> tuple[Cause, Split]:
    vocabulary, samples, (state, slot, action) = evidence.vocabulary, evidence.samples, witness
    problem = samples.problem
    before = Cause(problem, samples.bounded, state, STILL, ())
    after = Cause(problem, samples.bounded, state, step_at(problem.model, action.step), action.arguments)
    written = {(cell.entity.sort, cell.field) for cell in after.cells}
    measures = [part.measure for part in parts if isinstance(part, Wait) or not written.isdisjoint(part.measure.reads)]
    measures += (part.context for part in parts if isinstance(part, Wait) and part.context)
    names = {vocabulary.entity.name: Traced(slot)}
    values = (when.value(m.expr, names) for m in (vocabulary.pending, *measures) for when in (before, after))
    return after, after.split(NOTHING.union(*(value.pinned for value in values)))
