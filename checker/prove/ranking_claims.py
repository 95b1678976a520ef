"""What z3 must show of a rank. If all of it holds, so does the liveness goal.

An entity is pending while its goal is triggered and not met. Suppose that it stays so after faults have stopped. The
first part of its rank never rises, so in the end it stands still. If that part waits for a step, the step is then not
due: it would stay possible, fairness would take it, and that would change the part. From there on the same is true of
the second part, and so of each. In the end no step is due, which z3 has ruled out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from quiesce.checker import ir
from quiesce.checker.prove import smt
from quiesce.checker.prove.induction import Induction
from quiesce.checker.prove.moves import move
from quiesce.checker.prove.rank import Helper, Measure, Order, Part, Rank, Wait
from quiesce.checker.prove.smt import Term
from quiesce.checker.prove.vocabulary import Vocabulary, is_present

NAMED = "that some fair step is due"
ENABLED = "that a step which is due can be taken without a fault"
FALLS = "that the helpful step lowers the rank"
NEVER_RISES = "that no step without a fault raises the rank"
SAME_SUBJECT = "that the helpful step keeps its subject until the rank falls"
CLAIMS = (NAMED, ENABLED, FALLS, NEVER_RISES, SAME_SUBJECT)


class Terms:
    """What each step does to each part, for one arbitrary entity. Every rank that is tried shares them."""

    def __init__(self, vocabulary: Vocabulary, induction: Induction) -> None:
        self.vocabulary, self.induction, self.encoding = vocabulary, induction, induction.encoding
        self.entity = self.encoding.declare("rank!entity", vocabulary.entity.type)
        self._values: dict[object, Term] = {}
        self.effect, self.impossible, self._among = cache(self._effect), cache(self._impossible), cache(self._bit)

    def _define(self, hint: str, term: Term) -> Term:
        return self.encoding.define(hint, ir.BOOL, term)

    def _before(self, expr: ir.Expr) -> Term:
        return self.encoding.term(expr, self.encoding.before, {self.vocabulary.entity.name: self.entity})

    def _value(self, measure: Measure, step: int) -> Term:
        """After the step."""
        state = self.induction.moves[step].after
        key = measure, tuple(state[part] for part in measure.reads)
        if key not in self._values:
            term = self.encoding.term(measure.expr, state, {self.vocabulary.entity.name: self.entity})
            self._values[key] = self.encoding.define("measure", measure.expr.type, term)
        return self._values[key]

    def _change(self, measure: Measure, step: int) -> tuple[Term, Term]:
        return self._value(measure, self.induction.still), self._value(measure, step)

    def _bit(self, value: Term, codes: tuple[int, ...], type_: ir.Type) -> Term:
        return self._define("bit", self.encoding.among(value, codes, type_))

    def counts(self, step: int) -> Term:
        """That the step spends no fault, and the entity is pending before and after."""
        exists = self.encoding.typed(self.entity, self.vocabulary.entity.type, self.encoding.before)
        faulty = self.induction.moves[step].faulty
        return smt.and_(exists, smt.not_(faulty), *self._change(self.vocabulary.pending, step))

    def _effect(self, part: Part, step: int) -> tuple[Term, dict[str, Term]]:
        """That the step leaves the matter to the later parts, and how it can break each claim with this one."""
        level, broken = self._of_order(part, step) if isinstance(part, Order) else self._of_wait(part, step)
        return self._define("level", level), {claim: self._define("breaks", term) for claim, term in broken.items()}

    def _of_order(self, order: Order, step: int) -> tuple[Term, dict[str, Term]]:
        """The heights are compared digit by digit."""
        level, rose, values = smt.TRUE, smt.FALSE, self._change(order.measure, step)
        for bit in range(max(order.heights).bit_length()):
            codes = tuple(code for code, height in enumerate(order.heights) if height >> bit & 1)
            old, new = (self._among(value, codes, order.measure.expr.type) for value in values)
            level, rose = smt.and_(level, smt.equal(old, new)), smt.ite(smt.equal(old, new), rose, new)
        return level, {NEVER_RISES: rose}

    def _of_wait(self, wait: Wait, step: int) -> tuple[Term, dict[str, Term]]:
        helper, taken = wait.helper, self.induction.moves[step]
        (old, new), subjects = self._change(helper.due, step), [self._change(each, step) for each in helper.subjects]
        if context := wait.context:
            within = [self._among(value, wait.values, context.expr.type) for value in self._change(context, step)]
            old, new = smt.and_(within[0], old), smt.and_(within[1], new)
        low, high = (old, new) if wait.above else (new, old)
        broken = {
            NEVER_RISES: smt.FALSE if old == new else smt.and_(smt.not_(low), high),
            SAME_SUBJECT: smt.and_(old, new, smt.not_(smt.and_(*(smt.equal(*pair) for pair in subjects)))),
        }
        if step == helper.step:
            pairs = zip(taken.arguments, taken.step.parameters, strict=True)
            entities = [term for term, parameter in pairs if isinstance(parameter.type, ir.RefType)]
            broken[FALLS] = smt.and_(old, new, *map(smt.equal, (before for before, _ in subjects), entities))
        return smt.not_(smt.or_(*dict.fromkeys((old, new)))), broken

    def _impossible(self, helper: Helper) -> Term:
        """That the step is due, and yet cannot be taken without a fault. This runs the step itself."""
        step = self.encoding.model.steps[helper.step]
        runs = [move(self.encoding, step, arguments=[*map(self._before, way)]) for way in helper.ways]
        # A slot is lacking only in discovery's small world: a scope is first searched to show that it has enough.
        stopped = (smt.and_(r.given, smt.or_(r.faulty, smt.not_(smt.or_(r.guard, r.overflow)))) for r in runs)
        absent = (smt.not_(self._before(is_present(subject.expr))) for subject in helper.subjects)
        return smt.and_(self._value(helper.due, self.induction.still), smt.or_(*absent, smt.and_(*stopped)))

    def failure(self, rank: Rank, claim: str, step: int) -> Term:
        still = step == self.induction.still
        if claim == ENABLED:
            broken = smt.or_(*(self.impossible(part.helper) for part in rank if still and isinstance(part, Wait)))
        else:
            broken = smt.TRUE if still and claim == NAMED else smt.FALSE
            for level, own in (self.effect(part, step) for part in reversed(rank)):
                broken = smt.or_(own.get(claim, smt.FALSE), smt.and_(level, broken))
        return smt.and_(self.counts(step), broken)


@dataclass(frozen=True)
class RankClaim:
    """One of CLAIMS, about one rank."""

    text: str
    rank: Rank
    terms: Callable[[Induction], Terms]

    def failure(self, induction: Induction, step: int) -> Term:
        return self.terms(induction).failure(self.rank, self.text, step)
