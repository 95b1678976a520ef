"""Works out whose each event of a prose log is, and puts a Turn's calls before the summary that they follow."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import takewhile

from quiesce.traces.document import Document
from quiesce.traces.events import (
    Call,
    Channel,
    Command,
    Coverage,
    Delivery,
    Event,
    Mark,
    Message,
    Sample,
    TurnOutcome,
)
from quiesce.traces.mapped_events import DETAIL, timed
from quiesce.traces.mapping import Found

_WORKSPACE = re.compile(r"\bws-(\w+)|\bWorkspace ([a-z])\b")
_TAG = re.compile(r"(?:\[([^\] ]*)[^\]]*\] )?(?:t\+\d+s )?(?:Session )?([A-Z]\d?\b)?")
_NEW_SESSION = re.compile(r"\b(?:new|second|other) session", re.IGNORECASE)
_OFTEN_LEFT_OUT = (":warm", "GET ")
_CAUSES = ("origin", "brokerCode")
_Facts = dict[str, str]


@dataclass
class _Turn:
    outcome: TurnOutcome
    names: _Facts
    tag: str
    inside: list[Event] = field(default_factory=list)


class Turns:
    def __init__(self, document: Document, has_times: bool) -> None:
        self.document, self.has_times = document, has_times
        self.items: list[Event | _Turn] = []
        self.turns: list[_Turn] = []
        self.early: list[Event] | None = None
        """In a log whose calls come before their summary, those that wait for it."""
        self.rig = False
        """It is the operator-recovery rig's, in which Session C has its own Workspace and the others share one."""
        self.main, self.headed = "ws-a" if has_times else "main", False
        self.workspaces: dict[str, None] = {}
        self.workspace_of: dict[str, str] = {}
        self.said: set[object] = set()
        self.records: set[str] = set()

    def add(self, found: Found) -> None:
        event, (tag, letter) = found.event, _TAG.match(found.label).groups("")  # type: ignore[union-attr]
        turn = next((each for each in reversed(self.turns) if each.tag == tag), None)
        latest = turn or (self.turns[-1] if self.turns else None)
        if isinstance(event, TurnOutcome) and event.outcome == DETAIL:
            self._detail(latest, event)
        elif isinstance(event, TurnOutcome) and (event.outcome != "refused" or letter or not (latest or self.early)):
            self.turns.append(_Turn(event, self._names(found, letter), tag, self.early or []))
            self.items.append(self.turns[-1])
            self.early = None if self.early is None else []
        elif isinstance(event, TurnOutcome) or (isinstance(event, Call) and event.channel is Channel.HARNESS):
            stuck = next((each for each in reversed(self.turns) if each.outcome.outcome in ("blocked", "none")), latest)
            self._here().append(_named(event, stuck.names if stuck else {}))
            self.records |= {Channel.HARNESS.value}.intersection(found.records)
        elif isinstance(event, Call):
            self.records.update(found.records)
            self.early = [] if self.early is None and not latest else self.early
            (latest.inside if latest and self.early is None else self.early or self._begin_early()).append(event)
        elif isinstance(event, Message):
            self._message(event)
        elif isinstance(event, Sample) and event.kind == "placement" and event.facts.keys() == {"workspace"}:
            self.main, self.headed = event.facts["workspace"], True
        elif isinstance(event, Mark) and event.facts.get("during") and latest:
            latest.inside.append(event._replace(facts={"workspace": latest.names["workspace"]}))
        elif latest and (
            latest.outcome.source == event.source or getattr(event, "kind", "") == "capture" or (tag and turn)
        ):
            if getattr(event, "kind", "") == "capture" and latest.outcome.source == event.source:
                # The Shell rig, whose summaries have a manifest, gives each command its own Session and Workspace.
                latest.names |= {"guessed": ""} | dict.fromkeys(("workspace", "session"), f"{tag}@{len(self.turns)}")
            own = getattr(event, "kind", "") in ("capture", "execution")
            self._here().append(_named(event, latest.names if own else {"workspace": latest.names["workspace"]}))
        else:
            self._here().append(_named(event, self._place(found.label, event)))

    def _here(self) -> list[Event] | list[Event | _Turn]:
        """What follows calls that wait for their summary must stay behind them."""
        return self.early or self.items

    def _begin_early(self) -> list[Event]:
        self.early = []
        return self.early

    def _names(self, found: Found, letter: str) -> _Facts:
        label, facts, own = found.label, found.event.facts, f"turn-{len(self.turns) + 1}"
        named = ["ws-" + "".join(name) for name in _WORKSPACE.findall(label)]
        new = bool(_NEW_SESSION.search(label)) or "tools" in facts
        elsewhere = "other workspace" in label.lower() or (self.rig and letter == "C")
        workspace = named[-1] if named else (f"ws-of-{letter}" if letter else "other") if elsewhere else self.main
        workspace = facts.get("workspace") or (self.workspace_of.setdefault(letter, workspace) if letter else workspace)
        self.workspaces[workspace] = None
        sure = {
            "workspace": named or elsewhere or self.rig or self.headed or "same workspace" in label.lower(),
            "session": letter or new or "same session" in label.lower(),
        }
        guessed = ",".join(name for name in sure if not (sure[name] or facts.keys() & {name, f"{name}Id"}))
        session = facts.get("session") or letter or (own if new else workspace)
        return {"workspace": workspace, "session": session, "turnLabel": own, "guessed": guessed}

    def _place(self, label: str, event: Event) -> _Facts:
        """The Workspace that the label last names; else that of a known id; else the main one, or the only one."""
        ids = [event.facts[key][:8] for key in ("bindingId", "recoveryId") if event.facts.get(key)]
        hints = re.split(r"[\s-]+", event.facts.get("label", "")) if isinstance(event, Command) else ()
        places = ["ws-" + "".join(name) for name in reversed(_WORKSPACE.findall(label))]
        self.workspaces |= dict.fromkeys(places[:1])
        lettered = any(len(key) <= 2 for key in self.workspace_of)
        places += (f"ws-{hint}" for hint in reversed(hints) if f"ws-{hint}" in self.workspaces and not lettered)
        places += (self.workspace_of[id_] for id_ in ids if id_ in self.workspace_of)
        places += [self.workspace_of.get("C", "ws-of-C")] * bool(self.rig and re.search(r"(?:^|; |\bof )C\b", label))
        places += [self.main] * (self.main in self.workspaces or not self.workspaces)
        places += self.workspaces if len(self.workspaces) == 1 and ids else ()
        if not places or (isinstance(event, Mark) and event.kind != "kill"):
            return {}
        self.workspace_of |= dict.fromkeys(ids, event.facts.get("workspace", places[0]))
        return {"workspace": places[0]}

    def _detail(self, turn: _Turn | None, detail: TurnOutcome) -> None:
        """One refusal fails a Turn, so another is news, and so is the error of a Turn that did not fail."""
        facts = dict(detail.facts)
        if not turn or facts.pop("outcome", turn.outcome.outcome) != turn.outcome.outcome:
            self.document.unread(detail.source)
        elif any(turn.outcome.facts.get(key, text) != text for key, text in facts.items() if key.startswith("broker")):
            self.document.unread(detail.source)
        else:
            turn.outcome = turn.outcome._replace(facts={**facts, **turn.outcome.facts})

    def _message(self, said: Message) -> None:
        """Scripts print the Harness's log again and again. A new line says why the latest such Turn with none ended."""
        told = (said.kind, said.facts.get("promptId") or said.source.text.rpartition(" | ")[2], said.facts.get("cause"))
        if told in self.said:
            return
        self.said.add(told)
        alike = (each for each in reversed(self.turns) if f"turn-{each.outcome.outcome}" == said.kind)
        if not (turn := next((each for each in alike if each.outcome.facts.keys().isdisjoint(_CAUSES)), None)):
            # A line's messages come here last first.
            later = takewhile(lambda each: getattr(each, "source", None) == said.source, reversed(self._here()))
            at = len(self._here()) - sum(isinstance(each, Message) for each in later)
            return self._here().insert(at, said._replace(floating=True))
        keys = {"promptId": "promptId", "origin": "origin", "cause": "cause"}
        if said.facts.get("origin") == "broker" and "code" in said.facts and not said.cut:
            keys = {"promptId": "promptId", "status": "brokerStatus", "code": "brokerCode"}
        facts = {fact: said.facts[key] for key, fact in keys.items() if key in said.facts}
        turn.outcome = turn.outcome._replace(facts={**turn.outcome.facts, **facts})

    def finish(self) -> tuple[Coverage, ...]:
        """Fills `document.events`, and returns the spans in which the log has every call."""
        summaries = [0, *(turn.outcome.source.line for turn in self.turns)]
        for at, gap in enumerate(self.document.unjudged):
            if (number := bisect_right(summaries, gap.source.line) - 1) and self.turns[number - 1].inside:
                self.document.unjudged[at] = gap._replace(since=summaries[number])
        events, spans, open_span = self.document.events, list[Coverage](), False
        calls = [f"{e.method} {e.path}" for turn in self.turns for e in turn.inside if isinstance(e, Call)]
        calls += (f"{e.method} {e.path}" for e in self.early or () if isinstance(e, Call))
        hides = tuple(part for part in _OFTEN_LEFT_OUT if not any(part in call for call in calls))
        for item in self.items:
            if not isinstance(item, _Turn):
                events.append(self._with_known_workspace(item))
                continue
            own = _events(item, events[-1].end if events else None, self.has_times)
            whole_ledger = any(getattr(event, "path", "").endswith((":warm", ":acquire")) for event in own)
            if whole_ledger and Channel.BROKER in self.records:
                start = spans.pop().start if open_span else own[0].end
                spans.append(Coverage(Channel.BROKER, "", start, own[-1].end, hides))
            events += own
            open_span = whole_ledger and bool(spans)
        if self.early:
            events += self.early
            events.sort(key=lambda event: event.end or 0)
            start = self.early[0].end if self.turns else None
            spans += [Coverage(Channel.BROKER, "", start, None, hides)] * (Channel.BROKER in self.records)
        return (*spans, *[Coverage(Channel.HARNESS)] * (Channel.HARNESS in self.records))

    def _with_known_workspace(self, event: Event) -> Event:
        """Rows use the database's names. Where the labels did not, guess that both name Workspaces in one order."""
        if (
            (name := event.facts.get("workspace")) is None
            or name in self.workspaces
            or name.startswith("ws-")
            or "@" in name
        ):
            return event
        rows = (each for each in self.items if not isinstance(each, _Turn) and each.source == event.source)
        stored = list(dict.fromkeys(each.facts.get("workspace") for each in rows))
        in_order = f"ws-{name}" not in self.workspaces and len(stored) == len(self.workspaces)
        workspace = list(self.workspaces)[stored.index(name)] if in_order else f"ws-{name}"
        return event._replace(facts={**event.facts, "workspace": workspace})


def _named(event: Event, names: _Facts) -> Event:
    return event._replace(facts={key: text for key, text in names.items() if text} | dict(event.facts))


def _events(turn: _Turn, previous: float | None, has_times: bool) -> list[Event]:
    """What happened inside a Turn, spread over its time; and then its outcome."""
    outcome, inside = turn.outcome, turn.inside
    end, calls = outcome.end or 0, [event for event in inside if isinstance(event, Call)]
    start = outcome.start if has_times else end - 0.5
    shell = not calls or any(call.path.endswith((":publisher", ":acknowledge")) for call in calls)
    if calls:
        admit = Call(outcome.source, None, 0, Channel.HARNESS, "POST", "/session/_/prompt", 202, "", Delivery.ANSWERED)
        inside = [admit._replace(cut=frozenset({"path"})), *inside]
    first, spread = max(end - 0.5 if start is None else start, end - 1e9 if previous is None else previous), []
    for number, event in enumerate(inside, 1):
        at = first + (end - first) * number / (len(inside) + 1)
        own = timed(event._replace(start=0) if isinstance(event, Call) else event, at)
        spread.append(_named(own, turn.names) if isinstance(event, Call) else own)
    tools = {"tools": "shell" if shell else "files"} if outcome.outcome != "refused" else {}
    return [*spread, _named(outcome._replace(start=start, whole=not calls), turn.names | tools)]
