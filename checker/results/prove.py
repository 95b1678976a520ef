"""What the solver proved, and what it could not."""

from dataclasses import dataclass
from typing import Literal

from quiesce.checker.results.check import Assumed
from quiesce.checker.results.story import Change, Story

Verdict = Literal["proved", "violated", "vacuous", "unknown"]


@dataclass(frozen=True)
class Invariant:
    """Something true of every reachable state, on which a proof rests."""

    text: str
    """As it is stored."""
    words: str
    lemma: bool = False
    """It was written by hand, and `text` is its name."""


@dataclass(frozen=True)
class EntityState:
    name: str
    fields: tuple[tuple[str, str], ...]
    """Only those that matter to the failure."""


@dataclass(frozen=True)
class InductionFailure:
    """A step that breaks a claim, from a state that could be neither reached nor ruled out."""

    step: str
    doc: str
    arguments: tuple[tuple[str, str], ...]
    breaks: str
    """The property or the clause, in words."""
    before: tuple[EntityState, ...]
    after: tuple[EntityState, ...]
    changes: tuple[Change, ...]
    reached: bool = False
    """The state is reachable after all. Then what fails is a claim about a rank, and not the property."""


@dataclass(frozen=True)
class Ranking:
    """Why a liveness property holds: a measure that must fall until the goal is met."""

    rank: tuple[str, ...]
    """Its parts, the most significant first."""
    argument: tuple[str, ...] = ()
    """What was checked, a sentence each."""
    helpful: tuple[str, ...] = ()
    """The fair steps that lower it."""


@dataclass(frozen=True)
class Proof:
    name: str
    kind: Literal["safety", "liveness"]
    meaning: str
    verdict: Verdict
    unbounded: bool
    """The verdict was reached with no size fixed. A counterexample always has a size."""
    headline: str = ""
    scope: str = ""
    """The scope to which a bounded proof is confined, or in which the counterexample was found."""
    why: str = ""
    """For an unknown verdict, what stood in the way."""
    invariants: tuple[Invariant, ...] = ()
    discovered: int = 0
    """How many of the invariants were found in this run, and not taken from a stored proof."""
    obligations: int = 0
    """One for the initial state, and one for each step with each invariant and with the property."""
    framed: int = 0
    """How many of the obligations hold because the step writes nothing that they read. z3 checked the rest."""
    assumptions: tuple[Assumed, ...] = ()
    ranking: Ranking | None = None
    story: Story | None = None
    """For a violation: a reachable counterexample, replayed on the model's own functions."""
    failure: InductionFailure | None = None
    seconds: float = 0.0
    holds_in: tuple[str, ...] = ()
    """For an unknown verdict, the scopes in which a search of every state found no counterexample."""


@dataclass(frozen=True)
class ProveResult:
    contract: str
    meaning: str
    changes: tuple[str, ...]
    """The RULE=VALUE settings made on top of the contract."""
    scope: str
    """Empty unless one was asked for."""
    proofs: tuple[Proof, ...]
    command: str
    solver: str
    """Its name and version."""
    vacuity: str = ""
    """Why the proofs say nothing, if that is so."""

    @property
    def outcome(self) -> Verdict:
        """It decides both the last line and the exit status."""
        verdicts = {proof.verdict for proof in self.proofs}
        if "violated" in verdicts:
            return "violated"
        return "unknown" if "unknown" in verdicts or not verdicts else "vacuous" if self.vacuity else "proved"
