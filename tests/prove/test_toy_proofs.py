"""The prover on a model that has nothing to do with the protocol."""

import json
import shutil

import pytest
from support import ROOT, quiesce

from quiesce.checker.catalog import Catalog
from quiesce.checker.errors import QuiesceError
from quiesce.checker.prove import notation, smtlib, store
from quiesce.checker.prove.clauses import Clause
from quiesce.checker.prove.discovery import Stuck
from quiesce.checker.prove.proving import Run, prove
from quiesce.checker.prove.store import Stored
from quiesce.checker.prove.task import Task
from quiesce.reports import prove_text, text

TOY = Catalog("toy")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(ROOT / "tests" / "toy", tmp_path / "toy", ignore=shutil.ignore_patterns("__pycache__"))


def extend(folder, code):
    path = folder / "protocol.py"
    path.write_text(path.read_text().replace("DEFINITION =", f"{code}\n\nDEFINITION ="))
    return Catalog.from_folder(folder)


def proof_of(catalog, name, *assignments, **options):
    return prove(catalog, catalog.contract().setting(catalog.model, *assignments), [name], **options).proofs[0]


def clause(written):
    return Clause(written, *notation.read(TOY.model, written, budgets=1))


def test_a_property_that_is_not_inductive_alone_is_proved_for_any_size():
    assert not Task(TOY, TOY.contract()).inference.suffice([], ["exclusive"])
    proof = proof_of(TOY, "exclusive")
    assert (proof.verdict, proof.unbounded) == ("proved", True)
    assert proof.discovered == len(proof.invariants) > 0
    assert proof.obligations == 1 + len(TOY.model.steps) * (1 + len(proof.invariants)) > proof.framed > 0


def test_a_proof_within_a_scope_says_so():
    proof = proof_of(TOY, "exclusive", scopes=[TOY.scope("small")])
    assert (proof.verdict, proof.unbounded, proof.scope) == ("proved", False, "small")


def test_a_violation_comes_with_a_story_that_breaks_the_property():
    proof = proof_of(TOY, "exclusive", "checks_holder=false")
    assert (proof.verdict, proof.unbounded, proof.scope) == ("violated", False, "small")
    assert [beat.step for beat in proof.story.beats] == ["arrives", "arrives", "takes", "takes"]
    assert "exclusive" in proof.story.beats[-1].breaks


def test_a_violation_that_needs_more_entities_than_any_scope_has_is_found(folder):
    catalog = extend(
        folder,
        """
@always(Property("few-clients", "There are at most two clients."))
def few_clients(a: Client, b: Client, c: Client) -> Claim:
    return Claim(True, a is b or b is c or a is c)
""",
    )
    (folder / "scopes" / "small.toml").write_text("[sizes]\nLock = 1\nClient = 2\n")
    proof = proof_of(catalog, "few-clients")
    assert (proof.verdict, proof.scope) == ("violated", "")
    assert [beat.step for beat in proof.story.beats] == ["arrives"] * 3 + ["few_clients"]
    assert proof_of(catalog, "few-clients", scopes=[catalog.scope("small")]).verdict == "proved"


def test_a_scope_that_runs_out_of_slots_proves_nothing(folder):
    catalog = extend(folder, "@step(SERVER)\ndef builds() -> None:\n    new(Lock)\n")
    proof = proof_of(catalog, "exclusive", scopes=[catalog.scope("small")])
    assert proof.verdict == "unknown" and "needs one more Lock" in proof.why


def test_an_induction_failure_that_is_not_reached_is_unknown_and_shown_cut_down():
    result = prove(TOY, TOY.contract(), ["exclusive"])
    run = Run(TOY, TOY.contract(), seconds=5)
    discovery = run.task.inference.discovery
    solver = discovery.induction.solver(gives := [step.name for step in TOY.model.steps].index("gives"))
    assert solver.check(discovery.induction.breaks(gives, "exclusive")) == "sat"
    # As discovery does with a state that no clause can tell from a reachable one.
    discovery.samples.assume(discovery.problem.layout, solver.state())
    unknown = run.result(["exclusive"])
    [proof] = unknown.proofs
    assert (result.outcome, unknown.outcome, proof.story) == ("proved", "unknown", None)
    shown = {field for entity in proof.failure.before for field, _ in entity.fields}
    assert "writing" in shown and proof.failure.breaks == "exclusive" and proof.failure.changes
    assert "not known to be reachable" in "\n".join(text.render(prove_text.prove_lines(unknown)))


def test_running_out_of_time_is_unknown():
    done = quiesce("prove", "--model", ROOT / "tests" / "toy", "--property", "exclusive", "--timeout", 0.001, "--json")
    proof = json.loads(done.stdout)["properties"]["exclusive"]
    assert (done.returncode, proof["verdict"]) == (3, "unknown") and "time" in proof["why"]


def test_a_false_goal_is_refuted_with_a_path():
    with pytest.raises(Stuck) as stuck:
        Task(TOY, TOY.contract()).inference.establish([clause("never c: Client | c.phase is CRASHED")])
    assert TOY.model.steps[stuck.value.failure.action.step].name == "crashes" and stuck.value.failure.path


def test_goals_may_say_that_something_exists_or_that_a_fault_was_spent():
    held = clause("never l: Lock | l.holder is not None and not any(c.lock is l for c in Client)")
    assert held in Task(TOY, TOY.contract()).inference.establish([held])
    once = clause("never a: Client, b: Client | a is not b and a.phase is CRASHED and b.phase is CRASHED")
    within = Task(TOY, TOY.contract(), TOY.scope("small")).inference.establish([once])
    assert any("spent(0)" in found.text for found in within)


def test_stored_proofs_are_reused_and_never_trusted(folder):
    assert quiesce("prove", "plain", "--model", folder, "--refresh").returncode == 0
    catalog, path = Catalog.from_folder(folder), folder / "proofs" / "plain.toml"
    assert proof_of(catalog, "exclusive").discovered == 0
    assert proof_of(catalog, "exclusive", "checks_holder=false").verdict == "violated"
    planted = ("never c: Client | c.writing", "never c: Gone | c.writing", "nonsense")
    forged = Stored("one-writer", violated_in="small", steps=("arrives(None)", "takes(1, False)", "one_writer(1)"))
    store.write(path, [Stored("exclusive", clauses=planted), forged])
    assert proof_of(catalog, "exclusive", "checks_holder=false").verdict == "violated"
    assert proof_of(catalog, "one-writer").verdict == "proved"
    assert not {found.text for found in proof_of(catalog, "exclusive").invariants} & set(planted)


def test_a_lemma_is_used_if_it_is_true_and_dropped_if_not(folder):
    (folder / "lemmas.py").write_text(
        "from .protocol import Client, Phase\n"
        "def nobody_writes(c: Client) -> bool:\n    return not c.writing\n"
        'def writers_hold(c: Client) -> bool:\n    """Only the holder writes."""\n'
        "    return not c.writing or (c.lock.holder is c and c.phase is Phase.HOLDING)\n"
        "LEMMAS = (nobody_writes, writers_hold)\n"
    )
    proof = proof_of(Catalog.from_folder(folder), "one-writer")
    assert proof.verdict == "proved"
    assert [found.words for found in proof.invariants if found.lemma] == ["Only the holder writes."]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("format = 2", "format 2; this version reads 1"),
        ("format = ", "delete the file"),
        ("format = 1\n[[proofs]]\nclauses = []", "needs a property"),
        ("format = 1\n[[proofs]]\nproperty = 'x'\nclauses = [1]", "must be a list of strings"),
        ("format = 1\n[[proofs]]\nproperty = 'x'\nclause = []", "unknown key 'clause'"),
    ],
)
def test_a_damaged_file_of_proofs_is_named(tmp_path, content, message):
    (tmp_path / "plain.toml").write_text(content)
    with pytest.raises(QuiesceError, match=f"plain.toml: .*{message}"):
        store.read(tmp_path / "plain.toml")


@pytest.mark.parametrize(
    "written",
    [
        "never c: Client | c.phase in (WAITING, DONE) and not c.writing",
        "never c: Client, l: Lock | c.lock is not l and (l.holder is None or l.holder.phase is not DONE)",
        "never l: Lock | spent(0) < 1 and not room(Lock) and not any((c.lock is l and c.writing) for c in Client)",
    ],
)
def test_a_clause_reads_back_as_written(written):
    assert notation.write(*notation.read(TOY.model, written, budgets=1)) == written


def test_nothing_is_exported_without_a_proof():
    with pytest.raises(QuiesceError, match="no proof of exclusive"):
        list(smtlib.obligations(TOY, TOY.contract().setting(TOY.model, "checks_holder=false"), ["exclusive"]))
