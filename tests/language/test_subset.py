"""What the lifter accepts, and how it refuses the rest."""

import textwrap

import pytest

from quiesce.checker import plain
from quiesce.checker.catalog import Catalog
from quiesce.checker.errors import ModelError
from quiesce.checker.problem import Contract, Problem, Scope
from quiesce.checker.stepper import Stepper

HEAD = """\
from __future__ import annotations
import sys
from enum import Enum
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


def lifted(tmp_path, body):
    (tmp_path / "protocol.py").write_text(HEAD + textwrap.dedent(body))
    return Catalog.from_folder(tmp_path).model


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (STEP + "    while n.on:  # here\n        pass", "outside the model language"),
        (STEP + "    n.on = 2 * 1  # here", "outside the model language"),
        (STEP + "    print(n)  # here", "outside the model language"),
        (STEP + "    n.on = n.next.on  # here", "may be None"),
        (STEP + "    if n.next is not None:\n        n.next = None\n        n.next.on = True  # here", "may be None"),
        (STEP + "    n.on = n.secret  # here", "ghost state"),
        ("def peek(n: Node) -> bool:\n    return n.secret  # here\n" + STEP + "    n.on = peek(n)", "ghost state"),
        (
            "@bookkeeping  \ndef leak(n: Node):  # here\n    n.on = n.secret\n" + STEP + "    leak(n)",
            "only write ghost",
        ),
        (STEP + "    n.on = Colour.RED  # here", "is Colour, not bool"),
        (STEP + "    if n.next:  # here\n        pass", "not bool"),
        (STEP + "    n.off = True  # here", "no field off"),
        (STEP + "    n.colour = Colour.GREEN  # here", "has no GREEN"),
        (STEP + "    n.on = rules.lax  # here", "no rule or option lax"),
        (STEP + "    n.on = room(Node)  # here", "only the environment"),
        (STEP + "    for m in Node:  # here\n        m.on = not n.on", "another iteration writes"),
        (STEP + "    for m in Node:  # here\n        n.on = m.colour is Colour.RED", "only to its own entity"),
        (STEP + "    seen = False\n    for m in Node:  # here\n        seen = m.on", "from outside it"),
        (STEP + '    for m in Node:  # here\n        require(m.on, "off")', "only test and assign"),
        (STEP + "    if n.on:\n        x = True\n    n.on = x  # here", "set local"),
        ("def again(n: Node):\n    again(n)  # here\n" + STEP + "    again(n)", "recursion"),
        (
            "def flip(n: Node) -> bool:\n    n.on = True\n    return True\n"
            + STEP
            + "    n.on = n.on and flip(n)  # here",
            "has effects",
        ),
        (
            "def half(n: Node) -> bool:  # here\n    if n.on:\n        return True\n" + STEP + "    n.on = half(n)",
            "without returning",
        ),
        ("@always(SAFE)\ndef safe(n: Node):\n    return Claim(True, rules.strict)  # here", "may not mention a rule"),
        ("@step(SERVER)  # here\ndef acts(n: int):\n    pass", "must be annotated"),
        ("def broken(:  # here\n", "syntax"),
        ("undefined  # here\n", "NameError"),
    ],
)
def test_python_outside_the_subset_is_refused_with_its_line(tmp_path, body, message):
    line = next(number for number, text in enumerate((HEAD + body).split("\n"), 1) if "# here" in text)
    with pytest.raises(ModelError, match=rf"protocol\.py:{line}: .*{message}"):
        lifted(tmp_path, body)


def test_early_returns_aliases_and_short_circuits_keep_their_meaning(tmp_path):
    model = lifted(
        tmp_path,
        """
        def paint(n: Node, was_on: bool) -> Colour:
            n.on = not n.on
            if n.next is not None:
                if n.next.on:
                    return Colour.BLUE
                n.next.colour = Colour.BLUE
            elif was_on:
                return n.colour
            n.secret = was_on
            return Colour.RED
        @step(SERVER)
        def acts(n: Node, link: bool):
            old = n.next
            if link:
                n.next = n if old is None else old.next
            n.colour = paint(n, n.on)
            if old is not None and all(m.on or m is old for m in Node):
                old.on = False
        """,
    )
    problem = Problem(model, Contract("any", {"strict": True}), Scope("two", {"Node": 2}))
    stepper, states = Stepper(problem), [problem.layout.initial]
    for state in states:
        targets = [move.target for move in stepper.successors(state)]
        outcomes = (plain.run(problem, state, s, a) for s in model.steps for a in plain.choices(problem, state, s))
        assert targets == [outcome.target for outcome in outcomes if outcome.target]
        states += set(targets) - set(states)
    assert len(states) > 50
