"""`quiesce check` and `quiesce rules`, as a user runs them."""

import json
import shlex
from dataclasses import replace

import pytest
from support import ROOT, quiesce

from quiesce.checker.catalog import Catalog
from quiesce.checker.explore.checking import Options, check
from quiesce.checker.problem import Budget
from quiesce.reports.check_text import check_lines
from quiesce.reports.text import render

TOY, MODEL = Catalog("toy"), Catalog("quiesce.model")
ON_TOY = ("--model", ROOT / "tests" / "toy")


def test_the_text_the_json_and_the_status_agree_and_the_command_reproduces_them():
    run = quiesce("check", *ON_TOY, "--json", "--fault", "lost:take")
    result = json.loads(run.stdout)
    assert (run.returncode, result["format"], result["outcome"]) == (1, 1, "violated")
    verdicts = {name: found["verdict"] for name, found in result["properties"].items()}
    assert verdicts == {"exclusive": "holds", "one-writer": "holds", "served": "violated"}
    again = quiesce(*shlex.split(result["command"])[1:])
    assert f"{result['states']:,} states, {result['transitions']:,} transitions" in again.stdout
    assert (again.returncode, again.stdout.splitlines()[-1]) == (1, "Violated: served.")


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["reaping"], 0, "No property fails"),
        (["reaping", "--max-states", "20"], 3, "passed --max-states"),
        (["reaping", "--engine", "reference", "--max-memory", "50k"], 3, "reached --max-memory"),
        (["--max-memory", "lots"], 2, "write a size"),
        (["--engine", "compield"], 2, "did you mean compiled"),
        (["--show", "serve/1"], 2, "did you mean served"),
    ],
)
def test_exit_statuses(arguments, status, words):
    run = quiesce("check", *ON_TOY, *arguments)
    assert run.returncode == status
    assert words in (run.stderr if status == 2 else run.stdout.splitlines()[-1])


def test_a_vacuous_property_is_inconclusive_only_when_it_was_asked_for():
    run = [MODEL, MODEL.contract("landed"), [MODEL.scope("parked-cancel")]]
    assert check(*run).outcome == "good"
    assert check(*run, ["recovery-is-audited"]).outcome == "inconclusive"


def test_the_worst_verdict_over_scopes_names_its_scope():
    calm = replace(TOY.scope("small"), name="calm", budgets=())
    rough = replace(calm, name="rough", budgets=(Budget(("crash",), 1),))
    result = check(TOY, TOY.contract(), [calm, rough, replace(rough, name="again")], ["served"])
    assert [scope.verdicts[0][1] for scope in result.scopes] == ["holds", "violated", "violated"]
    assert [(failure.property, failure.scope) for failure in result.properties[0].failures] == [("served", "rough")]
    assert result.scopes[0].never_taken == ("crashes", "reaps", "admin_frees")


def test_running_out_of_slots_is_inconclusive():
    scope = MODEL.scope("parked-cancel")
    result = check(MODEL, MODEL.contract("landed"), [replace(scope, sizes={**scope.sizes, "Execution": 0})])
    assert {found.verdict for found in result.properties} == {"inconclusive"}
    assert "one more Execution" in result.properties[0].why


@pytest.mark.parametrize("moment", ["states", "judging one-writer"])
def test_ctrl_c_gives_what_is_known_and_skips_the_other_scopes(moment):
    def interrupt(message):
        if moment in message:
            raise KeyboardInterrupt

    contract = TOY.contract("reaping").setting(TOY.model, "checks_holder=false")
    result = check(TOY, contract, TOY.scopes() * 2, None, Options("reference", progress=interrupt))
    assert (result.properties[0].verdict, result.properties[2].verdict) == ("violated", "inconclusive")
    assert [scope.stopped for scope in result.scopes] == ["the search was interrupted"] * 2
    assert result.scopes[1].states == 0


def test_one_story_is_told_in_full_and_show_picks_another():
    result = check(MODEL, MODEL.contract("reported"), [MODEL.scope("parked-cancel")])
    default, shown = ("\n".join(render(check_lines(result, show))) for show in ([], ["cancel-settles/3"]))
    assert default.count("Then, for ever:") == 1 and default.count("Way out:") == 1
    assert "mode inflight," in default and "mode inflight-settled," in shown and "mode inflight," not in shown


def test_control_characters_in_a_contracts_name_do_not_reach_the_terminal():
    result = check(TOY, replace(TOY.contract("reaping"), name="a\x1b[2Jb"), TOY.scopes())
    assert next(render(check_lines(result))) == "Contract a\\x1b[2Jb"


def test_rules_lists_every_name_that_the_commands_take():
    listed, text = json.loads(quiesce("rules", "--json").stdout), quiesce("rules").stdout
    assert listed["rules"]["passive_load_acquires"]["contracts"]["reported"] is False
    assert listed["rules"]["failed_load_releases"]["values"] == ["never", "after-status", "always"]
    for key, names in [
        ("rules", MODEL.model.rules),
        ("contracts", MODEL.names("contract")),
        ("scopes", MODEL.names("scope")),
        ("properties", MODEL.model.properties),
    ]:
        assert set(listed[key]) == set(names)
        assert all(name in text for name in names)


def test_rules_narrows_to_what_is_named():
    run = quiesce("rules", "reaps", "reaping", *ON_TOY)
    assert "true in reaping" in run.stdout and "checks_holder" not in run.stdout and "plain" not in run.stdout
    assert quiesce("rules", "reap", *ON_TOY).returncode == 2
