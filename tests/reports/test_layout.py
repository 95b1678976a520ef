"""How verdicts combine, and what the page leaves out or folds."""

from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import text

from quiesce.checker.results.check import PropertyResult
from quiesce.checker.results.conform import Breach, Entry, Line, RunResult, Timeline, Verdict
from quiesce.checker.results.gate import CheckedRun
from quiesce.checker.results.prove import Proof
from quiesce.checker.results.report import Standing
from quiesce.checker.results.story import Graph, GraphEdge, GraphNode, Story, StoryStep
from quiesce.reports.html import drawings, runs
from quiesce.reports.html.book import STORY_STEPS, Book


@pytest.mark.parametrize(
    ("searches", "proof", "strength"),
    [
        (["holds", "vacuous"], None, "explored"),
        (["vacuous"], None, "vacuous"),
        (["holds", "inconclusive"], None, "unknown"),
        (["holds"], ("unknown", True), "explored"),
        (["inconclusive"], ("proved", True), "proved"),
        (["holds"], ("proved", False), "bounded"),
        (["holds"], ("violated", False), "violated"),
        (["holds", "violated"], ("proved", True), "violated"),
        ([], ("unknown", True), "unknown"),
    ],
)
def test_the_strength_of_an_answer(searches, proof, strength):
    found = tuple((None, PropertyResult("p", "safety", "", verdict, "s")) for verdict in searches)
    assert Standing(found, proof and Proof("p", "safety", "", *proof)).strength == strength


def story(step, length=1, summary=""):
    return Story(("a",), (StoryStep(step, "a", step),) * length, summary=summary)


def test_equal_steps_are_drawn_once_and_room_is_limited():
    book = Book()
    book.offer(story("long", STORY_STEPS), "first")
    book.offer(story("long", STORY_STEPS, "told otherwise"), "second", needed=True)
    book.offer(story("extra"), "third")
    book.offer(story("needed"), "fourth", needed=True)
    assert book.home(story("long", STORY_STEPS, "told otherwise")) == "first"
    assert (book.home(story("extra")), book.home(story("needed"))) == ("", "fourth")


def test_anchors_are_distinct_and_name_no_home():
    book = Book()
    names = "runs", "a b", "a?b", "/home/kim/c.toml", "契約"
    assert [book.anchor(name) for name in names] == ["runs-2", "a-b", "a-b-2", "c.toml", "item"]


def timeline_of(steps, breaches=()):
    entries = tuple(Entry(s, StoryStep(s, "a", s), (Line("log", n, s),)) for n, s in enumerate(steps, 1))
    found = Timeline("", Verdict.VIOLATION, ("a",), entries)
    return runs.timeline(RunResult(("log",), Verdict.VIOLATION, "", len(steps), breaches=breaches), found).rows


def test_a_retry_loop_is_folded_and_a_wedge_with_no_sign_is_marked_at_the_last_step():
    rows = timeline_of("xababababab", (Breach("p", "", None, story("a")),))
    assert [(row.entry.text, row.entry.repeats) for row in rows] == [("x", 1), ("a", 4), ("b", 4), ("a", 1), ("b", 1)]
    assert [row.entry.lines[0].line for row in rows if row.mark] == [11]


def test_samples_are_joined_but_a_deviating_one_stands_alone():
    entries = tuple(Entry(s, None, (Line("log", n, s),), deviates=s == "c") for n, s in enumerate("abcd"))
    run = RunResult(("log",), Verdict.DEVIATION, "", 4)
    rows = runs.timeline(run, Timeline("", Verdict.DEVIATION, (), entries)).rows
    shown = [(row.entry.text, len(row.entry.lines), bool(row.mark)) for row in rows]
    assert shown == [("a; b", 2, False), ("c", 1, True), ("d", 1, False)]


def test_short_of_room_only_good_runs_lose_their_timelines():
    def run(verdict):
        beats = (StoryStep(str(n), "a", str(n), minor=n % 2 == 1) for n in range(runs.TIMELINE_STEPS))
        found = Timeline("", verdict, ("a",), tuple(Entry(beat.text, beat) for beat in beats))
        return CheckedRun(RunResult(("log",), verdict, "", 1, timelines=(found,)), "passed")

    drawn = runs.timelines([run(Verdict.OK), *[run(Verdict.VIOLATION)] * 3])
    assert [diagram and len(diagram.rows) for _, [(_, diagram)] in drawn] == [runs.TIMELINE_STEPS // 2] * 3 + [None]


@given(text(40, "abc"))
def test_folding_loses_no_step(steps):
    assert sorted("".join(row.entry.text * row.entry.repeats for row in timeline_of(steps))) == sorted(steps)


@given(st.sets(st.tuples(st.integers(0, 3), st.integers(0, 6))), text(30, "ab "))
def test_no_boxes_or_labels_of_a_graph_overlap(pairs, label):
    nodes = tuple(GraphNode(n, label, "loop" if n < 4 else "stuck") for n in range(7))
    drawn = drawings.graph(Graph(nodes, tuple(GraphEdge(*pair, label) for pair in sorted(pairs))))
    assert len(drawn.wires) == len(drawn.labels) == len(pairs)
    for a, b in combinations(drawn.boxes + drawn.labels, 2):
        assert abs(a.y - b.y) >= drawings.BOX or a.x + a.width <= b.x or b.x + b.width <= a.x
