"""`quiesce report`, and the --html of the other commands."""

import json

import pytest
from support import ROOT, quiesce

TOY = "--model", ROOT / "tests" / "toy"


@pytest.mark.slow
def test_a_report_on_an_unrelated_model_joins_searches_and_proofs(visit, tmp_path):
    done = quiesce("report", *TOY, "-o", tmp_path / "new" / "page.html")
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [f"Wrote {tmp_path / 'new' / 'page.html'}", "Violated: served under plain."]
    page = visit(tmp_path / "new" / "page.html")
    for contract in ("plain", "reaping"):
        checked, proved = (json.loads(quiesce(verb, contract, *TOY, "--json").stdout) for verb in ("check", "prove"))
        expected = {name: found["verdict"] for name, found in (checked["properties"] | proved["properties"]).items()}
        cells = page.locator(f'td[data-contract="{contract}"]')
        shown = cells.evaluate_all("all => all.map(td => [td.dataset.property, td.dataset.strength])")
        assert dict(shown) == {name: verdict.replace("holds", "explored") for name, verdict in expected.items()}


def test_a_proof_shows_its_clauses_and_obligations(visit, tmp_path):
    done = quiesce("prove", *TOY, "--json", "--html", tmp_path / "page.html")
    proof = json.loads(done.stdout)["properties"]["exclusive"]
    shown = visit(tmp_path / "page.html").locator('[id="plain.exclusive"]')
    assert "Proved" in shown.locator("> summary").inner_text()
    assert shown.locator(".clauses li").all_text_contents() == [clause["words"] for clause in proof["invariants"]]
    assert f"{proof['obligations']} in all" in shown.inner_text()


def test_a_search_that_was_cut_short_is_unknown(tmp_path):
    done = quiesce("report", "plain", *TOY, "--no-proofs", "--max-states", 3, "-o", tmp_path / "page.html", "--json")
    assert {found["strength"] for found in json.loads(done.stdout)["contracts"]["plain"].values()} == {"unknown"}
    assert "Incomplete" in (tmp_path / "page.html").read_text()


@pytest.mark.slow
def test_a_diff_shows_what_is_newly_broken(visit, tmp_path):
    scope = "--scope", "parked-cancel", "--fault", "lost-request:status"
    done = quiesce("diff", "landed", "candidate", *scope, "--json", "--html", tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    broken = page.locator("tr[data-property]", has_text="Newly broken").locator("th").all_inner_texts()
    assert broken == json.loads(done.stdout)["broken"] and "cancel-settles" in broken
    assert "failed_load_releases never → always" in page.locator("#rules").inner_text()
    page.locator('tr[data-property="cancel-settles"] a', has_text="Newly broken").click()
    assert "the request is lost" in page.locator(".case:target .chart").first.inner_text()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["plian"], "plain"),
        (["--scope", "smal"], "small"),
        (["--contract", "plain"], "--traces"),
        (["--set", "reap=true"], "reaps"),
    ],
)
def test_wrong_usage_writes_nothing(tmp_path, arguments, complaint):
    done = quiesce("report", *arguments, *TOY, "-o", tmp_path / "page.html")
    assert done.returncode == 2 and complaint in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "page.html").exists()


def test_an_input_is_never_overwritten(tmp_path):
    contract = tmp_path / "mine.toml"
    contract.write_text('extends = "plain"\n')
    assert quiesce("report", contract, *TOY, "-o", contract).returncode == 2
    assert contract.read_text() == 'extends = "plain"\n'


@pytest.mark.slow
def test_an_unreadable_log_is_named_and_the_rest_is_written(tmp_path):
    quick = "landed", "--scope", "parked-cancel", "--no-proofs"
    done = quiesce("report", *quick, "--traces", "absent.log", "-o", "page.html", cwd=tmp_path)
    assert done.returncode == 2 and "absent.log" in done.stderr
    page = (tmp_path / "page.html").read_text()
    assert "Not judged: absent.log" in page and "Cancel settles" in page
