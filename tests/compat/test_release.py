"""Today's code opens what the release read, and still gives what the release gave. See README.md."""

import gzip
import importlib
import json
import re
import shutil
import tomllib
from collections import Counter
from contextlib import chdir
from functools import cache
from io import StringIO
from pathlib import Path

import pytest
from api.running import run
from support import ROOT

from quiesce.api.choosing import catalog_of, choose
from quiesce.api.fixtures import Fixtures
from quiesce.checker.problem import spell
from quiesce.checker.prove import store
from quiesce.traces.native import write_native
from quiesce.traces.reading import read_paths

INPUTS, OUTPUTS = Path(__file__).parent / "inputs", Path(__file__).parent / "outputs"

DROPPED = {
    "diff": {"differences[].accepted"},  # HEAD's `accepted` excuses nothing.
    "conform": {"runs[].display.label"},  # Prose from a log is quoted only with --whole-lines.
}
"""The keys that CHANGELOG.md gives up."""
NO_WAY_OUT = ("check-accepted", "check-not-accepted", "diff")
"""The release offered a detach, which no user can send. The other commands still pin the keys of a way out."""
CORRECTED_GAPS = (
    r"tool-running|after-release|after-terminal|drive\+.*(lost-request:start|store-write:checkpoint)', 'breaks"
)
"""A dead Broker's claim lives on, consumed results need no acquire, and a failed round cancels its calls."""
RENAMED_CONTRACTS = {"latest": "2026-10"}
REBUILT_CONTRACTS = ("recommended",)
CORRECTED_RULES = {("failed_append_latches", "latest"): False, ("failed_append_latches", "wake-draft"): False}
CORRECTED_ANSWERS = {
    ("runtime_broker_runtime_lost", "runtime_provision_failed"): 32,
    ("runtime_broker_execution_unknown", "executing"): 5,
    ("runtime_broker_execution_unknown", "cancel_requested"): 1,
    ("runtime_broker_recovery_blocked", "runtime_binding_unavailable"): 4,
    ("runtime_session_conflict", "runtime_admission_closed"): 2,
}
VERDICT_KEYS = {"outcome", "verdict", "status", "accepted", "breaks", "check", "predicted", "base", "head", "repairs"}
STORY_KEYS = {"story", "wedge", "way_out", "failures", "differences", "scenarios"}
"""Which failure is told first, and by which steps, is free to change."""


def toml(path):
    return tomllib.loads(path.read_text(encoding="utf-8"))


COMMANDS, NAMES = toml(OUTPUTS / "commands.toml"), toml(OUTPUTS / "names.toml")


def released(name):
    return json.loads(gzip.decompress((OUTPUTS / f"{name}.json.gz").read_bytes()))


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    """Runs one of the release's commands, once."""
    folder = shutil.copytree(INPUTS, tmp_path_factory.mktemp("compat") / "inputs")

    @cache
    def done(name):
        with chdir(folder):
            return run(*COMMANDS[name]["arguments"].split(), "--json")

    return done


def typed_paths(value, path=""):
    yield path.lstrip("."), type(value).__name__
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from typed_paths(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from typed_paths(inner, f"{path}[]")


def verdicts(value, path=()):
    """An item of a list is found by its name where it has one, so that a new property or scenario moves none."""
    if isinstance(value, list):
        for at, inner in enumerate(value):
            name = inner.get("name") or inner.get("scenario") if isinstance(inner, dict) else None
            yield from verdicts(inner, (*path, name or at))
    elif isinstance(value, dict):
        for key in value.keys() - STORY_KEYS:
            if key in VERDICT_KEYS:
                yield (*path, key), value[key]
            else:
                yield from verdicts(value[key], (*path, key))


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.slow
def test_a_command_keeps_its_exit_status_and_every_json_key_with_its_type(today, name):
    assert today(name).status == COMMANDS[name]["status"], today(name).err
    now = set(typed_paths(today(name).json))
    lost = {path for path, _ in set(typed_paths(released(name))) - now}
    if name in NO_WAY_OUT:
        lost = {path for path in lost if ".way_out.beats[]" not in path}
    assert lost == DROPPED.get(name, set())


@pytest.mark.parametrize("name", [name for name in COMMANDS if name not in ("rules", "fixtures")])
@pytest.mark.slow
def test_a_command_keeps_its_verdicts(today, name):
    before, now = dict(verdicts(released(name))), dict(verdicts(today(name).json))
    if name == "gaps":
        before = {path: value for path, value in before.items() if not re.search(CORRECTED_GAPS, str(path))}
    assert before
    assert {path: now.get(path) for path in before} == before


@pytest.mark.slow
def test_every_fixture_still_runs_and_changes_only_where_the_model_was_wrong(today):
    made, corrected = Fixtures(choose(None, None, default_scopes=False)), Counter()
    for fixture in released("fixtures")["fixtures"]:
        state = made.graph.initial
        for step in fixture["steps"]:
            asked = {key: value for key, value in step.items() if key != "expect"}
            edges = made.graph.leaving(state)
            state, seen = next(edges[move].result for move in edges if made.step(state, move) == asked)
            if "call" in step and (answer := made.driver.expected(seen)) != step["expect"]:
                corrected[step["expect"]["code"], answer.get("code") or answer["state"]] += 1
                break
    assert corrected == CORRECTED_ANSWERS
    assert today("fixtures").json["prefix"] == released("fixtures")["prefix"]


@pytest.mark.parametrize("name", [name for name in COMMANDS if name.startswith("check")])
def test_a_contract_and_a_scope_are_read_whole(today, name):
    before, now = released(name), today(name).json
    assert before["rules"].items() <= now["rules"].items()
    ((old,), (new,)) = ([scope["bounds"] for scope in result["scopes"]] for result in (before, now))
    assert old["sizes"].items() <= new["sizes"].items()
    assert old["options"].items() <= new["options"].items()
    assert old["fair"] == new["fair"]
    for was, budget in zip(old["faults"], new["faults"], strict=True):
        assert was["count"] == budget["count"] and set(was["kinds"]) <= set(budget["kinds"])


def test_every_rule_takes_its_values_and_keeps_them_in_each_shipped_contract():
    catalog, listing = catalog_of(None), released("rules")
    default, contracts = (
        catalog.contract(),
        {name: catalog.contract(RENAMED_CONTRACTS.get(name, name)) for name in listing["contracts"]},
    )
    assert default.name == listing["default"]
    for name, rule in listing["rules"].items():
        for value in rule["values"]:
            assert spell(default.setting(catalog.model, f"{name}={str(value).lower()}").rules[name]) == value
        for contract, value in rule["contracts"].items():
            if contract not in REBUILT_CONTRACTS:
                assert spell(contracts[contract].rules[name]) == CORRECTED_RULES.get((name, contract), value)


def test_every_scope_fault_and_property_is_accepted():
    catalog, listing = catalog_of(None), released("rules")
    for name in listing["scopes"]:
        scope = catalog.scope(name).adding(catalog.model, *listing["faults"])
        assert (scope.name, set(scope.added)) == (name, set(listing["faults"]))
    assert listing["properties"].keys() <= catalog.model.properties.keys()


def test_every_option_takes_its_values(tmp_path):
    for name, values in NAMES["options"].items():
        for value in values:
            (file := tmp_path / "scope.toml").write_text(
                f'format = 1\nextends = "parked-cancel"\n[options]\n{name} = {json.dumps(value)}\n'
            )
            assert spell(catalog_of(None).scope(str(file)).options[name]) == value


@pytest.mark.parametrize("file", sorted((INPUTS / "runs").iterdir()), ids=lambda file: file.name)
def test_a_native_trace_is_read_whole(file):
    (trace,) = read_paths([str(file)]).traces
    write_native(trace, written := StringIO())
    before, now = ([*map(json.loads, text.splitlines())] for text in (file.read_text(), written.getvalue()))
    assert [old for old, new in zip(before, now, strict=True) if not old.items() <= new.items()] == []


def test_stored_proofs_open_whole_and_give_the_same_verdict(tmp_path):
    entries = toml(INPUTS / "proofs.toml")["proofs"]
    assert [(entry.property, entry.scope) for entry in store.read(INPUTS / "proofs.toml")] == [
        (entry["property"], entry.get("scope", "")) for entry in entries
    ]
    model = shutil.copytree(ROOT / "model", tmp_path / "model", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(INPUTS / "proofs.toml", model / "proofs" / "landed.toml")
    done = run("prove", "landed", "--model", model, "--property", "no-replay-of-uncertain-work", "--json")
    assert (done.status, done.json["outcome"]) == (0, "proved")


@pytest.mark.parametrize("module", NAMES["modules"])
def test_the_documented_names_import(module):
    assert [name for name in NAMES["modules"][module] if not hasattr(importlib.import_module(module), name)] == []
