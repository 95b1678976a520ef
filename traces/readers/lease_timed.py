"""Lease logs of `HH:MM:SS.mmm body` records: Turns, row samples and operator commands, among free prose."""

import re

from quiesce.traces.clocks import DAY_MS
from quiesce.traces.document import Document
from quiesce.traces.events import Clock, Command, Format, Mark, Sample, Source, Trace, TurnOutcome
from quiesce.traces.jsontext import as_fact
from quiesce.traces.readers.commands import command_result
from quiesce.traces.readers.lease_rows import SHORTENED_IDS, rows
from quiesce.traces.readers.turn_summary import TURN, refusal_code, terminal_outcome, turn_outcome

RECORD = re.compile(r"\s*(\d\d):(\d\d):(\d\d)\.(\d{3})(?: +(.*))?$")

_ENDING = re.compile(r"(?: end|\bms|[\]}).]|-> completed|completed=(?:-|set)|stop=-|NULL|restarted|true|false|\d s)$")
_COMMAND = re.compile(r"\bmaint (.{1,200}?): exit=(-?\w+) (\d{1,12}) ms -> ?(.*)")
_VERB = re.compile("inspect|prepare|complete")
_REFUSED_CALL = re.compile(r"broker non-200: [A-Z]+ (\S+) -> (\d{3}) (\w+)")
_POLLED_TURN = re.compile(r"t\+\d+s (\w+) prompt -> ([^;]*)")
_WORKSPACE = re.compile(r"\bws-(\w+)|\bWorkspace ([a-z])\b")
_BOOT = re.compile(r'"boot_id":\s*"([\w-]+)"')
_KILL = re.compile(r"\b(?:killed|SIGKILL(?:ed)?)\b")
_UNSURE = re.compile(r"\b(?:not|never|no|would|will|if|after|before|until|still|alive|running|survive[sd])\b")
_VICTIMS = [
    (re.compile(r"\bmaint(?:enance)?\b"), "kill", "operator"),
    (re.compile(r"\bworker"), "kill", "worker"),
    (re.compile(r"\bwriter"), "kill", "writer"),
    (re.compile(r"\b(?:service|server)\b"), "crash", "service"),
    (re.compile(r"\b[Hh]arness\b"), "crash", "harness"),
]
_RESTART = re.compile(r"\b(service|server|harness) restarted\b|\brestarted (?:the )?(service|server|harness)\b", re.I)
_INCIDENT = "ws-a"  # where Sessions A, B and D work


def read(document: Document) -> Trace:
    document.drop_cut_line(_ENDING)
    reader = _Reader(document)
    for source in document.sources():
        count = len(document.events)
        if not reader.line(source) and len(document.events) == count:
            document.unused.append(source)
    return document.trace(
        [Format.LEASE_TIMED], Clock.DAY, mid_history=True, settings=reader.settings, display=reader.display
    )


class _Reader:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.events = document.events
        self.settings: dict[str, bool] = {}
        self.display: dict[str, str] = {}
        self.now: int | None = None
        self.boot = ""
        self.last_turn: int | None = None
        self.named: dict[str, None] = {}  # Workspaces that the log calls by name
        self.uses_letters = False
        self.names_workspaces = any(re.search(r"\bws-\w", line) for line in document.lines)
        self.workspace_of: dict[str, str] = {}  # by the first characters of an id

    def line(self, source: Source) -> bool:
        """Read one line. Returns whether it told anything beyond the events that it added."""
        record = RECORD.match(source.text)
        if record:
            self._advance(*map(int, record.groups()[:4]))
        body = (record[5] or "") if record else source.text.strip()
        if self.now is None or body.startswith(("--", "tool result:", "server log")):
            return False
        if body.startswith("!!"):
            self.document.warn(source, f"the driver noted: {body[2:].strip()}")
        elif self._turn_detail(body):
            return True
        elif body.startswith("=="):
            self._header(body)
            self._boot(source, body)
            return True
        elif command := _COMMAND.search(body):
            self._command(source, self.now, *command.groups())
        elif turn := TURN.search(body):
            self._turn(turn_outcome(source, turn, self.now, self._names(body[: turn.start()])))
            self._samples(source, body[turn.end() :])
        else:
            if polled := _POLLED_TURN.match(body):
                self._polled_turn(source, polled[1], polled[2])
            self._boot(source, body)
            if record:
                self._prose(source, self.now, body)
            self._samples(source, body)
            if "admit=" in body or (body.startswith("maint ") and " exit=" in body):
                self.document.warn(source, "this Turn or command is unreadable, and is not judged")
        return False

    def _advance(self, hours: int, minutes: int, seconds: int, ms: int) -> None:
        time = ((hours * 60 + minutes) * 60 + seconds) * 1000 + ms
        if self.now is not None:
            time += self.now // DAY_MS * DAY_MS
            if time < self.now - DAY_MS // 2:
                time += DAY_MS
        self.now = time

    def _header(self, body: str) -> None:
        name, has_settings, settings = body.lstrip("= ").partition(": ")
        if has_settings:
            self.display.setdefault("label", name)
            self.display |= {f"{kind} jar": jar for kind, jar in re.findall(r"\b(\w+) jar=([^\s;]+)", settings)}
            self.settings |= {
                key: on == "true" for key, on in re.findall(r"\b(durable|trusted)=(true|false)", settings)
            }

    def _boot(self, source: Source, body: str) -> None:
        if found := _BOOT.search(body):
            if self.boot not in ("", found[1]):
                self.events.append(Mark(source, self.now, "reboot", "host"))
            self.boot = found[1]
            self.events.append(Mark(source, self.now, "boot", "host", {"bootId": self.boot}))

    def _workspace(self, text: str, facts: dict[str, str]) -> dict[str, str]:
        """The Workspace last named in `text`, else that of a known id, else the incident's if there is no other."""
        ids = [facts[key][:8] for key in ("bindingId", "recoveryId") if facts.get(key)]
        if names := _WORKSPACE.findall(text[-300:]):
            workspace = "ws-" + "".join(names[-1])
            self.named[workspace] = None
        elif known := [self.workspace_of[id_] for id_ in ids if id_ in self.workspace_of]:
            workspace = known[0]
        elif re.search(r"(?:^|; |\bof )C\b", text[-300:]):
            workspace = "ws-of-C"
        elif self.uses_letters or not self.names_workspaces:
            workspace = _INCIDENT
        elif len(self.named) == 1 and ids:
            workspace = next(iter(self.named))
        else:
            return {}
        self.workspace_of |= dict.fromkeys(ids, workspace)
        return {"workspace": workspace}

    def _names(self, label: str) -> dict[str, str]:
        letter = re.match(r"(?:t\+\d+s )?(?:Session )?([A-Z]\d?)\b", label)
        if letter and not _WORKSPACE.search(label):
            self.uses_letters = True
            elsewhere = letter[1] == "C" or "other Workspace" in label
            session = letter[1]
            workspace = self.workspace_of.setdefault(
                f"Session {session}", f"ws-of-{session}" if elsewhere else _INCIDENT
            )
            return {"workspace": workspace, "session": session, "tools": "shell"}
        facts = self._workspace(label, {}) | {"tools": "shell"}
        first = facts.get("workspace", "") if label.startswith("ws-") and "new" not in label else ""
        return facts | {"session": letter[1] if letter else first or f"new at {self.now}"}

    def _turn(self, turn: TurnOutcome) -> None:
        self.last_turn = len(self.events)
        self.events.append(turn)

    def _polled_turn(self, source: Source, session: str, terminal: str) -> None:
        facts = self._names(session)
        outcome = terminal_outcome(terminal, facts)
        if outcome is None and (refused := re.match(r"(?:admit=)?([45]\d\d)\b", terminal)):
            outcome = "refused"
            facts |= {"admit": refused[1]} | refusal_code(terminal)
        self._turn(TurnOutcome(source, None, self.now, outcome or "none", facts))

    def _turn_detail(self, body: str) -> bool:
        if body.startswith("turn_error:"):
            facts = dict(re.findall(r'"(sessionId|promptId|code)":\s*"([\w-]+)"', body))
        elif call := _REFUSED_CALL.match(body):
            facts = {"brokerPath": call[1], "brokerStatus": call[2], "brokerCode": call[3]}
        else:
            return False
        if self.last_turn is None or not isinstance(turn := self.events[self.last_turn], TurnOutcome):
            return False
        # Where several calls were refused, the first one is what failed the Turn.
        self.events[self.last_turn] = turn._replace(facts={**facts, **turn.facts})
        return True

    def _command(self, source: Source, now: int, label: str, status: str, ms: str, output: str) -> None:
        facts = {"label": label}
        if status == "0":
            facts |= command_result(output)[1]
        elif output.startswith("REFUSED:"):
            facts["refusal"] = output.removeprefix("REFUSED:").strip()
        hinted = [f"ws-{word}" for word in re.split(r"[\s-]+", label) if f"ws-{word}" in self.named]
        facts |= self._workspace(hinted[-1] if hinted and not self.uses_letters else "", facts)
        verb = found[0] if (found := _VERB.search(label)) else ""
        succeeded = {"0": True, "1": False}.get(status)
        self.events.append(Command(source, now - int(ms), now, verb, succeeded, facts))
        if succeeded is None:
            self.events.append(Mark(source, now, "kill", "operator", self._workspace("", facts)))

    def _samples(self, source: Source, body: str) -> None:
        for offset, kind, facts in rows(body):
            if kind == "registration" and self.boot and facts.get("bootId"):
                facts["earlierBoot"] = as_fact(not self.boot.startswith(facts["bootId"]))
            cut = frozenset(key for key in SHORTENED_IDS if 0 < len(facts.get(key, "")) < 32)
            facts |= self._workspace(body[max(0, offset - 300) : offset], facts)
            self.events.append(Sample(source, self.now, kind, facts, cut))

    def _prose(self, source: Source, now: int, body: str) -> None:
        if re.match(r"maintenance .{0,80}reached .{0,80}paus", body) and not body.endswith("false"):
            ms = re.search(r"after (\d{1,12}) ms", body)
            verb = found[0] if (found := _VERB.search(body)) else ""
            self.events.append(
                Command(source, now - int(ms[1]) if ms else None, now, verb, None, self._workspace("", {}))
            )
        for clause in re.split(r"[;:]", body[:1000]):
            if _UNSURE.search(clause):
                continue
            if _KILL.search(clause):
                where = self._workspace(clause, {})
                victims = [(kind, subject) for pattern, kind, subject in _VICTIMS if pattern.search(clause)]
                self.events += (Mark(source, now, kind, subject, where) for kind, subject in victims)
            if restart := _RESTART.search(clause):
                subject = "harness" if "harness" in restart[0].lower() else "service"
                self.events.append(Mark(source, now, "restart", subject))
