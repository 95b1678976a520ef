"""cvc5 checks the exported obligations again, from their text alone."""

import pytest
from prove.second_solver import cvc5_says

from quiesce.checker.catalog import Catalog
from quiesce.checker.prove import smtlib
from quiesce.checker.prove.task import Task
from quiesce.model.proofs.lemmas import PROVED
from quiesce.model.properties import CANCEL_SETTLES

SAFETY = [found.name for found in PROVED if found is not CANCEL_SETTLES]
UNDECIDED: set[str] = set()
"""The obligations that cvc5 cannot decide, as `contract/property/step.smt2`. The docs must list the same."""


@pytest.mark.parametrize(
    ("package", "contract", "scope", "properties"),
    [
        ("toy", "reaping", None, None),
        ("toy", "reaping", "small", None),
        ("quiesce.model", "guarded", None, ["no-replay-of-uncertain-work"]),
        pytest.param("quiesce.model", "guarded", None, None, marks=pytest.mark.slow),
        pytest.param("quiesce.model", "recommended", None, SAFETY, marks=pytest.mark.slow),
    ],
)
def test_cvc5_agrees_that_every_obligation_is_met(package, contract, scope, properties):
    catalog = Catalog(package)
    exported = dict(smtlib.obligations(catalog, catalog.contract(contract), properties, scope and catalog.scope(scope)))
    proofs = {name.partition("/")[0] for name in exported}
    assert len(exported) == len(proofs) * (1 + len(catalog.model.steps)) > 0
    answers = {f"{contract}/{name}": cvc5_says(text) for name, text in exported.items()}
    assert [name for name, found in answers.items() if found == "sat"] == []
    assert {name for name, found in answers.items() if found != "unsat"} <= UNDECIDED


def test_cvc5_refutes_the_obligations_of_a_property_without_its_invariant():
    catalog = Catalog("toy")
    final = Task(catalog, catalog.contract(), catalog.scope("small")).inference.final
    assert cvc5_says(dict(final.scripts([], ["exclusive"]))["gives"]) == "sat"
