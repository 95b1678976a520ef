"""A model of one file, to which a test adds the code that it is about."""

import textwrap

from quiesce.checker import plain
from quiesce.checker.catalog import Catalog
from quiesce.checker.problem import Contract, Problem, Scope
from quiesce.checker.stepper import Stepper

HEAD = """\
from __future__ import annotations
import sys
from enum import Enum
from typing import Annotated
from quiesce.checker.language import *
class Colour(Enum):
    RED = "red"
    BLUE = "blue"
class Node(Entity):
    next: Node | None = None
    on: bool = False
    colour: Colour = Colour.RED
    secret: bool = ghost(False)
class Rules(Settings):
    strict: bool = rule(True, "server", "proposed", "")
rules, SERVER, SAFE = Rules(), Party("server"), Property("safe", "")
DEFINITION = Definition((Node,), (sys.modules[__name__],), rules)
@step(Party("world", environment=True))
def arrives(after: Node | None):
    require(room(Node), "full")
    new(Node, next=after)
"""
STEP = "@step(SERVER)\ndef acts(n: Node):\n"


def lifted(folder, body):
    (folder / "protocol.py").write_text(HEAD + textwrap.dedent(body))
    return Catalog.from_folder(folder).model


def reached(model, nodes=1):
    """The fields of the Nodes in every state, once the lifted form and the plain functions have agreed on them."""
    rules = {name: spec.about.default for name, spec in model.rules.items()}
    problem = Problem(model, Contract("any", rules), Scope("few", {"Node": nodes}))
    stepper, states = Stepper(problem), [problem.layout.initial]
    for state in states:
        targets = [move.target for move in stepper.successors(state)]
        outcomes = (plain.run(problem, state, s, a) for s in model.steps for a in plain.choices(problem, state, s))
        assert targets == [outcome.target for outcome in outcomes if outcome.target]
        states += set(targets) - set(states)
    return [[vars(node) for node in plain.World(problem, state).entities.values()] for state in states[1:]]
