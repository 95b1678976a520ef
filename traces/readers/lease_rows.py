"""The state samples that a timed lease log prints, which may stand anywhere in a line."""

import re
from collections.abc import Iterator

from quiesce.traces.fragments import Fragments
from quiesce.traces.jsontext import as_fact, parse

_ROWS = [
    (kind, re.compile(pattern))
    for kind, pattern in [
        (
            "binding",
            r"\bbinding (?P<bindingId>[\w-]+) gen=(?P<generation>\d+) state=(?P<state>[A-Z_]+) v=(?P<version>\d+)"
            r" opOwner=(?P<opOwner>\S+) loss=(?P<loss>\S+) stop=(?P<stop>[^\s;]+)",
        ),
        ("binding", r"(?<=\w )(?P<state>[A-Z_]{4,40}) (?=holder (?:<none>|\w+\S{0,3}) \()"),
        (
            "lease",
            r"\bholder (?P<holderKey><none>|\w+)[^\s\w]{0,3} \(binding (?P<bindingId>\S+) gen=(?P<generation>\d+)"
            r" rsid=(?P<runtimeSessionId>[^\s)]+)\)",
        ),
        (
            "audit",
            r'\baudit (?P<recoveryId>[\w-]+) binding=(?P<bindingId>\S+) gen=(?P<generation>\d+) operator=.{0,2400}?"'
            r" attestation=(?P<attestation>\S+) attested=(?P<attested>set|-) completed=(?P<completed>set|-)",
        ),
        ("audit", r"\baudit: \(no rows\)(?P<recoveryId>)"),
        (
            "execution",
            r"\bexecution (?P<toolCallId>\S+) \| (?P<state>[A-Z_]+) \| (?P<captureStatus>\S+) \| (?P<captureReason>\S+)"
            r" \| (?P<executionCallId>[\w-]+) \| (?P<toolName>\w+)",
        ),
        ("worker", r"\bworker (?:pid=)?\d+ alive: (?P<alive>true|false)"),
        ("writer", r"\bwriter (?:pid=)?\d+ alive: (?P<alive>true|false)"),
        ("writer", r"\bescaped-marker[^:]{0,200}: (?P<before>\d{1,15}) -> (?P<after>\d{1,15}) lines(?: in \d+ s)?"),
        ("writer", r"\bescaped writers?[^:;]{0,80}: (?P<pids>none|\d[\d,]*)(?:; markers(?P<markers>(?: \w+=\d+)+))?"),
    ]
]
_NULLS = ("-", "<none>", "NULL", "null")
_LIST = re.compile(r"\b(shell calls|runtime sessions|registrations?)\b[^:\[]{0,80}: (?=\[)")
SHORTENED_IDS = frozenset({"bindingId", "holderKey", "runtimeSessionId", "recoveryId", "executionCallId", "bootId"})


def rows(line: Fragments) -> list[tuple[int, str, dict[str, str]]]:
    """The offset, kind and facts of each sample in a line."""
    text = line.text
    matches = ((kind, row) for kind, pattern in _ROWS for row in line.find(pattern, labelled=True))
    found = [(row.start(), kind, facts) for kind, row in matches for facts in _by_workspace(_facts(row))]
    if listed := _LIST.search(text):
        items = parse(text[listed.end() : (end := text.rfind("]") + 1)])
        if isinstance(items, list):
            samples = list(_listed(listed[1], items))
            found += ((listed.end(), kind, facts) for kind, facts in samples)
            if listed[1] == "shell calls" or len(samples) == len(items):
                line.take(listed.start(), end, labelled=True)
    return sorted(found, key=lambda row: row[0])


def _by_workspace(facts: dict[str, str]) -> list[dict[str, str]]:
    """As many live writers as Workspaces with a marker file are one in each."""
    if "pids" not in facts:
        return [facts]
    marked = re.findall(r"(\w+)=0*[1-9]", facts["markers"])
    if facts["pids"] != "none" and len(marked) == len(facts["pids"].split(",")):
        return [{"alive": "true", "workspace": f"ws-{name}"} for name in marked]
    return [{"alive": as_fact(facts["pids"] != "none")}]


def _facts(row: re.Match[str]) -> dict[str, str]:
    facts = {key: "" if value in _NULLS else value for key, value in row.groupdict("").items()}
    if "before" in facts:
        return {"alive": as_fact(int(facts["after"]) > int(facts["before"]))}
    if facts.get("holderKey") == "":
        del facts["generation"]
    return facts | {key: as_fact(facts[key] == "set") for key in ("attested", "completed") if key in facts}


def _listed(name: str, items: list[object]) -> Iterator[tuple[str, dict[str, str]]]:
    if name == "shell calls":
        calls = (str(item).removeprefix("call ").rsplit(" ", 1)[0] for item in items)
        yield "effects", {"calls": ",".join(calls)}
        return
    for item in items:
        if name == "runtime sessions" and isinstance(item, list) and len(item) == 2:
            yield "runtime-session", {"runtimeSessionId": as_fact(item[0]), "state": as_fact(item[1])}
        elif name.startswith("registration") and isinstance(item, dict):
            keys = {"state": "state", "pid": "pid", "boot": "bootId"}
            yield "registration", {fact: as_fact(item[key]) for key, fact in keys.items() if key in item}
