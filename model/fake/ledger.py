"""The model's entities by the ids that a client knows them by, with what the wire has and the model leaves out."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from quiesce.checker.language import Entity, new
from quiesce.checker.language.driving import LiveWorld, Outcome, Ref

from ..state import Binding, Execution, Owner, Session, Turn, Workspace, has_live_writer, holds_lease
from ..values import SERVING, UNRELEASED, BindingState, ExecutionState, Stop

Json = dict[str, Any]
E = TypeVar("E", bound=Entity)
FIRST_BROKER = "A"
KEPT_IN_MEMORY = 64
"""At twice this many Turns and Sessions, all that are at rest go to disk until they are named, but for this many."""
_MEMORIES = {"Turn": ("adopted_by", "also_adopted_by"), "Binding": ("attested_by", "also_attested_by")}


@dataclass
class Row:
    id: str
    further_brokers: set[str] = field(default_factory=set)
    """The model has room for two live Brokers that know a Runtime Session or a worker. Any others wait here."""


@dataclass
class WorkspaceRow(Row):
    tenant: str = ""


@dataclass
class SessionRow(Row):
    generations: int = 0
    latest: str = ""
    """Its latest Runtime Session."""


@dataclass
class BindingRow(Row):
    generation: int = 0


@dataclass
class TurnRow(Row):
    kind: str = ""
    mount_claims: dict[str, str | None] = field(default_factory=dict)
    """By Broker, that of its latest acquire."""


@dataclass
class CallRow(Row):
    request: Json = field(default_factory=dict)
    """What its prepare said, which a repeat must say again."""
    cancel_requested: bool = False
    told: bool = False
    had_process: bool = False
    delivery: str = "pending"
    result: Json | None = None
    """The tool's own, if the test gave one."""


class Ledger:
    def __init__(self, world: LiveWorld, tenant: str, workspace: str) -> None:
        self.world, self._tenant, self._workspace = world, tenant, workspace
        self.worker: Counter[str] = Counter(executes=0, cancels=0)
        self.latest_session = self.latest_call = ""
        self._numbers: Counter[str] = Counter()
        self._crowd = 2 * KEPT_IN_MEMORY
        self._blank: dict[Turn, None] = {}

    def row(self, entity: Entity) -> Any:
        return self.world.notes[entity]

    def id(self, entity: Entity) -> str:
        return str(self.row(entity).id)

    def find(self, sort: type[E], id_: str) -> E | None:
        return cast("E | None", self.world.named(f"{sort.sort_name} {id_}"))

    def enter(self, entity: Entity, row: Row) -> None:
        self.world.notes[entity] = row
        self.world.name(entity, f"{type(entity).sort_name} {row.id}")

    def next_id(self, kind: str) -> str:
        self._numbers[kind] += 1
        return f"{kind}-{self._numbers[kind]}"

    def broker(self, name: str) -> Owner:
        if (found := self.find(Owner, name)) is None:
            self.enter(found := new(Owner), Row(name))
        return found

    def workspace(self, id_: str = "", tenant: str = "") -> Workspace:
        if (found := self.find(Workspace, id_ or self._workspace)) is None:
            self.enter(found := new(Workspace), WorkspaceRow(id_ or self._workspace, tenant=tenant or self._tenant))
        return found

    def session(self, id_: str, workspace: Workspace | None = None) -> Session:
        """The coordinator is taken to know any Session that a client names. Its owner changes with an acquire."""
        self.latest_session = id_
        if (found := self.find(Session, id_)) is None:
            found = new(Session, workspace=workspace or self.workspace(), owner=self.broker(FIRST_BROKER))
            self.enter(found, SessionRow(id_))
        return found

    def blank_turn(self, s: Session, id_: str = "") -> Turn:
        """One with no row yet. `tidy` drops it unless a step writes to it or refers to it."""
        t = new(Turn, session=s)
        self.world.notes[t], self._blank[t] = TurnRow(id_), None
        return t

    def by_key(self, key: str) -> Execution | None:
        return cast(Execution | None, self.world.named(f"key {key}"))

    def reserve(self, e: Execution, request: Json) -> None:
        self.row(e).request, self.latest_call = request, self.id(e)
        self.world.name(e, f"key {request['key']}")

    def calls_of(self, t: Turn) -> list[Execution]:
        return [e for e in Execution if e.turn is t]

    def note(self, outcome: Outcome) -> None:
        """Give ids to what a step has made, and count what has reached a worker."""
        created = [self.world.entities[ref] for ref in outcome.created]
        stored = (self.world.entities[each.after] for each in outcome.changes if isinstance(each.after, Ref))
        for used in self._blank.keys() & {*stored, *self.world.referred_to(created)}:
            self._keep(used)
        for entity in created:
            if isinstance(entity, Binding):
                self.enter_binding(entity)
            elif isinstance(entity, Execution):
                self.enter(entity, CallRow(self.next_id("execution")))
        for ref, name, _, after in outcome.changes:
            entity = self.world.entities[ref]
            if isinstance(entity, Turn) and entity in self._blank and self.id(entity):
                self._keep(entity)
            elif isinstance(entity, Execution):
                self._note_call(self.row(entity), name, after)

    def _keep(self, t: Turn) -> None:
        del self._blank[t]
        if self.id(t):
            self.enter(t, self.row(t))
            self.row(t.session).latest = self.id(t)

    def _note_call(self, row: CallRow, name: str, after: object) -> None:
        self.worker.update(executes=name == "ran", cancels=after is Stop.TOLD)
        row.told |= after is Stop.TOLD
        row.had_process |= name == "process_row"

    def enter_binding(self, b: Binding) -> None:
        session = self.row(b.session)
        session.generations += 1
        self.enter(b, BindingRow(self.next_id("binding"), generation=session.generations))

    def bring_forward(self, broker: Owner, t: Turn) -> None:
        """Make room in the model's memory for this Broker, and give it back its own."""
        for entity in filter(None, (t, t.binding, t.session.binding)):
            slots, further = _MEMORIES[type(entity).sort_name], self.row(entity).further_brokers
            present = [getattr(entity, slot) for slot in slots]
            if isinstance(entity, Binding) and entity.state not in SERVING:
                further.clear()
            if broker in present:
                continue
            if None not in present:
                further.add(self.id(present[1]))
                setattr(entity, slots[1], None)
            if self.id(broker) in further:
                further.remove(self.id(broker))
                setattr(entity, slots[0] if present[0] is None else slots[1], broker)

    def forget_broker(self, name: str | None) -> None:
        """None stands for all."""
        for row in self.world.notes.values():
            row.further_brokers -= {name} if name else {*row.further_brokers}

    def tidy(self) -> None:
        """Between two requests."""
        world, blank, self._blank = self.world, self._blank, {}
        for t in blank:
            if t.session.turn is t:
                t.session.turn = self.find(Turn, self.row(t.session).latest)
        world.drop(blank)
        if self._size() > self._crowd:
            self._shelve()
            self._crowd = 2 * max(KEPT_IN_MEMORY, self._size())
        world.outcome = Outcome()

    def _size(self) -> int:
        return len(self.world.members(Turn)) + len(self.world.members(Session))

    def _shelve(self) -> None:
        world, parts = self.world, defaultdict[Entity, list[Entity]](list)
        for e in Execution:
            parts[e.turn].append(e)
        for b in Binding:
            parts[b.session].append(b)
        turns = [t for t in world.members(Turn)[: -KEPT_IN_MEMORY // 2] if self._is_over(t)]
        for t in turns:
            if t.session.turn is t:
                t.session.turn = None
        self._shelve_unused([[t, *parts[t]] for t in turns])
        resting = (s for s in world.members(Session)[: -KEPT_IN_MEMORY // 2] if _is_at_rest(s))
        self._shelve_unused([[s, *parts[s]] for s in resting])

    def _shelve_unused(self, boxes: list[list[Entity]]) -> None:
        boxed = {entity for box in boxes for entity in box}
        used = self.world.referred_to(entity for entity in self.world.refs if entity not in boxed)
        for box in boxes:
            used |= self.world.referred_to(box).difference(box)
        for box in filter(used.isdisjoint, boxes):
            self.world.shelve(box)

    def _is_over(self, t: Turn) -> bool:
        """No step about another Turn reads or writes anything of this one's that could matter."""
        calls = self.calls_of(t)
        quiet = all(e.state is ExecutionState.SETTLED and not (has_live_writer(e) or e.child_alive) for e in calls)
        remembered = self.row(t).further_brokers or any(isinstance(value, Owner) for value in vars(t).values())
        return quiet and t.runtime not in UNRELEASED and not (holds_lease(t) or remembered)


def _is_at_rest(s: Session) -> bool:
    """Its binding fences nobody."""
    return s.binding is None or s.binding.state is BindingState.READY
