"""What a perfect observer would have seen of a walk. The writers cut this down to what each format shows."""

import hashlib
import uuid
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime

from quiesce.checker.plain import Ref
from quiesce.model.routes import BROKER_PREFIX, Answer, Channel, Delivery, Route, Watermark

EPOCH = 1_800_000_000_000
TICK = 100
"""Milliseconds from one step to the next."""


def iso(ms):
    return datetime.fromtimestamp((EPOCH + ms) / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Ids:
    def __init__(self, seed):
        self.seed = seed

    def hex(self, *name):
        return hashlib.sha256(repr((self.seed, *name)).encode()).hexdigest()

    def __call__(self, *name):
        return str(uuid.UUID(self.hex(*name)[:32], version=4))

    def of(self, world, entity):
        return self(world.refs[entity])

    def lease(self, world, slot=1):
        """The holder key and the Runtime Session, or None."""
        workspace = world.entities[Ref("Workspace", slot)]
        members = (t for t in rows(world, "Turn") if t.member and t.session.workspace is workspace)
        holder = next(members, workspace.holder)
        return holder and (self.hex("holder", world.refs[holder]), self.of(world, holder))


@dataclass
class Exchange:
    start: int
    owner: str
    route: Route
    session: str
    turn: str
    execution: str
    end: int | None = None
    """When the server had answered."""
    answer: Answer = Answer.NONE
    lost: str = ""
    """`request`, `reply`, or `late` if the caller gave up or died first."""
    gave_up: int | None = None
    watermark: int | None = None

    @property
    def channel(self):
        return self.route.channel

    @property
    def method(self):
        return self.route.requests[0].split()[0]

    @property
    def path(self):
        path = self.route.requests[0].split()[1]
        prefix = BROKER_PREFIX if self.channel is Channel.BROKER else ""
        return prefix + path.format(session=self.session, turn=self.turn, execution=self.execution)

    @property
    def heard_at(self):
        return self.gave_up or self.end or self.start


@dataclass
class History:
    walk: object
    ids: Ids
    exchanges: list = field(default_factory=list)

    def timed(self):
        """Each moment with its time, and the owner under which it began."""
        owner = 0
        for number, moment in enumerate(self.walk.moments):
            yield 1000 + number * TICK, chr(ord("A") + owner), moment
            owner += moment.step.name == "owner_dies"

    @property
    def end(self):
        return 1000 + len(self.walk.moments) * TICK

    def calls(self, *channels, owner=None):
        chosen = (call for call in self.exchanges if call.channel in channels and owner in (None, call.owner))
        return sorted(chosen, key=lambda call: call.heard_at)


def history_of(walk, seed=0):
    history = History(walk, Ids(seed))
    running, head, admitted = {}, Counter(), {}
    for now, owner, moment in history.timed():
        if moment.step.name == "owner_dies":
            for call in running.values():
                call.lost, call.gave_up = "late", call.gave_up or now
            running.clear()
        for number, shown in enumerate(moment.outcome.emissions):
            route, answer, delivery, turn = shown["route"], shown["answer"], shown["delivery"], shown["turn"]
            at, key = now + 10 * number, (route, turn)
            if route.channel is Channel.COMMAND or answer is Answer.WRITES_STOPPED:
                continue
            head[shown["session"]] += route.channel is Channel.STORE and answer is Answer.OK
            if key in running and not moment.step.name.startswith("sends_"):
                call = running[key]
            else:
                names = (history.ids(shown[role]) for role in ("session", "turn", "execution"))
                call = Exchange(at, owner, route, *names, watermark=head[shown["session"]] + 10)
                history.exchanges.append(call)
            if answer is Answer.PENDING:
                running[key] = call
            elif answer is Answer.NONE and delivery is Delivery.TIMED_OUT:
                call.lost, call.gave_up = "late", at + 5
            else:
                if running.get(key) is call:
                    del running[key]
                call.end, call.answer = at + 5, answer
                call.lost = call.lost or {Delivery.LOST_REQUEST: "request", Delivery.LOST_REPLY: "reply"}.get(
                    delivery, ""
                )
                if shown["watermark"] is Watermark.ADMISSION:
                    admitted[turn] = call.watermark
                marks = {Watermark.HEAD: head[shown["session"]] + 10, Watermark.NONE: None}
                call.watermark = marks.get(shown["watermark"], admitted.get(turn))
    return history


def rows(world, sort):
    return [entity for ref, entity in sorted(world.entities.items()) if ref.sort == sort]


def capture(execution):
    """Its status and its reason, as the rows have them."""
    name = execution.capture.name
    if execution.state.name != "SETTLED" or name == "NONE":
        return None, None
    status = {"COMPLETE": "complete", "PRODUCER_LOST": "partial", "STORAGE_FAILED": "unavailable"}[name]
    return status, None if name == "COMPLETE" else name.lower()
