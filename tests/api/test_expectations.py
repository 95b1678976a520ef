"""`--expect`, `--baseline`, and a contract's `accepted` list."""

import subprocess
import sys
from pathlib import Path

import pytest
from api.history import history_of
from api.result_files import result_file
from api.running import HEALTHY, WEDGE, conform, folder_of
from api.walks import rig_walk
from conform.runs import expected_rows
from support import quiesce

ROWS = f"{HEALTHY.name}\tlanded\tok\t-\n{WEDGE.name}\treported\tviolation\tcancel-settles\n"
TABLE = f"file\tcontract\tverdict\tbreaks\n{ROWS}"
SAVED = {
    "as typed": TABLE,
    "on Windows": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "with commas and quotes": "".join('"' + line.replace("\t", '","') + '"\r\n' for line in TABLE.splitlines()),
    "with semicolons": "sep=;\n" + TABLE.replace("\t", ";"),
    "with a title and empty rows": "Nightly, expected\t\t\n\n" + TABLE.replace("\n", "\t\t\n\t\t\t\n# a note\n"),
    "with capitals and spaces": TABLE.replace("file", " File ").replace("\tok", "\t OK ").replace("\t-", "\t"),
    "in another order": "".join("\t".join(line.split("\t")[::-1]) + "\n" for line in TABLE.splitlines()),
}


def gate(tmp_path, table, *more):
    (tmp_path / "expected.tsv").write_text(table, encoding="utf-8", newline="")
    return conform(folder_of(tmp_path, HEALTHY, WEDGE), "--expect", tmp_path / "expected.tsv", *more)


@pytest.mark.parametrize("how", SAVED)
def test_a_table_as_people_save_it(tmp_path, how):
    done = gate(tmp_path, SAVED[how], "--json")
    rows = [(run["contract"], run["verdict"], run["expected"]["breaks"]) for run in done.json["runs"]]
    assert (done.status, rows) == (0, [("landed", "ok", []), ("reported", "violation", ["cancel-settles"])])


@pytest.mark.parametrize(
    "old, new, status, said",
    [
        ("\tok\t", "\tviolation\t", 1, "expected violation, but it is ok"),
        ("\tok\t", "\tblocked|ok\t", 0, "2 of 2 as expected"),
        ("cancel-settles", "cancel-settles, recovery-is-audited", 1, "expected it to break recovery-is-audited"),
        ("\treported", "\tlanded", 1, "but it is deviation"),
        (WEDGE.name, "gone.json", 2, "expected.tsv:3: gone.json: there is no such file"),
        (WEDGE.name, "# " + WEDGE.name, 1, "1 of 1 as expected. Failed."),
        ("\tok\t", "\tfine\t", 2, "expected.tsv:2: unknown verdict"),
        ("\tok\t", "\t\t", 2, "expected.tsv:2: this row has no verdict"),
        ("\tok\t-", "\tok\tturn-ends", 2, "expected.tsv:2: only a violation"),
        ("cancel-settles", "cancel-setles", 2, "did you mean cancel-settles"),
        ("\treported", "\treproted", 2, "expected.tsv:3: unknown contract"),
        ("verdict", "outcome", 2, "no header row"),
        ("contract", "build", 2, "landed stands in the column 'build'"),
        ("breaks", "expected failure", 2, "name it `breaks`"),
        ("contract", "contrct", 2, "did you mean contract"),
        (ROWS, "", 2, "no rows"),
        ("\t-", '\t"-', 2, "expected.tsv:3"),
    ],
)
def test_each_way_to_differ_from_the_table(tmp_path, old, new, status, said):
    done = gate(tmp_path, TABLE.replace(old, new))
    assert done.status == status and said in done.words + done.err


def test_rows_outside_the_paths_are_counted(tmp_path):
    folder = folder_of(tmp_path, HEALTHY, WEDGE)
    (folder / "expected.tsv").write_text(TABLE)
    done = conform(folder / HEALTHY.name, "--expect", folder / "expected.tsv")
    assert done.status == 0 and "Not judged: 1 row" in done.out


def test_a_contract_file_is_found_beside_the_table(tmp_path):
    (tmp_path / "ours.toml").write_text('extends = "reported"\n')
    assert gate(tmp_path, TABLE.replace("\treported", "\tours.toml")).status == 0


def accepting(tmp_path, *entries, base="landed"):
    (tmp_path / "ours.toml").write_text(f'extends = "{base}"\naccepted = {list(entries)}\n')
    return "--contract", tmp_path / "ours.toml"


def failing(tmp_path, fault):
    (path := tmp_path / "run.json").write_text(result_file(history_of(rig_walk("landed", "in-flight", True, fault))))
    return path


def test_accepted_keeps_a_known_wedge_and_only_that_one_from_failing(tmp_path):
    known = [
        f"{name}@cancel+owner-death:in-flight+lost-request:release" for name in ("lease-returns", "workspace-usable")
    ]
    done = conform(failing(tmp_path, "lost-request:release"), *accepting(tmp_path, *known))
    assert done.status == 0 and "violation" in done.out and "1 accepted" in done.out and "remove it" not in done.out
    half = conform(tmp_path / "run.json", *accepting(tmp_path, known[0]))
    assert half.status == 1 and "not accepted: workspace-usable" in half.words
    others = ("cancel-settles", "turn-ends")
    elsewhere = conform(failing(tmp_path, "lost-reply:load"), *accepting(tmp_path, *known, *others))
    assert elsewhere.status == 1 and "not accepted: lease-returns" in elsewhere.words


def test_an_entry_that_no_run_needs_is_pointed_out(tmp_path):
    done = conform(HEALTHY, *accepting(tmp_path, "lease-returns"))
    assert done.status == 0 and "accepts lease-returns, which no run here needs" in done.words


def test_a_deviation_is_never_accepted_and_a_misspelt_entry_is_refused(tmp_path):
    assert conform(WEDGE, *accepting(tmp_path, "cancel-settles", "turn-ends", "lease-returns")).status == 1
    done = conform(HEALTHY, *accepting(tmp_path, "lease-returns@lost-request:relase"))
    assert done.status == 2 and "lost-request:release" in done.err


def test_a_baseline_knows_a_run_by_its_cause_and_scenario(tmp_path):
    baseline, landed = tmp_path / "known.toml", ("--contract", "landed")
    assert conform(failing(tmp_path, "lost-request:release"), *landed, "--write-baseline", baseline).status == 1
    known = conform(tmp_path / "run.json", *landed, "--baseline", baseline)
    assert known.status == 0 and "0 new, 2 known, 0 fixed" in known.words
    with (tmp_path / "run.json").open("a") as log:
        log.write("and then something else\n")
    assert conform(tmp_path / "run.json", *landed, "--baseline", baseline).status == 3
    other = conform(failing(tmp_path, "lost-reply:load"), "--baseline", baseline, "--json")
    assert (other.status, other.json["baseline"]) == (1, {"new": 3, "known": 0, "fixed": 2})
    assert conform(WEDGE, "--write-baseline", baseline).status == conform(WEDGE, "--baseline", baseline).status == 1


@pytest.mark.slow
def test_every_row_that_is_due_holds_through_the_installed_command(rig, tmp_path):
    rows = expected_rows()
    (tmp_path / "due.tsv").write_text("".join("\t".join(row) + "\n" for row in [TABLE.split()[:4], *rows]))
    field = {file for row in rows for file in row[0].split("+") if file.startswith("../")}
    command = [Path(sys.executable).with_name("quiesce"), "conform", ".", *field, "--expect", tmp_path / "due.tsv"]
    done = subprocess.run(command, cwd=rig, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0 and f"{len(rows)} of {len(rows)} as expected" in " ".join(done.stdout.split()), (
        done.stdout
    )


@pytest.mark.slow
def test_a_table_of_the_first_release_holds_under_any_contract_once_latest_is_pinned(rig, tmp_path):
    table = (rig / "expected.tsv").read_text(encoding="utf-8").replace("\tlatest\t", "\t2026-10\t")
    (tmp_path / "pinned.tsv").write_text(table, encoding="utf-8")
    assert quiesce("conform", ".", "--expect", tmp_path / "pinned.tsv", "--contract", "any", cwd=rig).returncode == 0


def test_a_run_that_builds_end_differently_says_so_and_asks_for_the_contract(tmp_path):
    done = conform(failing(tmp_path, "lost-request:release"))
    assert done.status == 3 and "Under landed it is a violation of lease-returns" in done.words
    assert "--contract" in done.words
