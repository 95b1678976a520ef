"""What the lifter accepts, and how it refuses the rest."""

import pytest
from language.small_model import HEAD, STEP, lifted, reached

from quiesce.checker.errors import ModelError

COUNTER = "class Counting(Node):\n    tries: Annotated[int, UpTo(2)] = 0\n"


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
        (COUNTER + STEP + "    n.tries = 3  # here", "not a number from 0 to 2"),
        (COUNTER + STEP + "    n.on = n.tries > 2  # here", "cannot vary"),
        (COUNTER + STEP + "    n.on = n.tries is n.tries  # here", "compare numbers with"),
        (COUNTER.replace("(2)", "(200)").replace(":\n", ":  # here\n"), "with n up to 15"),
        ("class Again(Node):  # here\n    on: bool = True", "has a field on already"),
        ("class Needy(Node):  # here\n    size: Colour", "needs a default"),
        ("class Twins(Enum):  # here\n    A = B = 'a'\nclass N(Node):\n    x: Twins = Twins.A", "the same value"),
        ("def plain(n: Node): pass\n@guards(plain)  # here\ndef more(): pass", "marked @extensible"),
        (STEP + "    pass\n@guards(acts)\ndef more(m: Node):  # here\n    pass", r"only parameters of acts\(n: Node"),
        (STEP + "    pass\n@guards(acts)\ndef more(n: Node):  # here\n    n.on = True", "only require"),
        (STEP + "    pass\n@replaces(acts)\ndef other():  # here\n    pass", r"take \(n: Node\)"),
        (STEP + "    pass\n@follows(acts)\ndef more(n: Node):  # here\n    acts(n)", "recursion"),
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
    assert len(reached(model, nodes=2)) > 50
