"""Puts an exported obligation to cvc5."""

import cvc5


def cvc5_says(script, seconds=60):
    """sat, unsat or unknown.

    The last assertion says that one of many claims fails. cvc5 is far quicker with those cases one at a time.
    """
    terms = cvc5.TermManager()
    solver, symbols = cvc5.Solver(terms), cvc5.SymbolManager(terms)
    solver.setOption("tlimit-per", str(seconds * 1000))
    solver.setOption("enum-inst", "true")
    facts, _, last = script.rpartition("(assert ")
    parser = cvc5.InputParser(solver, symbols)
    parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, facts, "obligation")
    while not (command := parser.nextCommand()).isNull():
        complaint = command.invoke(solver, symbols)
        assert not complaint
    parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, last, "failures")
    failures = parser.nextTerm()
    assert failures.getKind() == cvc5.Kind.OR
    for failure in failures:
        if not (answer := solver.checkSatAssuming(failure)).isUnsat():
            return "sat" if answer.isSat() else "unknown"
    return "unsat"
