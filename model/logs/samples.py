"""Turns samples into observations."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from quiesce.checker.language import fault_name
from quiesce.checker.language.observing import FREE, Observation
from quiesce.traces.events import Facts, Sample

from ..calls import Fault
from ..routes import Answer
from ..values import ENDED, Loss, StopEvidence
from . import wire
from .call_observations import capture_of
from .drafts import Draft, Drafts
from .lines import Line
from .state_observations import (
    AUDIT,
    BINDING,
    EFFECTS,
    EXECUTION,
    EXECUTIONS,
    GENERATIONS,
    LEASE,
    RUNTIME_SESSION,
    TURN,
    WORKER,
    Impossible,
    Row,
    row,
)
from .step_observations import Counted
from .visibility import LogVisibility

TRIES_OF_AN_APPEND = 3
UNMODELLED_STATES = ("DRAINING", "FAILED")
_TERMINAL_EVENTS = {f"turn.{status.value.lower()}": status.value for status in ENDED}


def _truth(value: bool) -> str:
    return str(value).lower()


def _number(facts: Facts, key: str) -> int | None:
    text = facts.get(key, "")
    return int(text) if text.isdecimal() and len(text) < 18 else None


def _capture(facts: Facts) -> str | None:
    return capture.value if (capture := capture_of(facts)) else None


def _execution(facts: Facts) -> Row:
    generation = _number(facts, "dispatchGeneration")
    values = {
        "state": facts.get("state"),
        "generation": None if generation is None else GENERATIONS[min(generation, 2)],
    }
    return row(
        EXECUTION,
        values
        | {"result": {"true": "stored", "false": "none"}.get(facts.get("hasResult", "")), "capture": _capture(facts)},
    )


def _evidence(text: str | None, kinds: type[Loss] | type[StopEvidence]) -> str | None:
    if text is None:
        return None
    return next((str(kind.value) for kind in kinds if kind.value in (text or "none")), text)


def _binding(facts: Facts) -> Row | None:
    if facts.get("state") in UNMODELLED_STATES:
        return None
    evidence = {"loss": _evidence(facts.get("loss"), Loss), "stop": _evidence(facts.get("stop"), StopEvidence)}
    return row(BINDING, {"state": facts.get("state"), **evidence})


def _audit(facts: Facts) -> Row:
    exists = None if "recoveryId" not in facts else _truth(bool(facts["recoveryId"]))
    return row(
        AUDIT,
        {"filled": exists, **{key: _truth(facts[key] == "true") for key in ("attested", "completed") if key in facts}},
    )


def _lease(facts: Facts) -> Row | None:
    columns = [facts[key] for key in ("holderKey", "runtimeSessionId", "bindingId") if key in facts]
    return row(LEASE, {"held": _truth(any(columns))}) if columns else None


def _events(facts: Facts) -> Row | None:
    ended = [_TERMINAL_EVENTS[name] for name in facts.get("types", "").split(",") if name in _TERMINAL_EVENTS]
    terminals = facts.get("terminals", str(len(ended)) if "types" in facts else None)
    terminals = str(len(ended)) if len(ended) > 1 else terminals
    return row(TURN, {"terminal events": terminals, "status": ended[0] if ended else None})


def _probe(facts: Facts) -> Row | None:
    """An undo takes the lease for itself."""
    busy = facts.get("code") == Answer.WORKSPACE_BUSY.code
    return (
        row(LEASE, {"held": _truth(busy)})
        if facts.get("name") == "undo" and (busy or facts.get("status") == "200")
        else None
    )


_OBSERVATIONS: dict[str, Callable[[Facts], Observation | None]] = {
    "lease": _lease,
    "execution": _execution,
    "executions": lambda facts: row(EXECUTIONS, {"count": facts.get("count")}),
    "turn": lambda facts: row(TURN, {"status": facts.get("status")}),
    "binding": _binding,
    "runtime-session": lambda facts: row(RUNTIME_SESSION, {"state": facts.get("state")}),
    "audit": _audit,
    "capture": lambda facts: row(EXECUTION, {"capture": _capture(facts)}),
    "writer": lambda facts: row(EFFECTS, {"still being written": facts.get("alive")}),
    "effects": lambda facts: row(EFFECTS, {"made by a tool": facts.get("ran"), "writes": facts.get("writes")}),
    "events": _events,
    "session": lambda facts: (
        row(TURN, {"bound to the new Harness": facts["bootChanged"]}) if "bootChanged" in facts else None
    ),
    "probe": _probe,
}
"""The kinds registration, model and placement speak of nothing in the model's state."""


def _frozen(visibility: LogVisibility) -> LogVisibility:
    return replace(visibility, frozen=True)


class Samples:
    def __init__(self, drafts: Drafts, highest: Mapping[str, int], keeps_executions: bool) -> None:
        self.drafts, self.highest, self.keeps_executions = drafts, highest, keeps_executions
        self.snapshot: tuple[str, float | None, int] = ("", None, -1)
        self.has_waited = False
        self.tool_turns = 0
        """How many whole Turns so far can have run a tool."""

    def add(self, index: int, line: Line, sample: Sample, replaced_at: int) -> None:
        if sample.kind == "counters":
            self._counters(index, line, sample.facts, replaced_at)
        if (observation := self._observation(line, sample)) is None:
            return
        moment, at, last = self.snapshot
        between = self.drafts.lines[last + 1 : index]
        same = bool(moment) and (moment, at) == (sample.moment, sample.at) and moment != "probe"
        same = same and all(isinstance(other.event, Sample) for other in between)
        # The rig's last samples are read after its probes: it waited only once.
        waited = sample.waited and not same and not (sample.moment == "end" and self.has_waited)
        self.snapshot, self.has_waited = (sample.moment, sample.at, index), self.has_waited or waited
        self.drafts.own[index].append(
            Draft(observation, line.ids, line, waited=waited, adjust=_frozen if same else None)
        )

    def _observation(self, line: Line, sample: Sample) -> Observation | None:
        facts = sample.facts
        if sample.kind == "worker":
            named = line.ids.keys() & {"session", "binding"}
            return row(WORKER, {"alive": facts.get("alive"), "the incident's": None if named else "true"})
        if sample.kind == "journal":
            return self._journal(line, _number(facts, "sequence"))
        if sample.kind == "effects" and "calls" in facts:  # Each Turn of a lease rig makes one call.
            twice = self.tool_turns and len(facts["calls"].split(",")) > self.tool_turns
            return row(EFFECTS, {"made twice": "true"}) if twice else None
        if sample.kind in ("effects", "executions") and not self.keeps_executions:
            return None
        return _OBSERVATIONS[sample.kind](facts) if sample.kind in _OBSERVATIONS else None

    def _journal(self, line: Line, head: int | None) -> Observation | None:
        if head is None or head >= self.highest.get(line.ids.get("session", ""), 0):
            return None
        return Impossible(
            "the journal's head is below a watermark that a reply carried", "a head at or past every watermark"
        )

    def _counters(self, index: int, line: Line, facts: Facts, since: int) -> None:
        """A ledger's line hides that a status call was failed, and the store's ledger may be cut."""
        fired = [
            ("injected.statusFails", 1, fault_name(Fault.LOST_REQUEST, wire.status), None),
            ("injected.terminalFails", TRIES_OF_AN_APPEND, fault_name(Fault.STORE_WRITE, wire.commit_terminal), FREE),
            ("injected.historyFails", 1, Fault.STORE_READ.value, FREE),
        ]
        first = index
        while first and isinstance(self.drafts.lines[first - 1].event, Sample):
            first -= 1
        for key, each, fault, skip in fired:
            for _ in range(min((_number(facts, key) or 0) // each, 20)):
                counted = Counted(f"the rig injects {fault}", (fault,))
                self.drafts.before[first].append(Draft(counted, {}, line, since, skip))
