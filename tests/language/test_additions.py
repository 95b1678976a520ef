"""Small integers, and the ways in which one file adds to another. The plain and the lifted form must agree on each."""

import pytest
from language.small_model import lifted, reached


def values(folder, body, *fields):
    """The values that the one Node's fields take together."""
    states = reached(lifted(folder, body))
    return {tuple(getattr(node[field], "value", node[field]) for field in fields) for (node,) in states}


@pytest.mark.parametrize(("limit", "most"), [(0, 0), (2, 2), (3, 3)])
def test_a_counter_is_compared_with_a_rule(tmp_path, limit, most):
    body = f"""
        class Retrying(Node):
            tries: Annotated[int, UpTo(3)] = 0
        class Limits(Settings):
            retries: Annotated[int, UpTo(3)] = rule({limit}, "server", "proposed", "")
        limits = Limits()
        @step(SERVER)
        def retries(n: Retrying):
            require(n.tries < limits.retries, "it gives up")
            n.tries += 1
        """
    assert values(tmp_path, body, "tries") == {(tries,) for tries in range(most + 1)}


def test_a_field_keeps_the_nearest_number_but_a_sum_is_exact(tmp_path):
    body = """
        class Counting(Node):
            count: Annotated[int, UpTo(3)] = 0
        @step(SERVER)
        def jumps(n: Counting, up: bool):
            n.on = n.count + 2 > 4
            n.count = n.count + 2 if up else n.count - 5
        """
    assert values(tmp_path, body, "count", "on") == {(0, False), (2, False), (3, False), (3, True), (0, True)}


def test_a_family_has_the_members_of_all_its_classes(tmp_path):
    body = """
        class Phase(Family): pass
        class Rest(Phase):
            IDLE = "idle"
        class Busy(Phase):
            FIRST = "first"
            IDLE = "between"
        class Phased(Node):
            phase: Phase = Rest.IDLE
        @step(SERVER)
        def moves(n: Phased, to: Phase):
            n.phase = to
            n.on = isinstance(n.phase, Busy)
        """
    assert values(tmp_path, body, "phase", "on") == {("idle", False), ("first", True), ("between", True)}


def test_forget_resets_only_the_fields_of_that_memory(tmp_path):
    body = """
        class Memory(Enum):
            SHORT, LONG = "short", "long"
        class Forgetful(Node):
            brief: bool = volatile(False, Memory.SHORT)
            lasting: bool = volatile(False, Memory.LONG)
        @step(SERVER)
        def learns(n: Forgetful):
            n.brief = True
            n.lasting = True
        @step(SERVER)
        def crashes(n: Node):
            forget(n, Memory.SHORT)
        @step(SERVER)
        def is_replaced(n: Node):
            forget(n, Memory.SHORT)
            forget(n, Memory.LONG)
        """
    assert values(tmp_path, body, "brief", "lasting") == {(False, False), (True, True), (False, True)}


PAINTS = """
@step(SERVER)
def paints(n: Node, colour: Colour):
    if colour is n.colour:
        return
    n.colour = colour
"""


@pytest.mark.parametrize(
    ("addition", "expected"),
    [
        ("", {("red", False), ("blue", False)}),
        ("@guards(paints)\ndef g(colour: Colour):\n    require(colour is Colour.RED, 'no')", {("red", False)}),
        (
            "@follows(paints)\ndef f(n: Node):\n    n.on = n.colour is Colour.RED",
            {("red", False), ("red", True), ("blue", False)},
        ),
        ("@replaces(paints)\ndef r(n: Node, colour: Colour):\n    n.on = True", {("red", False), ("red", True)}),
        (
            "@replaces(paints)\ndef r(n: Node, colour: Colour):\n    paints(n, Colour.BLUE)\n    n.on = True",
            {("red", False), ("blue", True)},
        ),
    ],
    ids=["alone", "guard", "follower, also after an early return", "replacement", "replacement around the original"],
)
def test_what_is_added_to_a_step_changes_it(tmp_path, addition, expected):
    assert values(tmp_path, PAINTS + addition, "colour", "on") == expected


def test_a_guard_reads_the_state_before_the_step(tmp_path):
    body = PAINTS + "@guards(paints)\ndef once(n: Node):\n    require(n.colour is Colour.RED, 'painted')"
    assert values(tmp_path, body, "colour") == {("red",), ("blue",)}
