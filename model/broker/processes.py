"""Background processes. Each has a row of its own, which holds its Runtime Session until the worker proves its exit."""

from quiesce.checker.language import Settings, rule

from ..rules import BROKER, READ, cited
from ..state import Execution, Turn
from ..values import Process


class ProcessRules(Settings):
    background_holds: bool = rule(
        False,
        BROKER,
        cited(READ, "#13856"),
        "A Shell call can start a background process. While that lives, release answers 409 runtime_session_held.",
    )
    process_rows_by_tool_name: bool = rule(
        True, BROKER, cited(READ, "#13930"), "A background call gets its process row even without the optional marker."
    )
    not_started_settles_process_row: bool = rule(
        True, BROKER, cited(READ, "#13930"), "A background call that settles as not started settles its process row."
    )


process_rules = ProcessRules()


def open_process_row(e: Execution) -> None:
    if e.background and process_rules.process_rows_by_tool_name:
        e.process_row = True


def close_row_if_not_started(e: Execution) -> None:
    if e.process is Process.NONE and process_rules.not_started_settles_process_row:
        e.process_row = False


def ask_about_processes(t: Turn) -> None:
    for e in Execution:
        if e.turn is t and e.process is Process.EXITED:
            e.process_row = False


def has_process_row(t: Turn) -> bool:
    return any(e.turn is t and e.process_row for e in Execution)


def is_held(t: Turn) -> bool:
    """It has a row that the worker's answer would not settle."""
    return any(e.turn is t and e.process_row and e.process is not Process.EXITED for e in Execution)
