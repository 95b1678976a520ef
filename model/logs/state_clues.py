"""What samples say. A fact that is None was not sampled."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from quiesce.checker.language import Entity
from quiesce.checker.language.observing import Cast, Holds, Possible, Settles, Step, View

from ..state import Binding, Execution, Turn, Workspace, has_ended, holds_lease
from ..values import Audit, Boot, Capture, Command, Evidence, ExecutionState, Progress, RuntimeState
from .policy import is_finished

GENERATIONS = ("0", "1", "2 or more")
_SELECTORS = ("latest", "the incident's")
"""Columns that only say which row is meant."""


@dataclass(frozen=True)
class Row(Holds):
    """Some row of a table has these values. A subclass says what the model's rows are."""

    values: tuple[tuple[str, str], ...] = ()
    title: ClassVar[str]
    written: ClassVar[tuple[tuple[type[Entity], str], ...]] = ()
    """The sorts and fields whose writers a diagnosis lists."""

    def rows(self, view: View) -> Iterator[tuple[Mapping[str, object], Cast]]:
        raise NotImplementedError

    def _spell(self, values: Iterable[tuple[str, object]]) -> str:
        texts = [(name, _text(value)) for name, value in values if name not in _SELECTORS]
        parts = (
            name if text == "true" else f"not {name}" if text == "false" else f"{name} {text}" for name, text in texts
        )
        return f"{self.title}: {', '.join(parts) or 'exists'}"

    def describe(self) -> str:
        return self._spell(self.values)

    def casts(self, view: View) -> Iterable[Cast]:
        return [cast for row, cast in self.rows(view) if all(_text(row[name]) == text for name, text in self.values)]

    def found(self, view: View) -> str:
        rows = (self._spell((name, row[name]) for name, _ in self.values) for row, _ in self.rows(view))
        return "; ".join(dict.fromkeys(rows)) or f"{self.title}: none"

    def concerns(self, step: Step, emissions: Sequence[Possible]) -> bool:
        return any(step.writes(sort, field) for sort, field in self.written)


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(getattr(value, "value", value))


def _turn(t: Turn) -> Cast:
    return {"turn": t, "session": t.session}


class Lease(Row):
    title, written = "the lease", ((Workspace, "holder"),)

    def rows(self, view: View) -> Iterator[tuple[Mapping[str, object], Cast]]:
        holder = next((w.holder for w in view.all(Workspace)), None)
        yield {"held": holder is not None}, {"turn": holder, "binding": holder.binding} if holder else {}


class ExecutionRow(Row):
    title, written = "an execution", ((Execution, "state"), (Execution, "capture"))

    def rows(self, view: View) -> Iterator[tuple[Mapping[str, object], Cast]]:
        for e in view.all(Execution):
            settled = e.state is ExecutionState.SETTLED
            row = {"state": e.state, "generation": GENERATIONS[e.generation], "result": "stored" if settled else "none"}
            yield row | {"capture": e.capture if settled else Capture.NONE}, {"execution": e, **_turn(e.turn)}


class Executions(Row):
    title, written = "executions", ((Turn, "prepared"),)

    def rows(self, view: View) -> Iterator[tuple[Mapping[str, object], Cast]]:
        yield {"count": len(view.all(Execution))}, {}


class TurnRow(Row):
    title, written = "the Turn", ((Turn, "status"),)

    def rows(self, view: View) -> Iterator[tuple[Mapping[str, object], Cast]]:
        for t in view.all(Turn):
            row = {
                "status": t.status,
                "terminal events": int(has_ended(t)),
                "blocked": t.blocked,
                "Runtime Session": t.runtime,
            }
            row |= {
                "record": t.record,
                "latest": t.session.turn is t,
                "bound to the new Harness": t.session.boot is Boot.CURRENT,
            }
            starting = any(e.turn is t and e.progress is Progress.START for e in view.all(Execution))
            yield row | {"about to start its call": starting}, _turn(t)


class RuntimeRow(Row):
    title, written = "the Runtime Session", ((Turn, "runtime"),)

    def rows(self, view: View) -> Iterator[tuple[Mapping[str, object], Cast]]:
        return (({"state": t.runtime}, _turn(t)) for t in view.all(Turn) if t.runtime is not RuntimeState.NONE)


class BindingRow(Row):
    title, written = "a binding", ((Binding, "state"), (Binding, "stop"))

    def rows(self, view: View) -> Iterator[tuple[Mapping[str, object], Cast]]:
        for b in view.all(Binding):
            yield {"state": b.state, "loss": b.loss, "stop": b.stop}, {"binding": b, "session": b.session}


class AuditRow(Row):
    title, written = "the audit table", ((Binding, "audit"), (Binding, "attestation"))

    def rows(self, view: View) -> Iterator[tuple[Mapping[str, object], Cast]]:
        audited = [b for b in view.all(Binding) if b.audit is not Audit.NONE]
        for b in audited:
            attested = b.attestation is not Evidence.NONE
            yield {"filled": True, "attested": attested, "completed": b.audit is Audit.COMPLETED}, {"binding": b}
        if not audited:
            yield {"filled": False, "attested": False, "completed": False}, {}


class Worker(Row):
    """Guess: a sample that names no binding is of the holder's worker, if the lease is held."""

    title, written = "the worker", ((Binding, "worker_alive"),)

    def rows(self, view: View) -> Iterator[tuple[Mapping[str, object], Cast]]:
        holders = [t.binding for t in view.all(Turn) if holds_lease(t)]
        for b in view.all(Binding):
            row = {"alive": b.worker_alive, "the incident's": b in holders or not holders}
            yield row, {"binding": b, "session": b.session}


class Effects(Row):
    title, written = "side effects", ((Execution, "ran"), (Execution, "child_writes"))

    def rows(self, view: View) -> Iterator[tuple[Mapping[str, object], Cast]]:
        executions = view.all(Execution)
        row = {
            "made by a tool": any(e.ran for e in executions),
            "still being written": any(e.child_writes for e in executions),
        }
        row["made twice"] = any(e.generation > 1 for e in executions)
        for writes in range(sum(e.ran + (e.generation > 1) for e in executions) + 1):
            yield {**row, "writes": writes}, {}


@dataclass(frozen=True)
class Impossible(Holds):
    """A sample whose numbers contradict those of earlier lines, whatever the state."""

    text: str
    instead: str

    def describe(self) -> str:
        return self.text

    def casts(self, view: View) -> Iterable[Cast]:
        return ()

    def found(self, view: View) -> str:
        return self.instead


@dataclass(frozen=True)
class Begins(Holds):
    """The log begins, in any state that its unseen history can have left, with no command half-way."""

    def casts(self, view: View) -> Iterable[Cast]:
        return ({},) if all(b.command is Command.NONE for b in view.all(Binding)) else ()


@dataclass(frozen=True)
class Over(Settles):
    """The latest Turn of a Session runs to its end."""

    def casts(self, view: View) -> Iterable[Cast]:
        return [_turn(t) for t in view.all(Turn) if t.session.turn is t and is_finished(t, view)]


@dataclass(frozen=True)
class AtMost(Settles):
    """Of the Turns that have warmed, hold no lease and have no id, all but this many run to their end."""

    keep: int

    def casts(self, view: View) -> Iterable[Cast]:
        idle = [t for t in view.all(Turn) if t.session.binding and not view.is_named(t) and not holds_lease(t)]
        return ({},) if sum(not is_finished(t, view) for t in idle) <= self.keep else ()


@dataclass(frozen=True)
class Tidy(Settles):
    """Nothing happens, but what is finished can go."""

    def casts(self, view: View) -> Iterable[Cast]:
        return ({},)
