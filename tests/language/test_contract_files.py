"""Contracts and scopes as people write and save them."""

import pytest
from support import quiesce

from quiesce.checker.catalog import Catalog
from quiesce.checker.errors import QuiesceError

CATALOG = Catalog("quiesce.model")
MINE = 'format = 1\nextends = "reported"\naccepted = ["lease-returns"]\n\n[rules]\npassive_load_acquires = true\n'


@pytest.mark.parametrize("saved", [MINE, "\ufeff" + MINE, MINE.replace("\n", "\r\n"), "# Mine\n\n" + MINE[11:]])
def test_a_contract_file_extends_a_shipped_one(tmp_path, saved):
    (path := tmp_path / "mine.toml").write_bytes(saved.encode())
    contract = CATALOG.contract(str(path))
    assert contract.rules == {**CATALOG.contract("reported").rules, "passive_load_acquires": True}
    assert contract.accepted == ("lease-returns",)


def test_a_file_extends_its_neighbour_from_any_folder(tmp_path):
    (tmp_path / "base.toml").write_text(MINE)
    (tmp_path / "top.toml").write_text('extends = "base.toml"\n[rules]\nfailed_load_releases = "always"\n')
    rules = CATALOG.contract(str(tmp_path / "top.toml")).rules
    assert (rules["passive_load_acquires"], rules["failed_load_releases"].value) == (True, "always")


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("contract", "[rules]\npasive_load_acquires = true", r"f\.toml:2: unknown rule .* passive_load_acquires"),
        ("contract", '[rules]\n\nfailed_load_releases = "alway"', r"f\.toml:3: unknown value .* always"),
        ("contract", 'extends = "landd"', r"f\.toml:1: unknown contract .* landed"),
        ("contract", 'extends = "f.toml"', "extends itself"),
        ("contract", "[rule]", r"f\.toml:1: unknown key .* rules"),
        ("contract", '[rules]\naccepted = ["turn-ends"]', r"f\.toml:2: .*above \[rules\]"),
        ("contract", 'accepted = ["turn-end"]', "unknown property .* turn-ends"),
        ("contract", "accepted = 3", "must be a list"),
        ("contract", "format = 2", "format 2; this version reads 1"),
        ("contract", "[rules]\nx = ", r"not valid TOML.*"),
        ("contract", "x = " + "[" * 5000, "not valid TOML"),
        ("contract", "#" * 2_000_000, "limit of 1 MiB"),
        ("scope", "[sizes]\nTurn = 1", "needs Owner"),
        ("scope", 'extends = "shell"\n[sizes]\nTurn = 999', r"f\.toml:3: Turn must be from 0 to 255"),
        ("scope", 'extends = "shell"\nfaults = [{ kinds = ["rebot"] }]', r"f\.toml:2: unknown fault .* reboot"),
        ("scope", 'extends = "shell"\nfaults = ["reboot"]', "expected a table"),
        ("scope", 'extends = "shell"\nfair = ["operater"]', "unknown person .* operator"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_names_its_line_and_the_nearest_names(tmp_path, kind, text, message):
    (path := tmp_path / "f.toml").write_text(text)
    with pytest.raises(QuiesceError, match=message):
        getattr(CATALOG, kind)(str(path))


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["landd"], "landed"),
        (["missing.toml"], "No such file"),
        (["--scope", "parked"], "parked-cancel"),
        (["--set", "durable_worker=false"], "durable_workers"),
        (["--set", "durable_workers=maybe"], "false, true"),
        (["--fault", "lost-reply:lod"], "lost-reply:load"),
        (["--property", "cancel-settle"], "cancel-settles"),
    ],
)
@pytest.mark.slow
def test_an_unknown_name_exits_2_with_one_line(arguments, hint):
    done = quiesce("check", *arguments)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert hint in done.stderr


def test_shipped_contracts_accept_nothing_and_landed_is_the_defaults():
    assert not any(contract.accepted for contract in CATALOG.contracts())
    assert CATALOG.contract().rules == {name: spec.about.default for name, spec in CATALOG.model.rules.items()}


@pytest.mark.parametrize("command", [["check"], ["prove"], ["diff", "landed"]])
@pytest.mark.slow
def test_a_page_is_never_written_over_the_contract(tmp_path, command):
    (path := tmp_path / "mine.toml").write_text(MINE)
    done = quiesce(*command, path, "--scope", "parked-cancel", "--html", path)
    assert (done.returncode, path.read_text()) == (2, MINE)
    assert "this is an input" in done.stderr
