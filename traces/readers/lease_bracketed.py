"""Lease logs of `[label] body` lines. They have no times, so their count serves as the time."""

import re

from quiesce.traces.document import Document
from quiesce.traces.events import Clock, Format, Mark, Sample, Source, Trace, TurnOutcome
from quiesce.traces.jsontext import parse
from quiesce.traces.ordering import position
from quiesce.traces.readers.messages import QUOTED_ANSWER, harness_message
from quiesce.traces.readers.turn_summary import TURN, refusal_code, turn_outcome

LINE = re.compile(r"\s*\[([^\]]{1,200})\] (.*)")
_ENDING = re.compile(r"(?:ms|[\]}.]|NULL|success|error|cancelled|/\d+|\] \d{3})$")
_MANIFEST = re.compile(r"; manifest (\w+)/(\w+) \[")
_PROBE = re.compile(r"\b(shell|files): create (\d{3}) ")
_BINDINGS = re.compile(r"(?:\b([\w-]{1,80}): |; bindings )([A-Z_]+)/\d")
_MAIN = "main"


def read(document: Document) -> Trace:
    document.drop_cut_line(_ENDING)
    reader = _Reader(document)
    for source in document.sources():
        count = len(document.events)
        found = LINE.match(source.text)
        if not (found and reader.line(source, found[1], found[2])) and len(document.events) == count:
            document.unused.append(source)
    document.events.sort(key=position)
    return document.trace([Format.LEASE_BRACKETED], Clock.ORDER, mid_history=True)


class _Reader:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.events = document.events
        self.workspaces: dict[str, None] = {}
        self.last_turn: float | None = None
        self.last_tail = ""
        self.now = 0
        self.messages_seen = 0
        self.unexplained: dict[str, list[int]] = {"turn-blocked": [], "turn-failed": []}

    def line(self, source: Source, label: str, body: str) -> bool:
        """Read one line. Returns whether it told anything beyond the events that it added."""
        self.now = at = self.now + 1
        if label == "killed":
            # The line reports what the Shell command of the Turn before it did.
            during = at if self.last_turn is None else self.last_turn - 0.25
            self.events.append(Mark(source, during, "kill", "worker", self._main()))
        elif label == "sql bindings":
            self._bindings(source, _BINDINGS.findall(body))
        elif label == "sql executions":
            for state in re.findall(r"\b(?!NULL\b)[A-Z_]{4,}\b", body):
                self.events.append(Sample(source, at, "execution", {"state": state} | self._main()))
        elif body.startswith("["):
            return self._harness_log(source, parse(body))
        elif _PROBE.match(body):
            self._probe(source, label, body)
        elif turn := TURN.search(body):
            manifest = _MANIFEST.search(body)
            names = (
                {"workspace": f"{label}@{at}", "session": f"{label}@{at}"}
                if "; manifest" in body
                else self._names(label, at)
            )
            self._turn(source, turn, at, names | {"tools": "shell"})
            if manifest:
                capture = {"captureStatus": manifest[1], "captureReason": "" if manifest[2] == "null" else manifest[2]}
                self.events.append(Sample(source, at, "capture", capture | names))
            for _, state in _BINDINGS.findall(body[turn.end() :]):
                self.events.append(Sample(source, at, "binding", {"state": state, "workspace": names["workspace"]}))
        elif request := re.match(r"(\d{3})(?: (\{.*))?$", body):
            facts = self._names(label, at) | refusal_code(request[2] or "")
            if "prompt" in label and request[1] >= "400":
                self.events.append(TurnOutcome(source, at - 0.5, at, "refused", facts | {"admit": request[1]}))
            else:
                name = "create" if "create" in label else "request"
                self.events.append(Sample(source, at, "probe", facts | {"name": name, "status": request[1]}))
        return False

    def _main(self) -> dict[str, str]:
        return {"workspace": _MAIN} if _MAIN in self.workspaces else {}

    def _names(self, label: str, at: int) -> dict[str, str]:
        named = re.search(r"\bws-\w+", label)
        workspace = named[0] if named else "other" if "other workspace" in label.lower() else _MAIN
        self.workspaces[workspace] = None
        is_new = re.search(r"\b(?:new|second|other) session", label.lower())
        return {"workspace": workspace, "session": f"{workspace}@{at}" if is_new else workspace}

    def _turn(self, source: Source, found: re.Match[str], end: float, facts: dict[str, str]) -> None:
        turn = turn_outcome(source, found, end, facts)._replace(start=end - 0.4)
        self.unexplained.get(f"turn-{turn.outcome}", []).append(len(self.events))
        self.events.append(turn)
        self.last_turn = end

    def _explain(self, index: int, facts: dict[str, str]) -> None:
        if isinstance(turn := self.events[index], TurnOutcome):
            self.events[index] = turn._replace(facts={**turn.facts, **facts})

    def _probe(self, source: Source, label: str, body: str) -> None:
        self.workspaces[label] = None
        first = len(self.events)
        parts = body.split(" | ")
        for part, end in zip(parts, (self.now - 0.5, self.now), strict=False):
            if (probe := _PROBE.match(part)) and (turn := TURN.search(part)):
                facts = {"workspace": label, "session": f"{label}@{self.now} {probe[1]}", "tools": probe[1]}
                self._turn(source, turn, end, facts)
        # The tail is the Harness's latest error: that of this row's last failure, or else left from an earlier row.
        tail = parts[2] if len(parts) > 2 else ""
        failures = [index for indexes in self.unexplained.values() for index in indexes[-1:] if index >= first]
        if failures and tail != self.last_tail and (answer := QUOTED_ANSWER.search(tail)) and answer[3]:
            self._explain(max(failures), {"brokerStatus": answer[1], "brokerCode": answer[2]})
        self.last_tail = tail

    def _harness_log(self, source: Source, lines: object) -> bool:
        """The array is cumulative. Its new lines give the causes of the latest Turns that blocked or failed."""
        if not isinstance(lines, list):
            if "qwen serve" in source.text:
                self.document.warn(source, "this list of Harness lines is not valid JSON, and is not judged")
            return False
        new, self.messages_seen = lines[self.messages_seen :], len(lines)
        for line in reversed(new):
            if not (message := harness_message(source._replace(text=str(line)))):
                continue
            if turns := self.unexplained.get(message.kind):
                facts = {"promptId": message.facts["promptId"]}
                if message.facts["origin"] == "broker" and "code" in message.facts and not message.cut:
                    facts |= {"brokerStatus": message.facts["status"], "brokerCode": message.facts["code"]}
                self._explain(turns.pop(), facts)
            else:
                self.events.append(message._replace(at=self.now, floating=True))
        return bool(new)

    def _bindings(self, source: Source, rows: list[tuple[str, str]]) -> None:
        # The rows use the database's names. Where the labels did not, guess that both name Workspaces in one order.
        stored = list(dict.fromkeys(name for name, _ in rows))
        guessed = dict(zip(stored, self.workspaces, strict=True)) if len(stored) == len(self.workspaces) else {}
        for name, state in rows:
            workspace = next((known for known in (name, f"ws-{name}") if known in self.workspaces), None)
            facts = {"state": state, "workspace": workspace or guessed.get(name, f"ws-{name}")}
            self.events.append(Sample(source, self.now, "binding", facts))
