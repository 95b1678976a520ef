"""The work behind `fixtures --against`: the fixtures, then drawn sequences, and the shortest that differs."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations
from tempfile import TemporaryDirectory

import hypothesis
from hypothesis import strategies
from hypothesis.configuration import set_hypothesis_home_dir

from quiesce.api.choosing import Chosen
from quiesce.api.fixtures import Fixtures, name_of
from quiesce.api.target import HttpTarget, check_token, loopback_url
from quiesce.api.trials import Differs, Stuck, Trials, Unjudged
from quiesce.checker.errors import QuiesceError
from quiesce.checker.mutation.walking import Path
from quiesce.checker.results.against import AgainstResult, Difference, LeftOut

SHORTENED = 4
"""How many of the sequences that differ are cut down."""
LONGEST_TAIL = 12


@dataclass(frozen=True)
class AgainstOptions:
    url: str
    token: str
    control: str | None
    sessions: Sequence[str]
    seed: int
    sequences: int


def against(chosen: Chosen, options: AgainstOptions, progress: Callable[[str], None]) -> AgainstResult:
    url, own_control = loopback_url(options.url, "--against"), chosen.catalog.needed_part("served").CONTROL
    control = options.control and loopback_url(options.control, "--control")
    if len(options.sessions) not in (0, 2) or len(set(options.sessions)) < len(options.sessions):
        raise QuiesceError("give --session twice, for two Sessions on one Workspace")
    target = HttpTarget(url, check_token(options.token), control, own_control)
    progress("choosing the fixtures")
    run, stopped = _Run(Trials(Fixtures(chosen), target, options.sessions)), ""
    try:
        run.fixtures(progress)
        progress("drawing sequences")
        run.drawn(options.seed, options.sequences)
    except Stuck as stuck:
        stopped = str(stuck)
    progress("cutting down what differs")
    return AgainstResult(
        url=url,
        contract=" ".join((chosen.contract.name, *chosen.contract.changes)),
        control=target.has_control,
        seed=options.seed,
        fixtures=run.ran,
        failed=tuple(run.failed),
        left_out=(*run.left_out, *(LeftOut(name, "a free Workspace") for name in run.waiting.values())),
        sequences=run.sequences,
        difference=run.shortest(),
        stopped=stopped,
    )


class _Run:
    def __init__(self, trials: Trials) -> None:
        self._trials, self._made = trials, trials.made
        names = {moves: name_of(self._made.steps(moves)) for moves in self._made.suite.paths}
        # A tool that never ends would hold the Workspace against all that come after it.
        self.waiting = dict(sorted(names.items(), key=lambda item: self._starts_a_tool(item[0])))
        self.ran = self.sequences = 0
        self.failed: list[str] = []
        self.left_out: list[LeftOut] = []
        self._runnable: list[Path] = [()]
        self._found: list[Differs] = []

    def _starts_a_tool(self, moves: Path) -> bool:
        return any(self._made.driver.actions[move].spelled.get("call") == "start" for move in moves)

    def fixtures(self, progress: Callable[[str], None]) -> None:
        for moves, name in list(self.waiting.items()):
            progress(f"{len(self.waiting)} fixtures to go")
            try:
                self._trials.run(moves)
                self._runnable.append(moves)
                self.ran += 1
            except Differs as differs:
                differs.difference = replace(differs.difference, source=name)
                self._found.append(differs)
                self.failed.append(name)
                self.ran += 1
            except Unjudged as needs:
                self.left_out.append(LeftOut(name, str(needs)))
            del self.waiting[moves]

    def drawn(self, seed: int, number: int) -> None:
        """All are drawn before any is sent, so that the seed alone decides them."""
        drawn: dict[Path, None] = {}

        @hypothesis.seed(seed)
        @hypothesis.settings(
            max_examples=max(number, 1),
            phases=[hypothesis.Phase.generate],
            database=None,
            deadline=None,
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(strategies.data())
        def draw(data: strategies.DataObject) -> None:
            drawn[self._walk(data)] = None

        with TemporaryDirectory() as folder:  # Or Hypothesis would leave its own in the user's.
            set_hypothesis_home_dir(folder)
            draw()
            set_hypothesis_home_dir(None)
        for moves in list(drawn)[:number]:
            try:
                self._trials.run(moves)
            except Differs as differs:
                self._found.append(differs)
            except Unjudged:
                continue
            self.sequences += 1

    def _walk(self, data: strategies.DataObject) -> Path:
        """The beginning of a fixture, for depth, and then moves that change something, any calls, and retries."""
        begun = data.draw(strategies.sampled_from(self._runnable))
        moves, state = list(begun[: data.draw(strategies.integers(0, len(begun)))]), self._made.graph.initial
        for _, edge in self._made.graph.walk(tuple(moves)):
            state = edge.result.target
        for _ in range(data.draw(strategies.integers(2, LONGEST_TAIL))):
            edges = [edge for edge in self._made.graph.leaving(state).values() if not self._trials.lacks(edge.move)]
            changing = [edge for edge in edges if edge.result.target != state]
            calls = [edge for edge in edges if self._made.machine.answers[edge.move]]
            repeats = [edge for edge in calls if edge.move in moves[-2:]]
            edge = data.draw(
                strategies.sampled_from(data.draw(strategies.sampled_from([changing, calls, repeats])) or calls)
            )
            moves.append(edge.move)
            state = edge.result.target
        return tuple(moves)

    def shortest(self) -> Difference | None:
        best = sorted({each.moves: each for each in self._found}.values(), key=lambda each: len(each.moves))[:SHORTENED]
        with suppress(Stuck):
            for at in range(len(best)):
                while shorter := self._shorter(best[at]):
                    best[at] = shorter
        return min(best, key=lambda each: len(each.moves)).difference if best else None

    def _shorter(self, found: Differs) -> Differs | None:
        """With any one or two steps left out."""
        places = range(len(found.moves))
        for gone in (*combinations(places, 1), *combinations(places, 2)):
            try:
                self._trials.run(tuple(move for at, move in enumerate(found.moves) if at not in gone))
            except Differs as differs:
                if len(differs.moves) < len(found.moves):
                    differs.difference = replace(differs.difference, source=found.difference.source)
                    return differs
            except Unjudged:
                pass
        return None
