"""Lease logs of `[label] body` lines. They have no times, so their count serves as the time."""

import re

from quiesce.traces.document import Document
from quiesce.traces.events import Clock, Format, Mark, Sample, Source, Trace, TurnOutcome
from quiesce.traces.fragments import Fragments
from quiesce.traces.jsontext import parse
from quiesce.traces.ordering import position
from quiesce.traces.readers.messages import QUOTED_ANSWER, harness_message
from quiesce.traces.readers.turn_summary import TURN, refusal_code, turn_outcome

LINE = re.compile(r"\s*\[([^\]]{1,200})\] (.*)")
_ENDING = re.compile(r"(?:ms|[\]}.]|NULL|success|error|cancelled|/\d+|\] \d{3})$")
_MANIFEST = re.compile(r'; manifest (\w+)/(\w+) \[(?:"\w+:(?:sealed|incomplete):\d+",? ?)*\]')
_PROBE = re.compile(r"\b(shell|files): create 2\d\d ")
_BINDINGS = re.compile(r"(?:\b([\w-]{1,80}): |; bindings )([A-Z_]+)/\d+")
_EXECUTION = re.compile(r"\b(?!NULL\b)([A-Z_]{4,})\b(?: (?:NULL|success|error|cancelled)\b)?")
_REQUEST = re.compile(r"^(\d{3})(?: (\{.*\}))?$")
_ERROR_TAIL = re.compile(r"[\w -]{0,80}(?:failed|blocked): Error: Runtime Broker returned HTTP \d{3} \(\w+\)\.")
_KILLED = re.compile(r"^\d+\b.*")
_MAIN = "main"


def read(document: Document) -> Trace:
    document.drop_cut_line(_ENDING)
    reader = _Reader(document)
    for source in document.sources():
        if not (found := LINE.match(source.text)):
            document.stray(source, above=not reader.now)
            continue
        count, body = len(document.events), Fragments(found[2])
        reader.line(source, found[1], body)
        if any(body.rest()):
            document.left_over(source, len(document.events) > count)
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
        self.messages_seen: set[str] = set()
        self.unexplained: dict[str, list[int]] = {"turn-blocked": [], "turn-failed": []}

    def line(self, source: Source, label: str, line: Fragments) -> None:
        self.now = at = self.now + 1
        body = line.text
        if label == "killed" and line.find(_KILLED):
            # The line reports what the Shell command of the Turn before it did.
            during = at if self.last_turn is None else self.last_turn - 0.25
            self.events.append(Mark(source, during, "kill", "worker", self._main()))
        elif label == "sql bindings":
            self._bindings(source, [(row[1] or "", row[2]) for row in line.find(_BINDINGS)])
        elif label == "sql executions":
            for row in line.find(_EXECUTION):
                self.events.append(Sample(source, at, "execution", {"state": row[1]} | self._main()))
        elif body.startswith("["):
            if self._harness_log(source, parse(body)):
                line.take(0, len(body))
        elif _PROBE.match(body):
            self._probe(source, label, line)
        elif turn := TURN.search(body):
            line.take(*turn.span(), labelled=True)
            names = {"workspace": f"{label}@{at}", "session": f"{label}@{at}"} if "; manifest" in body else None
            names = names or self._names(label, at)
            self._turn(source, turn, at, names | {"tools": "shell"})
            for manifest in line.find(_MANIFEST):
                capture = {"captureStatus": manifest[1], "captureReason": "" if manifest[2] == "null" else manifest[2]}
                self.events.append(Sample(source, at, "capture", capture | names))
            for row in _BINDINGS.finditer(body, turn.end()):
                line.take(*row.span())
                self.events.append(Sample(source, at, "binding", {"state": row[2], "workspace": names["workspace"]}))
        else:
            for request in line.find(_REQUEST):
                self._request(source, label, request[1], self._names(label, at) | refusal_code(request[2] or ""))

    def _request(self, source: Source, label: str, status: str, facts: dict[str, str]) -> None:
        if "prompt" in label and status >= "400":
            self.events.append(TurnOutcome(source, self.now - 0.5, self.now, "refused", facts | {"admit": status}))
        else:
            name = "create" if "create" in label else "request"
            self.events.append(Sample(source, self.now, "probe", facts | {"name": name, "status": status}))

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

    def _probe(self, source: Source, label: str, line: Fragments) -> None:
        self.workspaces[label] = None
        first = len(self.events)
        parts, offset = line.text.split(" | ", 2), 0
        for part, end in zip(parts, (self.now - 0.5, self.now), strict=False):
            if (probe := _PROBE.match(part)) and (turn := TURN.match(part, probe.end())):
                facts = {"workspace": label, "session": f"{label}@{self.now}:{probe[1]}", "tools": probe[1]}
                self._turn(source, turn, end, facts)
                line.take(offset, offset + turn.end())
            offset += len(part) + len(" | ")
        # The tail is the Harness's latest error: that of this row's last failure, or else left from an earlier row.
        tail = parts[2] if len(parts) > 2 else ""
        if tail == self.last_tail or _ERROR_TAIL.fullmatch(tail):
            line.take(offset, len(line.text))
        failures = [index for indexes in self.unexplained.values() for index in indexes[-1:] if index >= first]
        if failures and tail != self.last_tail and (answer := QUOTED_ANSWER.search(tail)) and answer[3]:
            self._explain(max(failures), {"brokerStatus": answer[1], "brokerCode": answer[2]})
        self.last_tail = tail

    def _harness_log(self, source: Source, lines: object) -> bool:
        """Whether it was read whole. It is cumulative: its new lines say why the latest Turns blocked or failed."""
        if not isinstance(lines, list):
            return False
        messages = [harness_message(source._replace(text=str(line))) for line in lines]
        new = [message for message in messages if message and message.source.text not in self.messages_seen]
        self.messages_seen.update(message.source.text for message in new)
        for message in reversed(new):
            if turns := self.unexplained.get(message.kind):
                facts = {"promptId": message.facts["promptId"]}
                if message.facts["origin"] == "broker" and "code" in message.facts and not message.cut:
                    facts |= {"brokerStatus": message.facts["status"], "brokerCode": message.facts["code"]}
                else:
                    facts |= {key: message.facts[key] for key in ("origin", "cause")}
                self._explain(turns.pop(), facts)
            else:
                self.events.append(message._replace(at=self.now, floating=True))
        return all(messages)

    def _bindings(self, source: Source, rows: list[tuple[str, str]]) -> None:
        # The rows use the database's names. Where the labels did not, guess that both name Workspaces in one order.
        stored = list(dict.fromkeys(name for name, _ in rows))
        guessed = dict(zip(stored, self.workspaces, strict=True)) if len(stored) == len(self.workspaces) else {}
        for name, state in rows:
            workspace = next((known for known in (name, f"ws-{name}") if known in self.workspaces), None)
            facts = {"state": state, "workspace": workspace or guessed.get(name, f"ws-{name}")}
            self.events.append(Sample(source, self.now, "binding", facts))
