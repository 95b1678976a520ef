"""Terms are SMT-LIB text: quick to build, and what is exported is exactly what was checked."""

from collections.abc import Iterable

Term = str
TRUE, FALSE = "true", "false"


def not_(term: Term) -> Term:
    return {TRUE: FALSE, FALSE: TRUE}.get(term) or f"(not {term})"


def _connect(operator: str, decisive: Term, terms: Iterable[Term]) -> Term:
    neutral = not_(decisive)
    kept = [term for term in terms if term != neutral]
    if decisive in kept:
        return decisive
    return f"({operator} {' '.join(kept)})" if len(kept) > 1 else next(iter(kept), neutral)


def and_(*terms: Term) -> Term:
    return _connect("and", FALSE, terms)


def or_(*terms: Term) -> Term:
    return _connect("or", TRUE, terms)


def implies(premise: Term, conclusion: Term) -> Term:
    return or_(not_(premise), conclusion)


def equal(left: Term, right: Term) -> Term:
    return TRUE if left == right else f"(= {left} {right})"


def ite(condition: Term, then: Term, otherwise: Term) -> Term:
    if condition == TRUE or then == otherwise:
        return then
    return otherwise if condition == FALSE else f"(ite {condition} {then} {otherwise})"
