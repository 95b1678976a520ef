import io
import json

import jsonschema
import pytest
from support import quiesce
from traces.logs import CALL, HEADER, lines, meaning

from quiesce.traces.errors import TraceError
from quiesce.traces.native import write_native
from quiesce.traces.reading import read_paths, read_text
from quiesce.traces.runs import group_runs
from quiesce.traces.schema import json_schema
from traces import logs

SCHEMA = jsonschema.Draft202012Validator(json_schema())


def written(trace):
    stream = io.StringIO()
    write_native(trace, stream)
    return stream.getvalue()


def test_the_shipped_schema_is_the_readers():
    jsonschema.Draft202012Validator.check_schema(json_schema())
    assert json.loads(quiesce("record", "--schema").stdout) == json_schema(), "run python -m quiesce.traces.schema"


@pytest.mark.parametrize("name", logs.BY_FORMAT)
def test_every_format_survives_a_round_trip_and_fits_the_schema(name):
    trace = read_text(logs.BY_FORMAT[name])
    text = written(trace)
    assert meaning(read_text(text)) == meaning(trace)
    for line in text.splitlines():
        SCHEMA.validate(json.loads(line))


def test_recorded_runs_survive_a_round_trip(rig):
    for run in group_runs(read_paths([rig]).traces):
        assert meaning(read_text(written(run))) == meaning(run), run.files


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (CALL | {"stauts": 200}, '"stauts": there is no such field'),
        (CALL | {"status": "200"}, '"status": Input should be a valid integer'),
        (CALL | {"channel": "worker"}, "\"channel\": Input should be 'harness', 'broker' or 'store'"),
        (CALL | {"facts": {"a": {}}}, '"facts.a"'),
        ({"type": "call"}, '"channel": Field required'),
        ({"type": "crash"}, '"type"'),
        ({"type": "sample", "kind": "leese"}, '"kind": should be one of lease, '),
        ({"type": "mark", "kind": "crash"}, '"subject": Field required'),
        ({"type": "turn", "outcome": "done"}, '"outcome"'),
        (HEADER | {"version": 2}, "this is version 2 of the trace format; this release reads version 1"),
    ],
)
def test_reader_and_schema_refuse_the_same(record, reason):
    assert not SCHEMA.is_valid(record)
    with pytest.raises(TraceError) as refusal:
        read_text(lines(HEADER, record), "t")
    assert str(refusal.value).startswith(f"t:2: {reason}")


@pytest.mark.parametrize(
    ("records", "reason"),
    [
        ([CALL], "must start with its header"),
        ([HEADER, CALL | {"end": 0}], '"end" is before "start"'),
        ([HEADER, CALL | {"end": "soon"}], "neither milliseconds nor an ISO time"),
        ([HEADER, CALL | {"status": None}], 'an answered call needs a "status"'),
        ([HEADER, {"type": "sample", "kind": "lease", "facts": {"holderkey": ""}}], "try holderKey"),
        ([HEADER, {"type": "mark", "kind": "crash", "subject": "worker"}], "is one of owner, service"),
        ([HEADER | {"run": "a"}, HEADER | {"run": "b"}], "one file is one run"),
    ],
)
def test_the_reader_also_checks_sense(records, reason):
    with pytest.raises(TraceError, match=reason):
        read_text(lines(*records))


def test_a_reply_replaces_its_open_call():
    opened = CALL | {"end": None, "status": None, "delivery": "open"}
    trace = read_text(lines(HEADER, opened | {"id": "a"}, opened | {"id": "b"}, CALL | {"id": "a"}))
    assert [(call.source.line, call.delivery) for call in trace.events] == [(3, "open"), (4, "answered")]


def test_headers_add_up_and_values_become_facts():
    facts = {"state": "SETTLED", "dispatchGeneration": 1, "hasResult": True, "captureReason": None}
    sample = {"type": "sample", "at": "1970-01-01T01:00:01+01:00", "kind": "execution", "facts": facts}
    second = HEADER | {"records": [{"channel": "harness", "owner": "B"}], "settings": {"trusted": True}}
    trace = read_text(lines(HEADER | {"records": ["broker"]}, second, sample))
    assert [(span.channel, span.owner) for span in trace.coverage] == [("broker", ""), ("harness", "B")]
    assert (trace.settings, trace.events[0].at) == ({"trusted": True}, 1000)
    assert list(trace.events[0].facts.values()) == ["SETTLED", "1", "true", ""]
