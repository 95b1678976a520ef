"""The result of `prove`, for a terminal: the verdicts first, then whatever stands in the way of a proof."""

from collections.abc import Iterator

from quiesce.checker.results.prove import EntityState, InductionFailure, Proof, ProveResult
from quiesce.reports.story_text import story_lines
from quiesce.reports.text import Line, assumed_lines, count, paragraph, table

STYLES = {"proved": "good", "violated": "bad", "vacuous": "unsure", "unknown": "unsure"}


def prove_lines(result: ProveResult, verbose: bool = False) -> Iterator[Line]:
    yield from verdict_lines(result)
    for proof in result.proofs:
        if proof.story:
            yield from (Line(), Line(f"{proof.name}: {proof.story.summary}", "bold", 2), Line())
            yield from story_lines(proof.story, verbose)
        elif proof.verdict == "unknown":
            yield from (Line(), Line(f"{proof.name} is unknown, because {proof.why}.", "bold", 2))
            yield from _failure(proof.failure) if proof.failure else ()
            if proof.holds_in:
                yield paragraph(f"A search of every state found no counterexample in {', '.join(proof.holds_in)}.", 2)
        elif proof.verdict == "proved" and (verbose or proof.ranking):
            yield from _argument(proof, verbose)
    if assumed := assumed_lines(each for proof in result.proofs for each in proof.assumptions):
        yield from (Line(), Line("The proofs rest on these assumptions:", "bold"), *assumed)
    yield Line()
    if not verbose and any(proof.invariants for proof in result.proofs):
        yield Line(f"Read the clauses: {result.command} --verbose", "dim")
    yield paragraph(_conclusion(result), style=STYLES[result.outcome])


def verdict_lines(result: ProveResult) -> Iterator[Line]:
    extent = f"within {result.scope}" if result.scope else "for any number of entities and faults"
    yield paragraph(f"Contract {' '.join((result.contract, *result.changes))}, {extent}", style="bold")
    yield Line()
    rows = [(proof.name, proof.verdict, _remark(proof)) for proof in result.proofs]
    yield from (Line(row, STYLES[proof.verdict]) for proof, row in zip(result.proofs, table(rows), strict=True))


def _remark(proof: Proof) -> str:
    if proof.verdict == "violated":
        return f"in {proof.scope}" if proof.scope else "outside every shipped scope"
    if proof.verdict != "proved":
        return f"nothing triggers it in {proof.scope or 'any shipped scope'}" * (proof.verdict == "vacuous")
    clauses = count(len(proof.invariants), "clause") + (f" ({proof.discovered} new)" if proof.discovered else "")
    assumes = ", ".join(dict.fromkeys(each.name for each in proof.assumptions))
    return f"{clauses}, {count(proof.obligations, 'case')}{assumes and f'; assumes {assumes}'}"


def _argument(proof: Proof, verbose: bool) -> Iterator[Line]:
    yield from (Line(), Line(f"{proof.name}: {proof.meaning}", "bold", 2))
    if proof.ranking:
        yield from (paragraph(sentence, 2) for sentence in proof.ranking.argument)
        if verbose:
            yield paragraph("The rank, the most significant part first:", 2)
            yield from (paragraph(part, 2, label=f"{n:>3}  ") for n, part in enumerate(proof.ranking.rank, 1))
    if verbose:
        solved = proof.obligations - proof.framed
        framed = f"In the other {proof.framed:,}, the step writes nothing that the claim reads."
        yield paragraph(f"z3 checked {count(solved, 'case')}. {framed}", 2)
        yield from (paragraph(found.words, 2, label=f"{n:>3}  ") for n, found in enumerate(proof.invariants, 1))


def _failure(failure: InductionFailure) -> Iterator[Line]:
    standing = "can be reached" if failure.reached else "is not known to be reachable, but nothing rules it out"
    yield paragraph(f"This state {standing}. Only what matters is shown.", 2)
    yield from _entities("Before: ", failure.before)
    call = f"{failure.step}({', '.join(f'{name}={value}' for name, value in failure.arguments)})"
    yield paragraph(f"{call}: {failure.doc}" if failure.doc else call, 2, label="Step:   ")
    yield from _entities("After:  ", failure.after)
    yield paragraph(failure.breaks, 2, label="Breaks: ")


def _entities(label: str, entities: tuple[EntityState, ...]) -> Iterator[Line]:
    for at, entity in enumerate(entities):
        fields = ", ".join(f"{name}={value}" for name, value in entity.fields)
        yield paragraph(f"{entity.name}: {fields or 'exists'}", 2, label=" " * len(label) if at else label)


def _conclusion(result: ProveResult) -> str:
    if result.outcome == "proved":
        return f"Proved by {result.solver}, " + (f"within {result.scope} only." if result.scope else "for any size.")
    if result.outcome == "vacuous":
        return f"Inconclusive: {result.vacuity}."
    names = ", ".join(proof.name for proof in result.proofs if proof.verdict == result.outcome)
    return f"{result.outcome.capitalize()}: {names}."
