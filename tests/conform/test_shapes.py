"""Explanations that differ only in their entities' slots are searched once. No others may be merged."""

from conform.runs import CATALOG

from quiesce.checker.conform.view import Editor, Lens, ref
from quiesce.checker.problem import Problem, Scope
from quiesce.model.state import Owner, Session, Turn, Workspace

LENS = Lens(Problem(CATALOG.model, CATALOG.contract(), Scope("log", CATALOG.model.sizes({"Turn": 3}))))


def shape(order, latest="new", named="new", blocked="old"):
    editor = Editor(LENS, LENS.layout.initial)
    session = editor.new(Session, workspace=editor.new(Workspace), owner=editor.new(Owner))
    turns = {name: editor.new(Turn, session=session, blocked=name == blocked) for name in order}
    editor.set(session, turn=turns[latest])
    return editor.state, LENS.shape(editor.state, [("id", ref(turns[named]))])


def test_slots_make_no_difference():
    (one, its_shape), (other, same_shape) = shape(["old", "new"]), shape(["new", "old"])
    assert one != other
    assert its_shape == same_shape


def test_a_field_a_reference_an_id_or_an_entity_does():
    order = ["old", "new"]
    changes = ({}, {"blocked": None}, {"latest": "old"}, {"named": "old"})
    shapes = [shape(order, **change)[1] for change in changes] + [shape([*order, "third"])[1]]
    assert len(set(shapes)) == len(shapes)
