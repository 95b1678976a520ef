"""How to bring a story about on the real rig, in the names of its `mode` and `fault` arguments."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from quiesce.checker.language.explaining import Scenario, TakenStep

from ..actors import Is
from ..broker.placement import workspace_is_on_kubernetes
from ..environment.shell import background_process_exits, shell_forks
from ..environment.users import CANCEL, answers_approval, closes_session, opens_session
from ..harness.approvals import turn_asks_approval
from ..harness.tools import model_asks_for_more
from ..harness.turn import deadline_passes, model_answers, model_fails
from ..harness.workflows import turn_is_a_workflow
from ..operator.prepare import operator_prepares
from ..routes import Route
from ..values import Storage, Tool

DEATH = "owner-death:"
CRASH_POINTS = {
    "between-turns": "between Turns",
    "first-round": "in the first model round",
    "before-checkpoint": "after the acquire and before the first checkpoint",
    "awaiting-approval": "while the Turn waits for an approval, with the lease",
    "in-flight": "in flight, with the execution PREPARED",
    "tool-running": "while the tool is dispatched or running",
    "in-flight-settled": "in flight, with the execution SETTLED and its result not journaled",
    "continuation": "in the continuation, after the result is journaled",
    "between-rounds": "after the model has taken the results, and before the next checkpoint",
    "before-release": "after the checkpoint turn_settled and before the release",
    "after-release": "after the release and before the terminal record",
    "after-terminal": "after the terminal record and before the Turn row ends",
    "added-step": "before a step that the extension adds",
}
MODES = {
    "in-flight": ("inflight", "swallow its :start"),
    "in-flight-settled": ("inflight-settled", "forward its :start and withhold the reply"),
    "continuation": ("continuation", "stall the model after the tool's result"),
    "first-round": ("first-round", "stall the model's first answer"),
}
"""The crash points at which the rig can park a Turn. It runs the settled one as a variant of `inflight`."""
RIG_FAULTS = {
    ("drive", ()): "none",
    ("drive", ("lost-reply:load",)): "drop-load-reply",
    ("drive", ("lost-reply:continue",)): "drop-continue-reply",
    ("drive", ("lost-request:load",)): "load-lost-once",
    ("drive", ("lost-request:start",)): "start-fail-once",
    ("drive", ("cut-stream",)): "cut-stream",
    ("cancel", ()): "db-cancel",
    ("cancel", ("lost-reply:cancel",)): "db-cancel-drop-reply",
    ("cancel", ("lost-request:status",)): "db-cancel-load-status-fail",
    ("cancel", ("store-read",)): "db-cancel-history-read-fail",
    ("cancel", ("store-write:terminal",)): "db-cancel-terminal-write-fail",
    ("cancel", ("lost-request:release",)): "db-cancel-release-fail",
}
KINDS = {
    "lost-request": ("{}-fail-once", "Answer {} with 503, without forwarding it"),
    "lost-reply": ("drop-{}-reply", "Forward {} and drop its reply"),
    "time-out": ("{}-time-out", "Hold {} until its caller gives up"),
    "worker-call": ("{}-worker-fail", "Fail the Broker's call to the worker during {}"),
    "store-write": ("{}-write-fail", "Answer all three tries of {} with 503"),
    "store-reply": ("drop-{}-reply", "Forward {} and drop the reply to all its tries"),
}
"""For a fault on a route: a name in the rig's style, and what to do."""
OTHER_FAULTS = {
    "worker-call": "Cut the Broker's connection to the worker during the tool call",
    "cut-stream": "Cut the open event stream",
    "store-read": "Answer one journal read with 503",
    "writer-loss": "Let the journal writer lease lapse",
    "harness-crash": "SIGKILL the Harness alone, and restart it",
    "half-open-stream": "Drop all packets of the event stream, then SIGKILL the Harness and restart it",
    "service-crash": "SIGKILL the JVM alone, and restart it",
    "give-up": "Answer the coordinator's requests with 503 until its retries run out, or one of them with 400",
    "revoked-grant": "Revoke the creator's grant on the Workspace",
    "worker-refusal": "Remove the working directory, so that the worker refuses the call",
    "result-write": "Take the database away while the Broker stores the result",
    "broker-crash": "SIGKILL the Broker alone, and restart it",
    "worker-crash": "SIGKILL the worker",
    "activation-replacement": "Have a second owner load the Session while the first lives",
    "claim-lapse": "SIGSTOP the Broker until its dispatch claim lapses",
    "restart": "Restart the whole service",
    "reboot": "Reboot the host",
    "operator-death": "SIGKILL the operator's complete",
}

SET_UPS: dict[object, str] = {
    operator_prepares: "Run the operator's prepare.",
    model_asks_for_more: "Have the model ask for one more call in the same round.",
    model_fails: "Have the model answer 500.",
    deadline_passes: "Let the Turn's deadline pass.",
    turn_asks_approval: "Use an approval mode that asks.",
    turn_is_a_workflow: "Have the Turn launch a workflow.",
    background_process_exits: "Kill the background process.",
    closes_session: "Close the Session.",
}


class RigRun(NamedTuple):
    mode: str
    """Empty where no owner dies."""
    fault: str
    exists: bool
    """Whether the rig has both today. If not, they are names in its style."""


def rig_run(scenario: Scenario) -> RigRun:
    deaths = [fault.removeprefix(DEATH) for fault in scenario.faults if fault.startswith(DEATH)]
    others = tuple(fault for fault in scenario.faults if not fault.startswith(DEATH))
    cancel = CANCEL in scenario.marks
    known = RIG_FAULTS.get(("cancel" if cancel else "drive", others))
    names = (KINDS[kind][0].format(route) if route else kind for kind, _, route in (f.partition(":") for f in others))
    mode = "+".join(MODES[point][0] if point in MODES else point for point in deaths)
    exists = known is not None and len(deaths) == 1 and deaths[0] in MODES
    return RigRun(mode, known or "db-cancel-" * cancel + "+".join(names), exists)


def request_of(route: Route) -> str:
    return route.requests[0].replace("{turn}", "{rs}").replace("{session}", "{id}").replace("{execution}", "{id}")


def recipe(played: Sequence[TakenStep], scenario: Scenario, routes: Sequence[Route]) -> Iterator[str]:
    """The instructions in the story's order, and then the rig's arguments."""
    owner, calls = 0, dict[Route, int]()
    for taken in played:
        if taken.step.function is shell_forks:
            yield f"Have the Shell call run `{_command(*map(bool, taken.arguments[1:]))}`."
        elif taken.step.function is opens_session and len(taken.before.entities):
            yield f"Open another Session on {'a new' if taken.arguments[0] is None else 'the same'} Workspace."
        elif taken.step.function is workspace_is_on_kubernetes and isinstance(storage := taken.arguments[1], Storage):
            yield f"Put the Workspace on Kubernetes, as {storage.value}."
        elif taken.step.function in (model_answers, model_asks_for_more) and taken.arguments[1] is Tool.BACKGROUND:
            yield "Have the model start `sleep 600` as a background Shell call."
        elif taken.step.function in SET_UPS:
            yield SET_UPS[taken.step.function]
        elif taken.step.function is answers_approval:
            yield f"{'Allow' if taken.arguments[1] else 'Deny'} the call."
        elif taken.step.tag == CANCEL:
            yield "Cancel the Turn" + (" before the replacement starts." if owner and not calls else ".")
        for shown in taken.outcome.emissions:
            if shown["route"] not in calls or Is.END_OF_REQUEST not in taken.step.facts:
                calls[shown["route"]] = calls.get(shown["route"], 0) + 1
        for fault in taken.outcome.faults:
            kind, _, detail = fault.partition(":")
            name = f"owner {letter(owner)}"
            if fault.startswith(DEATH):
                how = f" To park it there, {MODES[detail][1]}." if detail in MODES and not owner else ""
                yield f"SIGKILL {name} {CRASH_POINTS.get(detail, detail)}.{how}"
            elif detail and kind in KINDS:
                route = next(each for each in routes if each.value == detail)
                yield KINDS[kind][1].format(f"{name}'s {_ordinal(calls.get(route, 1))} {request_of(route)}") + "."
            else:
                yield f"{OTHER_FAULTS.get(fault, f'Inject {fault}')}."
            if fault.startswith(DEATH) or fault in ("restart", "reboot", "activation-replacement"):
                owner, calls = owner + 1, {}
    if (run := rig_run(scenario)).mode:
        yield f"That is mode {run.mode}, fault {run.fault}{'' if run.exists else ', which the rig does not have yet'}."


def letter(number: int) -> str:
    return chr(ord("A") + number % 26) * (number // 26 + 1)


def _ordinal(number: int) -> str:
    return ("first", "second", "third")[number - 1] if number < 4 else f"{number}th"


def _command(in_group: bool, holds_pipe: bool, writes: bool) -> str:
    work = "sh -c 'while :; do date >>log; sleep 1; done'" if writes else "sleep 600"
    return f"{'' if in_group else 'setsid '}{work}{'' if holds_pipe else ' >/dev/null 2>&1'} & echo ok"
