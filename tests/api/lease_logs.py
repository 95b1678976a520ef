"""Drives the model as the lease rigs drive the real system, and writes what they would print."""

from dataclasses import dataclass, field

from api.call_logs import LABEL, compact, joined, spring_line
from api.history import Ids, capture, iso, rows
from api.walks import Walk

from quiesce.checker.plain import Ref
from quiesce.model.routes import Answer, Channel
from quiesce.model.state import is_unsettled

SHELL = 2
SIZES = {"Workspace": 2, "Session": 4, "Turn": 7, "Execution": 7, "Binding": 6}
OPTIONS = {"cancel": "never", "wakes": False, "clients": False}
REFUSALS = {
    Answer.RECOVERY_UNAVAILABLE: "Exact Hosted Shell operator recovery is unavailable.",
    Answer.IDENTITY_UNVERIFIED: "Local Runtime identity cannot be verified.",
    Answer.EVIDENCE_REFUSED: "Operator evidence is incomplete.",
}
COMPLETE = """begins retires_registration attests claims marks_lost abandons clears_holder releases_generation
    closes_audit""".split()


@dataclass
class Drill:
    """Sessions A, B and D share a Workspace, and C has its own. The operator attends to A's binding."""

    contract: str
    seed: int = 0
    lines: list = field(default_factory=list)
    turns: list = field(default_factory=list)
    """Each Turn's summary and its execution, if it had one."""
    commands: list = field(default_factory=list)
    """Each command's verb, whether it succeeded, and its output or refusal."""

    def __post_init__(self):
        self.walk, self.ids, self.sessions = Walk(self.contract, SIZES, OPTIONS), Ids(self.seed), {}

    def turn(self, letter, holds_pipe=False, writes=False):
        walk, began = self.walk, len(self.walk.moments)
        if letter not in self.sessions:
            first = not self.sessions
            walk.do("opens_session", 0 if first or letter == "C" else 1, int(not first))
            self.sessions[letter] = len(self.sessions) + 1
        elif not walk.do("sends_next_turn", self.sessions[letter]):
            body = '{"code":"hosted_turn_recovery_required"}'
            if is_unsettled(walk.entity("Session", self.sessions[letter]).turn):
                self.lines.append(f"{letter} turn: admit=409 {body} terminal=<none> recoveryBlocked=undefined ? ms")
            return
        walk.settle(SHELL, until=lambda: any(e.call.name == "SHELL_RUNNING" for e in rows(walk.world(), "Execution")))
        if holds_pipe or writes:
            walk.do("shell_forks", len(rows(walk.world(), "Execution")), 0, int(holds_pipe), int(writes))
        walk.settle(SHELL)
        world = walk.world()
        turn = world.entities[Ref("Session", self.sessions[letter])].turn
        terminal = {"COMPLETED": "turn_complete(end_turn)", "FAILED": "turn_error"}.get(turn.status.name, "<none>")
        summary = f"admit=202 terminal={terminal} recoveryBlocked={str(turn.blocked).lower()} 900 ms"
        self.turns.append((summary, next((e for e in rows(world, "Execution") if e.turn is turn), None)))
        self.lines.append(f"{letter} turn: {summary}")
        for shown in (shown for moment in walk.moments[began:] for shown in moment.outcome.emissions):
            endpoint, answer = shown["route"], shown["answer"]
            if endpoint.channel is Channel.BROKER and answer.status != 200:
                self.lines.append(f"      broker non-200: {endpoint.requests[0]} -> {answer.status} {answer.code}")

    def command(self, verb):
        walk, began = self.walk, len(self.walk.moments)
        if verb == "inspect":
            walk.do("operator_inspects", 1, 1)
        elif verb == "prepare":
            walk.do("operator_prepares", 1) or walk.do("operator_prepares_in_vain", 1, 1)
        else:
            walk.do("operator_writes_evidence", 1)
            [walk.do(f"complete_{name}", 1) for name in COMPLETE][0] or walk.do("completes_in_vain", 1, 0)
        for shown in (shown for moment in walk.moments[began:] for shown in moment.outcome.emissions):
            done = shown["answer"] is Answer.COMMAND_DONE
            output = self._output(verb) if done else REFUSALS[shown["answer"]]
            self.commands.append((verb, done, output))
            self.lines.append(f"  maint {verb}: exit={int(not done)} 900 ms -> {'' if done else 'REFUSED: '}{output}")

    def _output(self, verb):
        if verb != "inspect":
            return self.ids("recovery") if verb == "prepare" else "completed"
        world = self.walk.world()
        binding, (holder, runtime) = rows(world, "Binding")[0], self.ids.lease(world)
        unprepared = binding.audit.name == "NONE"
        return compact(
            {"bindingId": self.ids.of(world, binding), "generation": 1, "state": binding.state.name}
            | {"holderKey": holder, "runtimeSessionId": runtime, "eligibleForPrepare": unprepared}
            | {"recoveryId": None if unprepared else self.ids("recovery")}
        )

    def stop_worker(self):
        """Most drivers do not log this."""
        self.walk.do("operator_stops_worker", 1)

    def look(self):
        world, ids = self.walk.world(), self.ids
        binding, lease = rows(world, "Binding")[0], ids.lease(world)
        loss = {"NONE": "-", "PROCESS_EXIT": "registered-process-exit"}[binding.loss.name]
        stop = {"NONE": "-", "OPERATOR": f"operator-attested:{ids('recovery')}"}[binding.stop.name]
        short = ids.of(world, binding)[:8]
        self.lines.append(f"binding {short} gen=1 state={binding.state.name} v=4 opOwner=- loss={loss} stop={stop}")
        if lease:
            held_on = ids.of(world, rows(world, "Workspace")[0].holder.binding)[:8]
            self.lines.append(f"holder {lease[0][:12]}… (binding {held_on} gen=1 rsid={lease[1][:8]})")
        else:
            self.lines.append("holder <none> (binding <none> gen=0 rsid=<none>)")
        e = rows(world, "Execution")[0]
        cells = [ids("tool call"), e.state.name, *(cell or "NULL" for cell in capture(e)), ids.of(world, e)[:8], "NULL"]
        self.lines.append(f"  execution {' | '.join(cells)}")


def random_drill(random, contract, seed=0):
    drill = Drill(contract, seed)
    drill.turn("A", holds_pipe=random.random() < 0.8, writes=random.random() < 0.5)
    recovery = ["inspect", "prepare", "stop", "complete", "complete", "prepare"]
    for _ in range(random.randint(1, 10)):
        action = random.choice(["turn", "look", "early", "recover", "recover"])
        if action == "turn" and len(drill.turns) < 6:
            drill.turn(random.choice("ABCD"))
        elif action == "early":
            drill.command(random.choice(["inspect", "complete"]))
        elif action == "recover" and recovery:
            verb = recovery.pop(0)
            drill.stop_worker() if verb == "stop" else drill.command(verb)
        else:
            drill.look()
    return drill


def timed_log(drill):
    lines = [f"== {LABEL}: durable=true trusted=false", *drill.lines, "== generated end"]
    return joined(f"{iso(1000 * second)[11:23]} {line}" for second, line in enumerate(lines))


def bracketed_log(drill):
    """Only Turns that ran a Shell call, each as a Workspace of its own, with its manifest."""
    manifests = [(summary.replace(" ms", "ms"), *capture(e)) for summary, e in drill.turns if e]
    return joined(
        f"[COMMAND_{number}] {summary}; manifest {status}/{reason or 'null'} []"
        for number, (summary, status, reason) in enumerate(manifests)
    )


def command_output(drill):
    """The last command alone."""
    if not drill.commands:
        return ""
    _, done, output = drill.commands[-1]
    started = spring_line(0, "Starting WorkspaceRecoveryCommand v1", "WorkspaceRecoveryCommand")
    refusal = f"Caused by: java.lang.IllegalStateException: {output}"
    return joined([started, output, "----stderr----"] if done else [started, "----stderr----", refusal])


def recovery_driver(drill):
    about = {"bindingId": drill.ids(Ref("Binding", 1)), "recoveryId": drill.ids("recovery")}
    states = {"prepare": "fenced", "complete": "completed"}
    verbs = dict.fromkeys(verb for verb, done, _ in drill.commands if done and verb in states)
    return joined(f"OPERATOR_RECOVERY generated {verb} {compact(about | {'state': states[verb]})}" for verb in verbs)
