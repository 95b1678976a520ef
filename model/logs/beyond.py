"""Things that the real system does and the model leaves out. A log that shows one is neither good nor bad for it."""

from quiesce.traces.events import Call, Delivery

from . import wire
from .lines import Line


def within_the_model(lines: list[Line]) -> tuple[list[Line], str]:
    """The lines that can be judged, and why they are not the whole story, if they are not."""
    if (index := _second_call_of_a_round(lines)) is not None:
        where = lines[index].event.source.line
        return lines[:index], f"line {where} prepares a second tool call of one round, and the model has only one"
    return lines, ""


def _second_call_of_a_round(lines: list[Line]) -> int | None:
    prepared: Line | None = None
    for index, line in enumerate(lines):
        call = line.event
        if line.route is wire.prepare and isinstance(call, Call):
            if prepared and len(_executions([prepared, *lines[index : index + 200]])) > 1:
                return index
            prepared = line if call.status == 200 and call.delivery is Delivery.ANSWERED else None
        elif line.route in (wire.start, wire.stop, wire.release) or not line.route:
            prepared = None
        elif line.route is wire.acquire and isinstance(call, Call) and call.status == 200:
            prepared = None
    return None


def _executions(lines: list[Line]) -> set[str]:
    """Those that are named before the next round begins."""
    found, started = set(), False
    for line in lines:
        if line.route is wire.release or (started and line.route is wire.prepare):
            break
        started = started or line.route is wire.start
        if "execution" in line.ids:
            found.add(line.ids["execution"])
    return found
