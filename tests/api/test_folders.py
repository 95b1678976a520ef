"""A folder never passes over a file that may be a run."""

import gzip
import io
import json
import lzma
import tarfile
import zipfile

import pytest
from api.running import HEALTHY, WEDGE, conform, folder_of
from junitparser import JUnitXml

from quiesce.traces import limits
from quiesce.traces.reading import read_paths

BAD = WEDGE.read_bytes()


def zipped(**files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return stream.getvalue()


def tarred(data):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w:gz") as archive:
        (member := tarfile.TarInfo("run.json")).size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return stream.getvalue()


def prefixed(prefix):
    return b"".join(prefix + line for line in BAD.splitlines(keepends=True))


JUDGED = {
    "zipped": zipped(run=BAD),
    "gzipped in a zip in a zip": zipped(inner=zipped(run=gzip.compress(BAD))),
    "tagged": prefixed(b"[harness-B] "),
    "from compose": prefixed(b"13083-harness-1  | "),
}
REFUSED = {
    "UTF-16": (BAD.decode().encode("utf-16"), "UTF-16"),
    "UTF-16 with no mark": (BAD.decode().encode("utf-16-be"), "UTF-16"),
    "empty": (b"", "empty"),
    "blank": (b"\r\n\n", "empty"),
    "cut before its ledgers": (BAD[:40], "cut short"),
    "a tap cut in its first line": (b'{"t":17', "cut short"),
    "a log cut in its first line": (b"2026-10-01T16:19", "cut short"),
    "wrapped": (json.dumps({"result": json.loads(BAD)}, indent=1).encode(), "wrapped"),
    "wrapped as a string": (json.dumps({"log": BAD.decode()}).encode(), "no reader takes"),
    "a result with only an error": (b'{"label": "x", "mode": "inflight", "fault": "none", "error": "no"}', "no reader"),
    "with an unknown prefix": (prefixed(b"web> "), "no reader takes"),
    "from an unknown script": (b"turn 1: turn_error after 30 s\n", "no reader takes"),
    "in a tar": (tarred(BAD), "among binary data"),
    "in xz": (lzma.compress(BAD), "archive"),
    "in a cut zip": (zipped(run=BAD)[:-30], "damaged"),
    "one line past the limit": (
        json.dumps(json.loads(BAD) | {"pad": "x" * 9 * 2**20}).encode(),
        "longer than the limit",
    ),
}


@pytest.mark.parametrize("how", JUDGED)
def test_a_bad_run_is_judged(tmp_path, how):
    ((folder := folder_of(tmp_path, HEALTHY)) / "bad").write_bytes(JUDGED[how])
    done = conform(folder, "--contract", "any", "--json")
    assert (done.status, sorted(run["verdict"] for run in done.json["runs"])) == (1, ["ok", "violation"])


@pytest.mark.parametrize("how", REFUSED)
def test_a_bad_run_is_an_error_with_its_cause(tmp_path, how):
    ((folder := folder_of(tmp_path, HEALTHY)) / "bad").write_bytes(REFUSED[how][0])
    done = conform(folder)
    assert done.status == 2 and str(folder / "bad") in done.err and REFUSED[how][1] in done.err


def test_a_linked_folder_is_searched_once(tmp_path):
    folder, elsewhere = folder_of(tmp_path, HEALTHY), tmp_path / "elsewhere"
    elsewhere.mkdir()
    (elsewhere / "bad.json").write_bytes(BAD)
    for link, target in ((folder / "more", elsewhere), (elsewhere / "back", folder), (folder / "again", elsewhere)):
        link.symlink_to(target)
    assert len(read_paths([folder]).traces) == 2


def test_what_cannot_be_a_run_is_skipped_and_listed_in_junit(tmp_path):
    folder = folder_of(tmp_path, HEALTHY)
    strangers = {
        "coverage.json": json.dumps({"lines": [0] * 3_200_000}).encode(),
        "deep.json": b"[" * 500 + b"]" * 500,
        "driver.ts": b"fetch(`/internal/runtime-broker/v1/runtimes:warm`)\n",
        "mysql.log": b"2026-10-01T16:19:59.941Z 0 [System] ready for connections\n",
        "shot.png": b"\x89PNG\0\0",
        ".gitkeep": b"",
    }
    for name, data in strangers.items():
        (folder / name).write_bytes(data)
    assert conform(folder, "--junit", tmp_path / "out.xml").status == 0
    (suite,) = JUnitXml.fromfile(str(tmp_path / "out.xml"))
    assert {case.name.rpartition("/")[2] for case in suite if case.is_skipped} == set(strangers)


def test_a_table_names_the_runs_inside_an_archive(tmp_path):
    (tmp_path / "artifact.zip").write_bytes(zipped(**{"out/wedge.json": BAD}))
    (tmp_path / "expected.tsv").write_text("file\tcontract\tverdict\nout/wedge.json\treported\tviolation\n")
    assert conform(tmp_path / "artifact.zip", "--expect", tmp_path / "expected.tsv").status == 0


@pytest.mark.parametrize(
    ("archive", "said"),
    [
        (zipped(a=b"x" * 600, b=b"y" * 600), "larger than the limit"),
        (zipped(a=gzip.compress(b"x\n" * 300), b=gzip.compress(b"y\n" * 300)), "larger than the limit"),
        (zipped(a=b"", b=b"", c=b"", d=b"", e=b""), "more files than the limit"),
        (zipped(a=zipped(a=zipped(a=zipped(a=b"x")))), "nested deeper"),
        (zipped(**{"a": b"1", "./a": b"2"}), "one name"),
    ],
    ids=["size", "size of gzip", "files", "depth", "names"],
)
def test_an_archive_has_the_limits_of_one_file(tmp_path, monkeypatch, archive, said):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    monkeypatch.setattr(limits, "MAX_ARCHIVED_FILES", 4)
    (tmp_path / "artifact.zip").write_bytes(archive)
    assert any(said in error.reason for error in read_paths([tmp_path]).errors)
