"""Behaviours of the model, chosen step by step by a `random.Random`, which Hypothesis may stand behind."""

from functools import cache

from quiesce.api.choosing import catalog_of
from quiesce.checker.explore.replay import replay
from quiesce.checker.explore.space import Action
from quiesce.checker.language import Fair
from quiesce.checker.plain import Ref, World
from quiesce.checker.problem import Budget, Problem, Scope, parse_value
from quiesce.checker.stepper import Stepper

CATALOG = catalog_of(None)
CALL_FAULTS = ("lost-request", "lost-reply", "time-out", "cut-stream", "store-read", "store-write", "worker-call")
QUIET = {"later_turns": False, "wakes": False, "operator": False, "clients": False, "shell_calls": False}
LEFT_OUT = {"prompts_in_vain", "public_cancel_calls"}
"""Requests of other clients, which no proxy before the coordinator would see."""
LEFT_OUT |= {"deadline_passes"}  # No writer here has a line for it, and the checker never assumes one.


def problem_for(contract, sizes, options, budgets=()):
    model = CATALOG.model
    values = {name: parse_value(model.options[name], value) for name, value in options}
    every_size = dict.fromkeys(model.sorts, 1) | dict(sizes)
    scope = Scope("walk", every_size, values, tuple(Budget(*budget) for budget in budgets))
    return Problem(model, CATALOG.contract(contract), scope)


@cache
def stepper_for(*description):
    return Stepper(problem_for(*description), emissions=True)


class Walk:
    def __init__(self, contract, sizes, options, budgets=()):
        self.contract = contract
        self.stepper = stepper_for(contract, tuple(sizes.items()), tuple(options.items()), tuple(budgets))
        self.problem = self.stepper.problem
        self.state, self.moments = self.problem.layout.initial, []

    def step_of(self, move):
        return self.problem.model.steps[move.step]

    def moves(self):
        found = self.stepper.successors(self.state)
        return [move for move in found if move.target and self.step_of(move).name not in LEFT_OUT]

    def take(self, move):
        self.moments += replay(self.problem, [Action(move.step, move.arguments)], self.state)
        self.state = move.target

    def do(self, name, *arguments):
        """Take a named step if it can happen. Its arguments are slots and value codes; any left out are the first."""
        for move in self.moves():
            if self.step_of(move).name == name and move.arguments[: len(arguments)] == arguments:
                self.take(move)
                return True
        return False

    def reliable(self, moves=None):
        steps = ((move, self.step_of(move)) for move in (self.moves() if moves is None else moves))
        return [move for move, step in steps if self.problem.fairness(step) is not Fair.NO and not move.faults]

    def world(self):
        return World(self.problem, self.state)

    def entity(self, sort, slot=1):
        return self.world().entities.get(Ref(sort, slot))

    def wander(self, random, length):
        """Mostly what can be relied on, so that a walk gets somewhere before its faults are spent."""
        for _ in range(length):
            moves = self.moves()
            reliable = self.reliable(moves)
            if not moves:
                break
            among = reliable if reliable and random.random() < 0.85 else moves
            among = [m for m in among if self.step_of(m).name != "model_answers" or m.arguments[1]] or among
            name = random.choice(sorted({self.step_of(move).name for move in among}))
            self.take(random.choice([move for move in among if self.step_of(move).name == name]))
        return self

    def settle(self, tool=0, until=lambda: False, retries=3, fault=None):
        """Reliable steps in turn, until none is left or the coordinator has tried `retries` times.

        The model asks for `tool` in its first round. `fault` strikes at its first chance.
        """
        last_taken, claims = {}, 0
        while not until():
            moves = self.moves()
            struck = [move for move in moves if move.faults == (fault,)]
            ready = [move for move in self.reliable(moves) if self._fits(move, tool)]
            busy = [move for move in ready if self.step_of(move).name != "claims_turn"]
            claims += not busy
            if not ready or claims > retries or len(self.moments) > 2000:
                break
            move = struck[0] if struck else min(busy or ready, key=lambda m: last_taken.get(m[:2], -1))
            fault = None if struck else fault
            last_taken[move[:2]] = len(self.moments)
            self.take(move)
        return self

    def _fits(self, move, tool):
        if self.step_of(move).name != "model_answers":
            return True
        world = self.world()
        turn = world.entities[Ref("Turn", move.arguments[0])]
        has_run = any(ref.sort == "Execution" and e.turn is turn for ref, e in world.entities.items())
        return move.arguments[1] == (0 if has_run else tool)


UNTOLD = dict.fromkeys(("closing", "background", "workflows", "kubernetes"), False)
"""No log format shows these."""


def free_walk(random, contract, sessions=1, deaths=1, faults=1):
    """Anything may happen in any order, and the walk stops anywhere."""
    sizes = {"Session": sessions, "Turn": sessions, "Execution": 2 * sessions, "Binding": 2 * sessions}
    budgets = ((("owner-death",), deaths), (CALL_FAULTS, faults))
    walk = Walk(contract, sizes, QUIET | {"tool_rounds": "two"} | UNTOLD, budgets)
    return walk.wander(random, random.randint(8, 70 * sessions))


def rig_walk(contract, point, cancel=False, fault=None, retries=3):
    """As the takeover rig drives it: park, kill, perhaps cancel, and wait for the replacement to come to rest."""
    options = QUIET | {"faults_hit": "replacement", "cancel": "before-replacement" if cancel else "never"}
    budgets = ((("owner-death",), 1), (CALL_FAULTS, 1))
    walk = Walk(contract, {"Execution": 2, "Binding": 2}, options, budgets)

    def parked():
        turn = walk.entity("Turn")
        dying = [move for move in walk.moves() if move.faults == (f"owner-death:{point}",)]
        return bool(dying) and turn.attempt.name == "STREAMING" and turn.phase.name != "WARM"

    walk.do("opens_session")
    assert walk.settle(tool=1, until=parked).do("owner_dies")
    return walk.settle(tool=1, retries=retries, fault=fault)
