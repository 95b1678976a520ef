"""Proves a safety property by induction."""

from collections.abc import Sequence

from quiesce.checker.prove.clauses import Clause
from quiesce.checker.prove.task import Argument, Task


def recheck(task: Task, name: str) -> Argument | None:
    """The stored proof, if it still stands."""
    clauses = _start(task, name)
    return _argument(task, name, clauses) if task.inference.suffice(clauses, [name]) else None


def discover(task: Task, name: str) -> Argument:
    """Raises Stuck."""
    return _argument(task, name, task.inference.establish([name], _start(task, name), task.seconds, narrow=True))


def _start(task: Task, name: str) -> list[Clause]:
    return next((task.clauses(entry.clauses) for entry in task.stored(name)), [])


def _argument(task: Task, name: str, clauses: Sequence[Clause]) -> Argument:
    final = task.inference.final
    return Argument(tuple(clauses), *final.count([name, *clauses]), lambda: final.scripts(clauses, [name]))
