"""What happens after some steps, if nothing more fails and nobody does what they need not."""

from collections.abc import Sequence

from quiesce.checker.explore.findings import Findings
from quiesce.checker.explore.moves import Moves
from quiesce.checker.explore.reference import GraphSpace, Members
from quiesce.checker.explore.space import Action, Request
from quiesce.checker.language import Fair
from quiesce.checker.problem import Problem, State
from quiesce.checker.stepper import Transition

LIMIT = 5000
"""States. Past it, the findings have a shortfall."""


def onward(problem: Problem, lead: Sequence[Action], state: State) -> Findings[Members]:
    """`lead` goes from the initial state to `state`. A failure that is found is one of the whole problem too."""
    request = Request(max_states=LIMIT)
    space = _Onward(problem, request, lead, state)
    space.search()
    return Findings(space, request)


class _Forced(Moves):
    def successors(self, state: State) -> list[Transition]:
        found: list[Transition] = []
        for step, fairness in zip(self.stepper.steps, self.fairness, strict=True):
            if fairness is not Fair.NO:
                step(state, found.append)
        return [move for move in found if not move.faults]


class _Onward(GraphSpace):
    def __init__(self, problem: Problem, request: Request, lead: Sequence[Action], state: State) -> None:
        super().__init__(problem, request)
        self._moves, self._lead = _Forced(problem, {}), lead
        self._states, self._numbers = [state], {state: [0]}

    def path(self, node: int) -> list[Action]:
        return [*self._lead, *super().path(node)]
