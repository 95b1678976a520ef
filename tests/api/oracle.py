"""A brute-force judge of a native log of one Turn's Broker calls. It shares only the model's steps with the checker.

It keeps every state that the model could be in, with the fewest unlogged faults that lead there.
"""

from api.walks import QUIET, problem_for

from quiesce.checker.plain import Ref, World
from quiesce.checker.stepper import Stepper
from quiesce.model.routes import BROKER_PREFIX, Channel, Delivery

SIZES = (("Execution", 3), ("Binding", 2))
"""One owner at a time: a second one's calls would be in the log, which is complete for the Broker."""
DEATHS = ("owner-death", "harness-crash", "restart", "reboot")
"""A log that marks one owner's death would have marked another."""
DELIVERIES = {
    "answered": (Delivery.DELIVERED, Delivery.WORKER_FAILED),
    "reply-lost": (Delivery.LOST_REPLY,),
    "dropped": (Delivery.LOST_REQUEST,),
    "unknown": (Delivery.TIMED_OUT, Delivery.LOST_REQUEST, Delivery.LOST_REPLY),
}


class Oracle:
    def __init__(self, contract, max_faults):
        options = tuple((QUIET | {"clients": True}).items())
        self.stepper = Stepper(problem_for(contract, SIZES, options), budgeted=False, emissions=True)
        self.max_faults, self.known = max_faults, {}

    def fewest_faults(self, records):
        """How many unlogged faults it takes to show all the records; None if `max_faults` are not enough."""
        states, executions = {self.stepper.layout.initial: 0}, {}
        marks_crashes = any(record.get("kind") == "crash" for record in records)
        for record in records:
            if record["type"] != "header" and record.get("kind") != "restart":
                states = self._after(self._closure(states, DEATHS if marks_crashes else ()), record, executions)
        return min(states.values(), default=None)

    def _moves(self, state):
        if state not in self.known:
            moves = (move for move in self.stepper.successors(state) if move.target)
            self.known[state] = [
                (move, [shown for shown in move.emissions if shown["route"].channel is Channel.BROKER])
                for move in moves
            ]
        return self.known[state]

    def _closure(self, states, excluded):
        best, waiting = dict(states), list(states)
        while waiting:
            state = waiting.pop()
            for move, calls in self._moves(state):
                cost = best[state] + len(move.faults)
                unseen = not calls and not any(fault.startswith(excluded) for fault in move.faults)
                if unseen and cost <= self.max_faults and cost < best.get(move.target, cost + 1):
                    best[move.target] = cost
                    waiting.append(move.target)
        return best

    def _after(self, states, record, executions):
        if record["type"] == "sample":
            return {state: cost for state, cost in states.items() if self._holds(state, record, executions)}
        found = {}
        for state, cost in states.items():
            for move, calls in self._moves(state):
                if self._shows(move, calls, record, executions):
                    found[move.target] = min(cost, found.get(move.target, cost))
        return found

    def _shows(self, move, calls, record, executions):
        if record["type"] == "mark":
            name = self.stepper.problem.model.steps[move.step].name
            return name == {"crash": "owner_dies", "cancel": "cancels_turn"}[record["kind"]]
        if len(calls) != 1:
            return False
        shown, facts = calls[0], record["facts"]
        method, path = shown["route"].requests[0].split()
        if facts.get("executionCallId"):
            executions.setdefault(facts["executionCallId"], len(executions) + 1)
        named = next((name for name, slot in executions.items() if slot == shown["execution"]), None)
        path = BROKER_PREFIX + path.format(turn=facts["runtimeSessionId"], execution=named)
        if (method, path) != (record["method"], record["path"]) or facts.get("executionCallId", named) != named:
            return False
        said = (record.get("status"), record.get("code") or facts.get("status.state", ""))
        heard = "status" not in record or said == (shown["answer"].status, shown["answer"].code)
        return heard and shown["delivery"] in DELIVERIES[record["delivery"]]

    def _holds(self, state, record, executions):
        entities, facts = World(self.stepper.problem, state).entities, record["facts"]
        if record["kind"] == "lease":
            turn = entities.get(Ref("Turn", 1))
            return bool(turn and (turn.member or turn.session.workspace.holder)) == bool(facts["holderKey"])
        e = entities.get(Ref("Execution", executions.setdefault(facts["executionCallId"], len(executions) + 1)))
        return e is not None and (e.state.name, e.generation) == (facts["state"], min(facts["dispatchGeneration"], 2))
