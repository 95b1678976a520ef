"""What samples say."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from quiesce.checker.language import Entity
from quiesce.checker.language.observing import Holds, IdBinding, Possible, Settles, Step, View

from ..environment.users import can_be_cancelled
from ..state import Binding, Execution, Turn, Workspace, has_ended, holds_lease, is_open_ended
from ..values import (
    Attempt,
    Audit,
    Boot,
    Capture,
    Command,
    Evidence,
    ExecutionState,
    Progress,
    TerminalRecord,
)
from .policy import is_finished

GENERATIONS = ("0", "1", "2 or more")
_UNSUCCESSFUL = (TerminalRecord.FAILED, TerminalRecord.CANCELLED)
_SELECTORS = ("latest", "the incident's")
"""Columns that only say which row is meant."""


@dataclass(frozen=True)
class Table:
    """The model's state, as a rig would query it."""

    title: str
    rows: Callable[[View], Iterable[Any]] = field(compare=False)
    columns: Mapping[str, Callable[[Any, View], object]] = field(compare=False)
    ids: Callable[[Any], IdBinding] = field(compare=False)
    written: Mapping[type[Entity], tuple[str, ...]] = field(compare=False)
    """The fields whose writers a diagnosis lists."""


@dataclass(frozen=True)
class Row(Holds):
    """Some row of a table has these values."""

    table: Table
    values: tuple[tuple[str, str], ...]

    def describe(self) -> str:
        return self._spell(self.values)

    def id_bindings(self, view: View) -> Iterable[IdBinding]:
        columns, rows = self.table.columns, self.table.rows(view)
        fitting = (row for row in rows if all(_text(columns[name](row, view)) == text for name, text in self.values))
        return list(map(self.table.ids, fitting))

    def found(self, view: View) -> str:
        columns, names = self.table.columns, [name for name, _ in self.values]
        rows = (self._spell((name, _text(columns[name](row, view))) for name in names) for row in self.table.rows(view))
        return "; ".join(dict.fromkeys(rows)) or f"{self.table.title}: none"

    def concerns(self, step: Step, emissions: Sequence[Possible]) -> bool:
        return any(step.writes(sort, *fields) for sort, fields in self.table.written.items())

    def _spell(self, values: Iterable[tuple[str, str]]) -> str:
        shown = ((name, text) for name, text in values if name not in _SELECTORS)
        parts = ({"true": name, "false": f"not {name}"}.get(text, f"{name} {text}") for name, text in shown)
        return f"{self.table.title}: {', '.join(parts) or 'exists'}"


def row(table: Table, values: Mapping[str, str | None]) -> Row:
    """A value that is None was not sampled."""
    return _shared(table, tuple([(name, value) for name, value in values.items() if value is not None]))


_shared = lru_cache(maxsize=1024)(Row)
"""One object for equal observations, which the checker then tells apart without hashing them."""


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(getattr(value, "value", value))


def _turn(t: Turn) -> IdBinding:
    return {"turn": t, "session": t.session}


def _binding(b: Binding | None) -> IdBinding:
    return {"binding": b, "session": b.session} if b else {}


def _all(sort: type[Entity]) -> Callable[[View], Iterable[Entity]]:
    return lambda view: view.all(sort)


def _is_the_incidents(b: Binding | None, view: View) -> bool:
    """Guess: a sample that names no binding is of the holder's worker, if the lease is held."""
    holders = [t.binding for t in view.all(Turn) if holds_lease(t)]
    return b in holders or not holders


def _members(view: View) -> list[Turn]:
    """Guess: a sample of a shared lease names one of its members."""
    return [t for t in view.all(Turn) if t.member]


LEASE = Table(
    "the lease",
    lambda view: _members(view) or [w.holder for w in view.all(Workspace)] or [None],
    {"held": lambda holder, _: holder is not None},
    lambda holder: {"turn": holder, "binding": holder.binding} if holder else {},
    {Workspace: ("holder",), Turn: ("member",)},
)
EXECUTION = Table(
    "an execution",
    _all(Execution),
    {
        "state": lambda e, _: e.state,
        "generation": lambda e, _: GENERATIONS[e.generation],
        "result": lambda e, _: "stored" if e.state is ExecutionState.SETTLED else "none",
        "capture": lambda e, _: e.capture if e.state is ExecutionState.SETTLED else Capture.NONE,
        "incomplete capture": lambda e, _: is_open_ended(e),
    },
    lambda e: {"execution": e, **_turn(e.turn)},
    {Execution: ("state", "capture")},
)
EXECUTIONS = Table(
    "executions",
    lambda view: [len(view.all(Execution))],
    {"count": lambda count, _: count},
    lambda _: {},
    {Turn: ("prepared",)},
)
TURN = Table(
    "the Turn",
    _all(Turn),
    {
        "latest": lambda t, _: t.session.turn is t,
        "status": lambda t, _: t.status,
        "terminal events": lambda t, _: int(has_ended(t)),
        "blocked": lambda t, _: t.blocked,
        "Runtime Session": lambda t, _: t.runtime,
        "record": lambda t, _: t.record,
        "failing": lambda t, _: t.blocked or t.ending is not TerminalRecord.NONE or t.record in _UNSUCCESSFUL,
        "wake": lambda t, _: t.wake,
        "can be cancelled": lambda t, _: can_be_cancelled(t),
        "awaits events": lambda t, _: t.attempt is Attempt.STREAMING and t.record is TerminalRecord.NONE,
        "bound to the new Harness": lambda t, _: t.session.boot is Boot.CURRENT,
        "about to start its call": lambda t, _: t.item is not None and t.item.progress is Progress.START,
    },
    _turn,
    {Turn: ("status",)},
)
RUNTIME_SESSION = Table(
    "the Runtime Session", _all(Turn), {"state": lambda t, _: t.runtime}, _turn, {Turn: ("runtime",)}
)
BINDING = Table(
    "a binding",
    _all(Binding),
    {"state": lambda b, _: b.state, "loss": lambda b, _: b.loss, "stop": lambda b, _: b.stop},
    _binding,
    {Binding: ("state", "stop")},
)
AUDIT = Table(
    "the audit table",
    lambda view: [b for b in view.all(Binding) if b.audit is not Audit.NONE] or [None],
    {
        "filled": lambda b, _: b is not None,
        "attested": lambda b, _: b is not None and b.attestation is not Evidence.NONE,
        "completed": lambda b, _: b is not None and b.audit is Audit.COMPLETED,
    },
    lambda b: {"binding": b} if b else {},
    {Binding: ("audit", "attestation")},
)
WORKER = Table(
    "the worker",
    lambda view: view.all(Binding) or [None],
    {"alive": lambda b, _: b is not None and b.worker_alive, "the incident's": _is_the_incidents},
    _binding,
    {Binding: ("worker_alive",)},
)
EFFECTS = Table(
    "side effects",
    lambda view: range(sum(e.ran + (e.generation > 1) for e in view.all(Execution)) + 1),
    {
        "writes": lambda writes, _: writes,
        "made by a tool": lambda _, view: any(e.ran for e in view.all(Execution)),
        "still being written": lambda _, view: any(e.child_writes for e in view.all(Execution)),
        "made twice": lambda _, view: any(e.generation > 1 for e in view.all(Execution)),
    },
    lambda _: {},
    {Execution: ("ran", "child_writes")},
)


@dataclass(frozen=True)
class Impossible(Holds):
    """A sample whose numbers contradict those of earlier lines, whatever the state."""

    text: str
    instead: str

    def describe(self) -> str:
        return self.text

    def id_bindings(self, view: View) -> Iterable[IdBinding]:
        return ()

    def found(self, view: View) -> str:
        return self.instead


@dataclass(frozen=True)
class Nobody(Holds):
    """No Session is open, so a death takes nothing with it."""

    def id_bindings(self, view: View) -> Iterable[IdBinding]:
        return () if view.all(Turn) else ({},)


@dataclass(frozen=True)
class Begins(Holds):
    """The log begins, in any state that its unseen history can have left, with no command half-way."""

    def id_bindings(self, view: View) -> Iterable[IdBinding]:
        return ({},) if all(b.command is Command.NONE for b in view.all(Binding)) else ()


@dataclass(frozen=True)
class Over(Settles):
    """The latest Turn of a Session runs to its end."""

    def id_bindings(self, view: View) -> Iterable[IdBinding]:
        return [_turn(t) for t in view.all(Turn) if t.session.turn is t and is_finished(t, view)]


@dataclass(frozen=True)
class Tidy(Settles):
    """Nothing happens, but what is finished can go."""

    def id_bindings(self, view: View) -> Iterable[IdBinding]:
        return ({},)
