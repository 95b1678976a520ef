"""Lease logs of `HH:MM:SS.mmm body` records: Turns, row samples and operator commands, among free prose."""

import re

from quiesce.traces.clocks import DAY_MS
from quiesce.traces.document import CUT, FRAME, UNREAD_PART, Document, epoch_ms
from quiesce.traces.events import Clock, Command, Format, Mark, Sample, Source, Trace, TurnOutcome
from quiesce.traces.fragments import Fragments
from quiesce.traces.jsontext import as_fact, parse
from quiesce.traces.readers.commands import command_result
from quiesce.traces.readers.lease_noise import DEEDS, LISTED_PROCESS, NOISE
from quiesce.traces.readers.lease_rows import SHORTENED_IDS, rows
from quiesce.traces.readers.process_log import SPRING_LINE, pass_over
from quiesce.traces.readers.turn_summary import TURN, refusal_code, terminal_outcome, turn_outcome
from quiesce.traces.signs import PROTOCOL

RECORD = re.compile(r"\s*(\d\d):(\d\d):(\d\d)\.(\d{3})(?: +(.*))?$")

_ENDING = re.compile(r"(?: end|\bms|[\]}).]|-> completed|completed=(?:-|set)|stop=-|NULL|restarted|true|false|\d s)$")
_COMMAND = re.compile(r"\bmaint (.{1,200}?): exit=(-?\w+) (\d{1,12}) ms -> ?(.*)")
_VERB = re.compile("inspect|prepare|complete")
_REFUSED_CALL = re.compile(r"broker non-200: [A-Z]+ (\S+) -> (\d{3}) (\w+)$")
_POLLED_TURN = re.compile(
    r"^t\+\d+s (\w+) prompt -> (<none>|turn_error|turn_complete(?:\(\w+\))?|(?:admit=)?[45]\d\d\b(?: \{[^{}]*\})?)"
)
_PAUSED = re.compile(r"^maintenance [\w =]{0,80}reached the paused [\w ]{0,80}?(?: after (\d{1,12}) ms)?: true$")
_EVIDENCE = re.compile(r'^evidence\b.{0,400}?verifiedAt(?:=|":\s*")([\d:.T+-]+Z?).*')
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
_SECOND_MS = 1000
_INCIDENT = "ws-a"  # where Sessions A, B and D work


def read(document: Document) -> Trace:
    document.drop_cut_line(_ENDING)
    reader = _Reader(document)
    for source in document.sources():
        reader.line(source)
    if reader.header:
        document.doubt(max(document.sources()), CUT)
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
        self.header = False  # one whose footer has not come yet
        self.prepared: float | None = None
        self.stale_evidence: Source | None = None
        self.boot = ""
        self.last_turn: int | None = None
        self.named: dict[str, None] = {}  # Workspaces that the log calls by name
        self.uses_letters = False
        self.names_workspaces = any(re.search(r"\bws-\w", line) for line in document.lines)
        self.workspace_of: dict[str, str] = {}  # by the first characters of an id

    def line(self, source: Source) -> None:
        document, record = self.document, RECORD.match(source.text)
        if record:
            self._advance(*map(int, record.groups()[:4]))
        body = (record[5] or "") if record else source.text.strip()
        if self.now is None or FRAME.match(source.text):
            document.stray(source, above=self.now is None)
        elif SPRING_LINE.match(body):
            pass_over(document, source)
        elif not body or body.startswith(("-- ", "tool result:")) or (not record and LISTED_PROCESS.match(body)):
            document.unused.append(source)
        elif body.startswith("!!"):
            document.unread(source, "The driver notes here that something went wrong. Mend that, and run it again")
        elif body.startswith("=="):
            self._header(source, body)
            self._boot(source, body)
        elif not self._turn_detail(body):
            count, line = len(self.events), Fragments(body)
            self._fragments(source, self.now, line, bool(record))
            line.find(NOISE)
            if any(line.rest()):
                document.left_over(source, len(self.events) > count)
            elif len(self.events) == count:
                document.unused.append(source)

    def _fragments(self, source: Source, now: int, line: Fragments, timed: bool) -> None:
        body = line.text
        if command := _COMMAND.search(body):
            if self._command(source, now, *command.groups()):
                line.take(*command.span(), labelled=True)
        elif turn := TURN.search(body):
            self._turn(turn_outcome(source, turn, now, self._names(body[: turn.start()])))
            line.take(*turn.span(), labelled=True)
            self._samples(source, line, turn.end())
        else:
            for polled in line.find(_POLLED_TURN):
                self._polled_turn(source, polled[1], polled[2])
            for evidence in line.find(_EVIDENCE):
                self._evidence(source, now, evidence[1])
            self._boot(source, body)
            if timed:
                self._prose(source, now, line)
            self._samples(source, line)

    def _evidence(self, source: Source, now: int, verified_at: str) -> None:
        """The log has no dates, so the time of day must lie between `prepare` and this line. It is cut to seconds."""
        verified = epoch_ms(verified_at)
        fresh = verified is not None and self.prepared is not None
        age = (now + _SECOND_MS - (verified or 0)) % DAY_MS
        self.stale_evidence = None if fresh and age <= now - (self.prepared or 0) + 2 * _SECOND_MS else source

    def _advance(self, hours: int, minutes: int, seconds: int, ms: int) -> None:
        time = ((hours * 60 + minutes) * 60 + seconds) * 1000 + ms
        if self.now is not None:
            time += self.now // DAY_MS * DAY_MS
            if time < self.now - DAY_MS // 2:
                time += DAY_MS
        self.now = time

    def _header(self, source: Source, body: str) -> None:
        name, has_settings, settings = body.lstrip("= ").partition(": ")
        is_footer = not has_settings and name.split()[-1:] == ["end"]
        if PROTOCOL.search(body) or not (has_settings or is_footer):
            self.document.doubt(source, UNREAD_PART)
        self.header = not is_footer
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
        return facts | {"session": letter[1] if letter else first or f"new@{self.now}"}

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
        if body.startswith("turn_error:") and isinstance(parse(body.removeprefix("turn_error:")), dict):
            facts = dict(re.findall(r'"(sessionId|promptId|code)":\s*"([\w-]+)"', body))
        elif call := _REFUSED_CALL.match(body):
            facts = {"brokerPath": call[1], "brokerStatus": call[2], "brokerCode": call[3]}
        else:
            return False
        if self.last_turn is None or not isinstance(turn := self.events[self.last_turn], TurnOutcome):
            return False
        # One refusal fails a Turn, so another one is news, and so is an error of a Turn that did not fail.
        if any(turn.facts.get(key, value) != value for key, value in facts.items() if key.startswith("broker")):
            return False
        if body.startswith("turn_error:") and turn.outcome != "failed":
            return False
        self.events[self.last_turn] = turn._replace(facts={**facts, **turn.facts})
        return True

    def _command(self, source: Source, now: int, label: str, status: str, ms: str, output: str) -> bool:
        """Returns whether its output was understood."""
        printed, facts = command_result(output) if status == "0" else ("", {})
        facts = facts | {"label": label}
        if refused := status != "0" and output.startswith("REFUSED:"):
            facts["refusal"] = output.removeprefix("REFUSED:").strip()
        hinted = [f"ws-{word}" for word in re.split(r"[\s-]+", label) if f"ws-{word}" in self.named]
        facts |= self._workspace(hinted[-1] if hinted and not self.uses_letters else "", facts)
        verb = found[0] if (found := _VERB.search(label)) else ""
        succeeded = {"0": True, "1": False}.get(status)
        self.events.append(Command(source, now - int(ms), now, verb, succeeded, facts))
        if succeeded is None:
            self.events.append(Mark(source, now, "kill", "operator", self._workspace("", facts)))
        if printed == "prepare" and self.prepared is None:
            self.prepared = now - int(ms)
        if printed == "complete" and self.stale_evidence:
            reason = "`complete` accepted evidence that may be older than the fence. Log a verifiedAt after `prepare`"
            self.document.doubt(self.stale_evidence, reason)
        return bool(refused or (printed and verb in ("", printed)) or (succeeded is None and not output))

    def _samples(self, source: Source, line: Fragments, start: int = 0) -> None:
        body = line.text
        for offset, kind, facts in rows(line):
            if kind == "registration" and self.boot and facts.get("bootId"):
                facts["earlierBoot"] = as_fact(not self.boot.startswith(facts["bootId"]))
            cut = frozenset(key for key in SHORTENED_IDS if 0 < len(facts.get(key, "")) < 32)
            facts = self._workspace(body[max(start, offset - 300) : offset], facts) | facts
            self.events.append(Sample(source, self.now, kind, facts, cut))

    def _prose(self, source: Source, now: int, line: Fragments) -> None:
        body = line.text
        for paused in line.find(_PAUSED):
            verb = found[0] if (found := _VERB.search(body)) else ""
            start = now - int(paused[1]) if paused[1] else None
            self.events.append(Command(source, start, now, verb, None, self._workspace("", {})))
        for part in re.finditer(r"[^;:]+", body[:1000]):
            if _UNSURE.search(clause := part[0]):
                continue
            count = len(self.events)
            if _KILL.search(clause):
                where = self._workspace(clause, {})
                victims = [(kind, subject) for pattern, kind, subject in _VICTIMS if pattern.search(clause)]
                self.events += (Mark(source, now, kind, subject, where) for kind, subject in victims)
            if restart := _RESTART.search(clause):
                subject = "harness" if "harness" in restart[0].lower() else "service"
                self.events.append(Mark(source, now, "restart", subject))
            if len(self.events) > count and DEEDS.fullmatch(clause):
                line.take(*part.span(), labelled=True)
