"""The protocol's words for a story: its lanes, its calls, and what is worth watching."""

from collections.abc import Sequence
from typing import Any, Literal

from quiesce.checker.language import Entity
from quiesce.checker.language.explaining import (
    Arrow,
    Change,
    Fact,
    Narrator,
    Problem,
    Ref,
    Scenario,
    TakenStep,
    net_changes,
)

from ..actors import Actor, Is
from ..bounds import cancel_arrives_before_replacement
from ..broker.dispatch import store_result, tool_finishes, tool_starts
from ..broker.late import late_call_lands, late_start_lands
from ..broker.placement import workspace_is_on_kubernetes
from ..coordinator.giving_up import coordinator_gives_up
from ..coordinator.requests import sends_load
from ..environment.shell import shell_forks
from ..environment.timers import coordinator_times_out, polling_ends
from ..environment.users import answers_approval, opens_session
from ..harness.tools import model_asks_for_more
from ..harness.turn import deadline_passes, model_answers, model_fails
from ..harness.wake import harness_wakes
from ..routes import Answer, Channel, Delivery, Reply, Route
from ..state import Binding, Execution, Owner, Session, Turn, Workspace, has_live_writer, holds_lease, is_fenced
from ..values import RUNNING, UNCERTAIN, Idle, Phase, Process, Storage, Tool, WorkerCall
from . import recipes, situations

PARTS = COORDINATOR, HARNESS, BROKER = "coordinator", "Harness", "Broker"
LANES = ("user", "host", *PARTS, "store", "worker", "operator")
DEATHS = {
    "harness-crash": (HARNESS,),
    "half-open-stream": (HARNESS,),
    "service-crash": (COORDINATOR, BROKER),
    "broker-crash": (BROKER,),
    "owner-death": PARTS,
}
LOSSES: dict[Delivery, Literal["request", "reply", "late"]] = {
    Delivery.LOST_REQUEST: "request",
    Delivery.LOST_REPLY: "reply",
    Delivery.TIMED_OUT: "late",
}
DETAILS: dict[Reply, str] = {
    Answer.RUNTIME_BROKER_EXECUTION_UNKNOWN: "UNKNOWN",
    Answer.RUNTIME_BROKER_EXECUTION_ABANDONED: "ABANDONED, terminal: true",
}
MOVED: dict[object, str] = {
    model_answers: HARNESS,
    model_asks_for_more: HARNESS,
    model_fails: HARNESS,
    deadline_passes: HARNESS,
    polling_ends: HARNESS,
    coordinator_gives_up: COORDINATOR,
    harness_wakes: HARNESS,
    coordinator_times_out: COORDINATOR,
    cancel_arrives_before_replacement: "user",
}
"""Steps of the environment that read best in another lane."""
WATCHED: dict[tuple[type[Entity], str], tuple[str, str]] = {
    (Turn, "status"): ("Turn", "status"),
    (Turn, "record"): ("Turn", "terminal record"),
    (Turn, "action"): ("approval", "state"),
    (Turn, "parked"): ("Turn", "parked"),
    (Turn, "debt"): ("Turn", "clean-up"),
    (Turn, "member"): ("Runtime Session", "member of the lease"),
    (Turn, "runtime"): ("Runtime Session", "state"),
    (Turn, "adopted_by"): ("Runtime Session", "adopted by"),
    (Workspace, "holder"): ("Workspace", "lease"),
    (Session, "latched"): ("Session", "write latch"),
    (Execution, "state"): ("execution", "state"),
    (Execution, "capture"): ("execution", "capture"),
    (Execution, "process"): ("execution", "background process"),
    (Binding, "state"): ("binding", "state"),
    (Binding, "stop"): ("binding", "stop evidence"),
    (Binding, "audit"): ("binding", "audit row"),
    (Binding, "attestation"): ("binding", "attestation"),
}
_FLAGS = {"latched": ("clear", "set"), "debt": ("not owed", "owed"), "member": ("no", "yes")}
_WATCHED = {(sort.sort_name, field): words for (sort, field), words in WATCHED.items()}


def _writer(e: Execution) -> str:
    if e.call in RUNNING:
        return "tool"
    return "background" if e.process is Process.RUNNING else "descendant" if e.child_in_group else "detached"


class Words(Narrator):
    unmarked = "drive"
    remedies = {"a restart": ("restart",), "a reboot": ("reboot",)}
    lifted_options = ("operator", "closing", "cancel")
    out_of_reach = frozenset({Is.RIG_ONLY})
    opt_in_rules = ("release_on_trusted_reboot",)
    traits, relief = situations.TRAITS, situations.RELIEF
    machines = (
        (Turn, "status"),
        (Turn, "checkpoint"),
        (Turn, "runtime"),
        (Execution, "state"),
        (Execution, "capture"),
        (Binding, "state"),
        (Binding, "audit"),
    )

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._letters: dict[int, str] = {}
        """By slot. A replacement takes its forerunner's slot, and the next letter."""
        self._lettered = 0
        self._restarts: dict[str, int] = {}

    @classmethod
    def fault_order(cls, fault: str) -> tuple[int, str]:
        return not fault.startswith(recipes.DEATH), fault

    def _letter(self, slot: int) -> str:
        if slot not in self._letters:
            self._letters[slot] = recipes.letter(self._lettered)
            self._lettered += 1
        return self._letters[slot]

    def _process(self, part: str, slot: int) -> str:
        lane = f"{part} {self._letter(slot)}"
        return f"{lane}{self._restarts[lane] + 1}" if lane in self._restarts else lane

    def _owner(self, taken: TakenStep) -> int:
        """The slot of the owner that a step is about."""
        entity = next((argument for argument in taken.arguments if isinstance(argument, Entity)), None)
        entity = entity.turn if isinstance(entity, Execution) else entity
        if isinstance(entity, Turn) and taken.step.function in (late_call_lands, late_start_lands):
            entity = entity.late_at
        entity = entity.session if isinstance(entity, Turn | Binding) else entity
        entity = entity.owner if isinstance(entity, Session) else entity
        return taken.before.refs[entity].slot if isinstance(entity, Owner) else 1

    def _numbered(self, noun: str, entity: Ref, taken: TakenStep) -> str:
        """The first of its kind goes without a number until there is a second."""
        several = any(ref.sort == entity.sort and ref.slot > 1 for ref in taken.after.entities)
        return f"{noun} {entity.slot}" if several else noun

    def lane(self, taken: TakenStep) -> str:
        part = MOVED.get(taken.step.function, taken.step.actor.name)
        return self._process(part, self._owner(taken)) if part in PARTS else part

    def order(self, lanes: Sequence[str]) -> Sequence[str]:
        """Each owner's processes stand together."""

        def place(lane: str) -> tuple[int, str, int]:
            part, _, owner = lane.partition(" ")
            rank = LANES.index(part) if part in LANES else len(LANES)
            return LANES.index(COORDINATOR) if owner else rank, owner.rstrip("0123456789"), rank

        return sorted(lanes, key=place)

    def text(self, taken: TakenStep) -> str:
        step, arguments, faults = taken.step.function, taken.arguments, taken.outcome.faults
        if faults and faults[0].startswith(recipes.DEATH):
            point = faults[0].removeprefix(recipes.DEATH)
            return f"Owner {self._letter(self._owner(taken))} dies {recipes.CRASH_POINTS.get(point, point)}"
        if step is opens_session:
            where = "another Workspace" if arguments[0] is None else "the same Workspace"
            return f"A user opens {f'a Session on {where}' if taken.before.entities else 'a Session'}, and sends a Turn"
        if step is model_answers and isinstance(tool := arguments[1], Tool):
            return "The model gives its final answer" if tool is Tool.NONE else f"The model asks for {tool.value}"
        if step is model_asks_for_more and isinstance(tool := arguments[1], Tool):
            return f"In the same round, the model also asks for {tool.value}"
        if step is workspace_is_on_kubernetes and isinstance(storage := arguments[1], Storage):
            return f"The Workspace is on Kubernetes: {storage.value}"
        if step is answers_approval:
            return f"A user {'allows' if arguments[1] else 'denies'} the call"
        if step is shell_forks:
            _, in_group, holds_pipe, writes = arguments
            habits = ("stays in" if in_group else "leaves", "a" if holds_pipe else "no", "" if writes else "never ")
            return "The Shell call starts a descendant that {} the process group, holds {} pipe, and {}writes".format(
                *habits
            )
        if step in (tool_starts, tool_finishes) and isinstance(e := arguments[0], Execution):
            if step is tool_starts:
                return f"The worker runs the {'Shell call' if e.shell else 'file tool'}{' again' * e.ran}"
            if e.background:
                return "The call returns, and leaves its background process"
            return "The Shell's leader exits, and the drain boundary passes" if e.shell else "The tool ends"
        if step is store_result and isinstance(e := arguments[0], Execution):
            if e.call is not WorkerCall.DONE:
                return "The Broker finds that the worker has died"
            return "The Broker stores the result" if e.claimed else "The worker's result reaches the Broker"
        return taken.step.sentence

    def arrows(self, taken: TakenStep) -> Sequence[Arrow]:
        return [self._arrow(taken, shown) for shown in taken.outcome.emissions]

    def _arrow(self, taken: TakenStep, shown: dict[str, Any]) -> Arrow:
        route, answer, owner = shown["route"], shown["answer"], self._owner(taken)
        channel, request = route.channel, recipes.request_of(route)
        if channel is Channel.COMMAND:
            sender, receiver = "operator", "store"
        elif channel is Channel.HARNESS:
            sender = "user" if taken.step.actor is Actor.USER else self._process(COORDINATOR, owner)
            receiver = self._process(HARNESS, owner)
        else:
            sender = self._process(HARNESS, owner)
            receiver = self._process(BROKER, owner) if channel is Channel.BROKER else "store"
        late = channel is Channel.HARNESS and (
            taken.step.actor is Actor.HARNESS or shown["delivery"] is Delivery.TIMED_OUT
        )
        turn = taken.before.entities.get(shown["turn"])
        if taken.step.function is sends_load and isinstance(turn, Turn):
            request += " (passive)" if turn.cancel_path else " (drive)"
        if shown["turn"] is not None and shown["turn"].slot > 1:
            request += f" for Turn {shown['turn'].slot}"
        silent = answer in (Answer.NONE, Answer.PENDING)
        good = answer.status == 0 if channel is Channel.COMMAND else 200 <= (answer.status or 0) < 300
        return Arrow(
            sender=sender,
            receiver=receiver,
            route=route.requests[0] if channel is Channel.STORE else route.value,
            request=request,
            status=None if channel is Channel.COMMAND else answer.status,
            code="" if silent else "done" if answer is Answer.COMMAND_DONE else answer.code,
            lost=LOSSES.get(shown["delivery"], ""),
            refused=not (silent or good),
            part="request" if answer is Answer.PENDING else "answer" if late else "",
            detail=DETAILS.get(answer, ""),
        )

    def changes(self, taken: TakenStep) -> Sequence[Change]:
        changes, dying = (
            [],
            any(fault.partition(":")[0] in (*DEATHS, "restart", "reboot") for fault in taken.outcome.faults),
        )
        for entity, field, before, after in net_changes(taken):
            added = self.is_added(entity, field, before, after)
            words = (entity.sort, field) if added else _WATCHED.get((entity.sort, field))
            if words is None or (field == "adopted_by" and after is None and not dying):
                continue
            if field == "adopted_by" and any(c.field == "runtime" for c in taken.outcome.changes):
                continue
            noun, name = words
            values = (self._value(field, value, taken) for value in (before, after))
            changes.append(Change(self._numbered(noun, entity, taken), name, *values))
        return changes

    def _value(self, field: str, value: object, taken: TakenStep) -> str:
        if field == "holder":
            return f"held by {self._numbered('Turn', value, taken)}" if isinstance(value, Ref) else "free"
        if field == "adopted_by":
            return self._process(BROKER, value.slot) if isinstance(value, Ref) else "nobody"
        if isinstance(value, Phase):
            return self.spell(value).rpartition(": ")[2]
        return _FLAGS[field][bool(value)] if field in _FLAGS else self.spell(value)

    def crashed(self, taken: TakenStep) -> Sequence[str]:
        lanes: list[str] = []
        for kind in (fault.partition(":")[0] for fault in taken.outcome.faults):
            everyone = kind in ("restart", "reboot")
            for slot in list(self._letters) if everyone else [self._owner(taken)]:
                parts = PARTS if everyone else DEATHS.get(kind, ())
                lanes += (self._process(part, slot) for part in parts)
                if parts == PARTS:
                    del self._letters[slot]
                for lane in (f"{part} {self._letters[slot]}" for part in parts if parts != PARTS):
                    self._restarts[lane] = self._restarts.get(lane, 0) + 1
        return lanes

    def minor(self, taken: TakenStep) -> bool:
        ends = any(change.field in ("status", "capture", "blocked") for change in taken.outcome.changes)
        ends |= any(self.is_added(*change) or change[-1] in UNCERTAIN for change in net_changes(taken))
        quiet = not ends and not taken.outcome.notes and not any(arrow.refused for arrow in self.arrows(taken))
        e = taken.arguments[0] if taken.arguments else None
        plain_end = taken.step.function is tool_finishes and isinstance(e, Execution) and not e.shell
        return quiet and (Is.ROUTINE in taken.step.facts or plain_end)

    def can_wait(self, taken: TakenStep) -> bool:
        """A cancel, and whatever a later Session does."""
        turns = (
            a.turn if isinstance(a, Execution) and taken.step.actor is Actor.HARNESS else a for a in taken.arguments
        )
        entities = [taken.before.refs[t] for t in turns if isinstance(t, Turn)] + taken.outcome.created
        return bool(taken.step.tag) or any(ref.sort == Turn.sort_name and ref.slot > 1 for ref in entities)

    def facts(self, taken: TakenStep) -> Sequence[Fact]:
        refs, facts = taken.after.refs, []
        for t in Turn:
            blocked = t.blocked and t.phase is Idle.IDLE
            facts.append(Fact(self.name(refs[t]), "blocked" if blocked else t.status.value, blocked))
        for w in Workspace:
            suffix = self.name(refs[w]).removeprefix("Workspace")
            holder = (
                ", ".join(self.name(refs[t]) for t in Turn if t.session.workspace is w and holds_lease(t)) or "free"
            )
            facts.append(Fact(f"lease{suffix}", holder + ", fenced" * is_fenced(w), is_fenced(w)))
            live = [e for e in Execution if e.turn.session.workspace is w and has_live_writer(e)]
            facts.append(
                Fact(
                    f"writers{suffix}",
                    ", ".join(map(_writer, live)) or "none",
                    not all(holds_lease(e.turn) for e in live),
                )
            )
        return facts

    def culprit(self, property: str, entity: Entity) -> Entity:
        return situations.culprit(property, entity) if isinstance(entity, Turn) else entity

    def situation(self, property: str, entity: Entity) -> str:
        if isinstance(entity, Turn):
            return situations.situation(property, entity)
        return super().situation(property, entity)

    def awaited(self, property: str, entity: Entity) -> Sequence[situations.Awaited] | None:
        return situations.awaited(property, entity) if isinstance(entity, Turn) else None

    def breach(self, property: str, taken: TakenStep) -> str:
        return situations.breach(property, taken)

    def recipe(self, played: Sequence[TakenStep], scenario: Scenario) -> Sequence[str]:
        return list(recipes.recipe(played, scenario, self.problem.model.members(Route)))


NARRATOR = Words
