"""Puts an encoding's terms to z3."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Literal

import z3

from quiesce.checker import ir
from quiesce.checker.problem import State
from quiesce.checker.prove import smt
from quiesce.checker.prove.encoding import Encoding, bits
from quiesce.checker.prove.smt import Term

Answer = Literal["sat", "unsat", "unknown"]
VERSION = f"z3 {z3.get_version_string()}"
QUERY_SECONDS = 20.0
EFFORT = 1_500_000
"""About what z3 counts in a second. A limit on that count gives the same answer on a busy machine as on an idle one."""
PATIENCE = 10_000
"""Milliseconds on the clock for each second allowed, because z3 does not count all its work."""


class Session:
    """What z3 has read of one encoding. Its solvers share it."""

    def __init__(self, encoding: Encoding) -> None:
        self.encoding, self.context = encoding, z3.Context()
        self._parser = z3.ParserContext(self.context)
        self._read = 0
        self._formulas: dict[Term, Any] = {}

    def formula(self, term: Term) -> Any:
        if term not in self._formulas:
            unread, self._read = self.encoding.commands[self._read :], len(self.encoding.commands)
            self._formulas[term] = self._parser.from_string("\n".join((*unread, f"(assert {term})")))[0]
        return self._formulas[term]

    def packed(self, cells: Iterable[tuple[Term, ir.Type | None]]) -> Any:
        """With sizes: values as one bit-vector, a byte each, so that one call reads them all from a model."""
        parts = []
        for term, type_ in cells:
            if type_ == ir.BOOL:
                term = smt.ite(term, bits(1, 8), bits(0, 8))
            elif type_ is not None:
                term = f"((_ zero_extend {8 - self.encoding.width(type_)}) {term})"
            parts.append(term)
        return self.formula(f"(let ((all (concat #x00 #x00 {' '.join(parts)}))) (= all all))").arg(0)

    @cached_property
    def state(self) -> Any:
        return self.packed(self.encoding.cells(self.encoding.before))


class Solver:
    """Holds some facts about a well-formed state, and answers questions under further assumptions."""

    def __init__(self, session: Session, *facts: Term, seconds: float = QUERY_SECONDS, seed: int = 0) -> None:
        self.session = session
        finite = session.encoding.sizes is not None
        self._z3 = z3.SolverFor("QF_FD", session.context) if finite else z3.SimpleSolver(session.context)
        self._z3.set(rlimit=int(seconds * EFFORT) + 1, timeout=int(seconds * PATIENCE) + 1, random_seed=seed)
        self._z3.set(ctrl_c=False)  # Or z3 takes the signal, answers "unknown", and the work goes on.
        self._switches: dict[Term, Any] = {}
        self._switched: dict[int, Term] = {}
        self.add(session.encoding.well_formed, *facts)

    def add(self, *facts: Term) -> None:
        for fact in facts:
            z3.Z3_solver_assert(self.session.context.ref(), self._z3.solver, self.session.formula(fact).ast)

    def _switch(self, term: Term) -> Any:
        if term not in self._switches:
            switch = self._switches[term] = z3.Bool(f"assume {len(self._switches)}", self.session.context)
            self._switched[switch.get_id()] = term
            context, formula = self.session.context, self.session.formula(term)
            implication = z3.BoolRef(z3.Z3_mk_implies(context.ref(), switch.ast, formula.ast), context)
            z3.Z3_solver_assert(context.ref(), self._z3.solver, implication.ast)
        return self._switches[term]

    def check(self, *assumptions: Term) -> Answer:
        # z3's own wrapper takes longer over a hundred assumptions than the solver does.
        switches = (z3.Ast * len(assumptions))(*(self._switch(term).ast for term in assumptions))
        answer = z3.Z3_solver_check_assumptions(self.session.context.ref(), self._z3.solver, len(switches), switches)
        return "sat" if answer == z3.Z3_L_TRUE else "unsat" if answer == z3.Z3_L_FALSE else "unknown"

    def check_once(self, term: Term) -> Answer:
        """Like `check`, but a quantified term is forgotten afterwards, which keeps later questions quick."""
        if self.session.encoding.sizes is not None:
            return self.check(term)
        self._z3.push()
        self.add(term)
        answer = self.check()
        self._z3.pop()
        return answer

    def core(self) -> set[Term]:
        """After unsat: assumptions that were enough."""
        return {self._switched[switch.get_id()] for switch in self._z3.unsat_core()}

    def false(self, terms: Iterable[Term]) -> Iterator[Term]:
        """After sat, with sizes: those of the terms that the assignment makes false."""
        model = self._z3.model()
        return (term for term in terms if z3.is_false(model.eval(self.session.formula(term), model_completion=True)))

    def state(self) -> State:
        """After sat, with sizes: the state that `encoding.before` stands for."""
        return self._bytes(self.session.state)

    def values(self, terms: Sequence[Term], types: Sequence[ir.Type]) -> tuple[int, ...]:
        """After sat, with sizes: values as the intermediate form codes them."""
        return tuple(self._bytes(self.session.packed(zip(terms, types, strict=True))))

    def _bytes(self, packed: Any) -> bytes:
        value = self._z3.model().eval(packed, model_completion=True)
        return int(value.as_binary_string(), 2).to_bytes(packed.size() // 8)[2:]
