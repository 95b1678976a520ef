"""The native format's records. `python -m quiesce.traces.schema` prints them as `native.schema.json`."""

import json
from typing import Annotated, Any, Literal, NotRequired

from pydantic import ConfigDict, Field, TypeAdapter, with_config
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from quiesce.traces.events import Channel, Clock, Delivery, Driver
from quiesce.traces.kinds import MARK_SUBJECTS, MESSAGE_KINDS, SAMPLE_FACTS

_CLOSED = ConfigDict(extra="forbid", strict=True)
_Milliseconds = Annotated[float, Field(ge=-1e15, le=1e15)]
Time = _Milliseconds | Annotated[str, Field(json_schema_extra={"format": "date-time"})] | None


def _one_of(names: Any) -> Any:
    return Field(pattern=f"^({'|'.join(dict.fromkeys(names))})$")


@with_config(_CLOSED)
class Span(TypedDict):
    """Every call on this channel, from this owner and between these times, is in the file."""

    channel: Channel
    owner: NotRequired[str]
    start: NotRequired[Time]
    end: NotRequired[Time]
    hides: NotRequired[list[str]]
    showsFaults: NotRequired[bool]
    showsOpen: NotRequired[bool]


@with_config(_CLOSED)
class Settings(TypedDict, total=False):
    """How the service was configured: durable workers, and trusted reboot."""

    durable: bool
    trusted: bool


@with_config(_CLOSED)
class Header(TypedDict):
    """The first line. Each program that appends to the file may write its own."""

    type: Literal["header"]
    format: Literal["quiesce-trace"]
    version: Literal[1]
    clock: NotRequired[Clock]
    driver: NotRequired[Driver]
    run: NotRequired[str]
    records: NotRequired[list[Channel | Span]]
    midHistory: NotRequired[bool]
    incomplete: NotRequired[bool]
    settings: NotRequired[Settings]
    display: NotRequired[dict[str, str]]


class _WithFacts(TypedDict, total=False):
    facts: dict[str, str | bool | int | None]
    cut: list[str]


class _Moment(_WithFacts, total=False):
    at: Time


class _Interval(_WithFacts, total=False):
    start: Time
    end: Time


@with_config(_CLOSED)
class CallRecord(_Interval):
    """One request. A later record with the same `id` replaces an `open` one."""

    type: Literal["call"]
    channel: Channel
    method: str
    path: str
    status: NotRequired[Annotated[int, Field(ge=0, le=999)] | None]
    code: NotRequired[str | None]
    delivery: NotRequired[Delivery]
    owner: NotRequired[str]
    arrival: NotRequired[int]
    id: NotRequired[str]


@with_config(_CLOSED)
class SampleRecord(_Moment):
    """State at one moment: a lease, a row, whether a writer is alive, or the Workspace of a Session."""

    type: Literal["sample"]
    kind: Annotated[str, _one_of(SAMPLE_FACTS)]
    waited: NotRequired[bool]
    moment: NotRequired[str]


@with_config(_CLOSED)
class MessageRecord(_Moment):
    """A diagnostic of the Harness or the coordinator."""

    type: Literal["message"]
    kind: Annotated[str, _one_of(MESSAGE_KINDS)]
    owner: NotRequired[str]
    floating: NotRequired[bool]
    after: NotRequired[Time]


@with_config(_CLOSED)
class MarkRecord(_Moment):
    """Something done from outside: a crash, restart, reboot, kill or cancel."""

    type: Literal["mark"]
    kind: Annotated[str, _one_of(MARK_SUBJECTS)]
    subject: Annotated[str, _one_of(name for names in MARK_SUBJECTS.values() for name in names)]
    owner: NotRequired[str]


@with_config(_CLOSED)
class CommandRecord(_Interval):
    """An operator's command. Without `succeeded`, it was killed or has not ended."""

    type: Literal["command"]
    verb: Literal["inspect", "prepare", "complete", ""]
    succeeded: NotRequired[bool | None]


@with_config(_CLOSED)
class TurnRecord(_Interval):
    """How a Turn stood when the driver stopped waiting for it."""

    type: Literal["turn"]
    outcome: Literal["completed", "failed", "cancelled", "blocked", "refused", "none"]
    whole: NotRequired[bool]


_Record = Header | CallRecord | SampleRecord | MessageRecord | MarkRecord | CommandRecord | TurnRecord
RECORD: TypeAdapter[Any] = TypeAdapter(Annotated[_Record, Field(discriminator="type")])


def json_schema() -> dict[str, Any]:
    about = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "One line of a Quiesce trace, version 1",
    }
    return about | RECORD.json_schema()


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
