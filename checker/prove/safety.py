"""Proves a safety property by induction."""

from collections.abc import Sequence

from quiesce.checker.prove.clauses import Clause
from quiesce.checker.prove.task import Argument, Task


def recheck(task: Task, name: str) -> Argument | None:
    """The first stored proof that stands under this contract."""
    for texts in dict.fromkeys((*(entry.clauses for entry in task.stored(name)), ())):
        if task.inference.suffice(clauses := task.clauses(texts), [name]):
            return _argument(task, name, clauses)
    return None


def discover(task: Task, name: str, seconds: float | None = None) -> Argument:
    """Raises Stuck. A later call goes on with what this one has learnt."""
    start = next((task.clauses(entry.clauses) for entry in task.stored(name)), [])
    return _argument(task, name, task.inference.establish([name], start, seconds or task.seconds, narrow=True))


def _argument(task: Task, name: str, clauses: Sequence[Clause]) -> Argument:
    final = task.inference.final
    return Argument(tuple(clauses), *final.count([name, *clauses]), lambda: final.scripts(clauses, [name]))
