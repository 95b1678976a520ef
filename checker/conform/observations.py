"""What a model says about a log. Its `logs` module has `read(run: Trace) -> Reading`, built from these types.

Observations and visibilities hold no ids and compare by value, so the thousandth repeat of a pattern in a log reuses
the search that was made for the first.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from quiesce.checker import ir
from quiesce.checker.conform.view import Editor, View
from quiesce.checker.language import Entity, Value
from quiesce.checker.results.conform import Storm
from quiesce.checker.stepper import Emission
from quiesce.traces.events import Source, Unjudged

MAX_ASSUMED = 3
"""More unseen faults than this between two `Settles` would explain anything."""

IdBinding = Mapping[str, Entity | None]
"""The entity in each role of an observation. An id whose role is left out is not compared."""
Possible = Mapping[str, Set[Value]]
"""The values that an `emit` can give each of its fields, entities aside."""


class Price(NamedTuple):
    """What an explanation takes on trust, the weightiest first."""

    faults: int = 0
    ghosts: int = 0
    """Entities that no log can show."""
    extras: int = 0
    """Ordinary work that this log does not show. It only breaks ties."""


FREE = Price()


@dataclass(frozen=True, eq=False)
class Kind:
    """What transitions have in common when they differ only in their entities."""

    step: ir.Step
    choices: Mapping[str, Value]
    """The parameters that are not entities."""
    faults: tuple[str, ...]
    emissions: tuple[Emission, ...]
    """Those of one such transition: its slots mean nothing."""


@dataclass(frozen=True)
class Observation:
    """What a line of a log says."""

    def describe(self) -> str:
        raise NotImplementedError

    def shows(self, fault: str) -> bool:
        """Whether the line is itself evidence of this fault, which then is not assumed."""
        return False

    def is_vague(self) -> bool:
        """Whether the line tells of a fault without saying which."""
        return False

    def is_partly_modelled(self) -> bool:
        """Whether the real system can write this line where the model cannot."""
        return False

    def concerns(self, step: ir.Step, emissions: Sequence[Possible]) -> bool:
        """Whether this step could have to do with the line."""
        return False


@dataclass(frozen=True)
class Emitted(Observation):
    """An emission happened. Each emission is one line of its channel, so it matches one such observation at most."""

    def fits(self, emission: Emission) -> bool:
        """By all but its entities."""
        raise NotImplementedError

    def id_binding(self, emission: Emission, after: View) -> IdBinding | None:
        return {}


@dataclass(frozen=True)
class Taken(Observation):
    """A step happened, even if the visibility would not permit it. One step may match several, of different classes."""

    def fits(self, kind: Kind) -> bool:
        raise NotImplementedError

    def id_binding(
        self, entities: Sequence[Entity | None], emissions: Sequence[Emission], before: View, after: View
    ) -> IdBinding | None:
        """`entities` are the step's reference parameters, as they are after it."""
        return {}


@dataclass(frozen=True)
class Holds(Observation):
    """Something is true of the state."""

    def id_bindings(self, view: View) -> Iterable[IdBinding]:
        """Each way in which it is true."""
        raise NotImplementedError

    def found(self, view: View) -> str:
        """What a sample of this state would have shown."""
        return ""


@dataclass(frozen=True)
class Settles(Holds):
    """The log is done with something: where unlogged steps can make this true for free, they are taken now."""


@dataclass(frozen=True)
class Visibility:
    """What may happen unlogged, on the way to one observation."""

    frozen: bool = False
    """Nothing may: the observation belongs to the same snapshot as the one before."""
    deferring: bool = True
    """Steps of other groups than the observation's can wait. Not so before something that would cut them short."""
    crowded: bool = False
    """Strands that this part leaves out may hold what is shared, at any moment."""

    def hides(self, emission: Emission) -> bool:
        """Whether the log would have no line for it."""
        return False

    def permits(self, kind: Kind) -> bool:
        """Whether such a step may happen with no `Taken` observation for it."""
        return True

    def assumes(self, fault: str) -> int | None:
        """How many assumed faults this one counts as; None if the log would have shown it."""
        return 1

    def surcharge(self, kind: Kind) -> Price:
        return FREE

    def is_eager(self, kind: Kind) -> bool:
        """Whether nothing in the log can tell when this step is taken, so that it is taken before any other."""
        return False

    def may_wait(self, kind: Kind) -> bool:
        """Whether this fair step can be left untaken at a sample for which the rig waited."""
        return False

    def shows_sharing(self) -> bool:
        """Whether each step that touches what is shared has a line, so that only a fault can stop others waiting."""
        return False

    def blind(self) -> Visibility:
        """The visibility in which to find the thread again after a deviation: as if nothing had been recorded."""
        return self


class Name(NamedTuple):
    """An id in a log. Within a `space`, equal ids are one entity and different ids are not."""

    role: str
    space: str
    id: str


class Placed(NamedTuple):
    """An observation at its place in a log."""

    observation: Observation
    visibility: Visibility
    span: tuple[int, int] = (0, 0)
    """The first and the last line of its group at which it can have happened."""
    names: tuple[Name, ...] = ()
    sources: tuple[Source, ...] = ()
    """The lines that show it. One with none is implied by the next that has some."""
    at: float | None = None
    since: int | None = None
    """It may have happened as soon as this many observations were complete. None: after the one before it."""
    skip: Price | None = None
    """The price of its not having happened at all; None if it must have."""
    waited: bool = False
    otherwise: Holds | None = None
    """A state in which what the line tells of changes nothing, so that it needs no step."""


class Policy:
    """How the entities of a log are grouped and recycled, and what its end must look like. Compared by value."""

    remedies: ClassVar[tuple[str, ...]] = ()
    """The faults that a rescue may use."""
    shared: ClassVar[int] = 0
    """A bit for each thing that strands take from each other."""

    def holdings(self, view: View) -> int:
        """What is held in a state. A bit outside `shared` means that it bears on other strands in some other way."""
        return 0

    def crowd(self, editor: Editor, held: int) -> None:
        """Add stand-ins for other strands, which hold these things."""

    def group(self, entity: Entity) -> Entity | None:
        """The entity that stands for all whose unlogged steps bear on this one's; None for what everybody shares."""
        return None

    def finished(self, view: View) -> Iterable[Entity]:
        """What can no longer matter, so that its slot can be used again."""
        return ()

    def judges(self, property: str, entity: Entity) -> bool:
        """Whether this kind of log decides a liveness property for this entity."""
        return True

    def unshown(self, property: str, entity: Entity | None) -> str:
        """Why the log cannot show that this property fails, if only the model says so. Safety has no entity."""
        return ""

    def awaits(self, property: str, entity: Entity) -> bool:
        """Whether a goal that is unmet, and can still be met, keeps the log from ending well."""
        return True

    def fenced(self, view: View) -> bool:
        """Whether the state is held up by design, so that a rescue is the intended way on."""
        return False

    def rescues(self, kind: Kind) -> bool:
        return False

    def describe(self, emission: Emission) -> str:
        return ", ".join(f"{name}={getattr(value, 'value', value)}" for name, value in emission.items())

    def standing(self, entity: Entity) -> str:
        """Where an entity is, as a clause."""
        return ""

    def unseen(self, kind: Kind) -> str:
        """The name, in a list of assumptions, of what a step with a surcharge brings in."""
        return kind.step.name


@dataclass(frozen=True)
class Part:
    """Lines that are searched together, from the model's initial state."""

    name: str
    script: Sequence[Placed]
    """In the order in which they were complete."""
    sizes: Mapping[str, int]
    policy: Policy
    options: Mapping[str, Value] = field(default_factory=dict)
    limit: Price = Price(MAX_ASSUMED)
    doubt: str = ""
    """Why the part is not judged whole, if it is not."""
    idle: str = ""
    """If it shows nothing that could have gone wrong: why it cannot pass."""
    ceiling: Mapping[str, int] = field(default_factory=dict)
    """The slots that it could need at most. A search that runs out of `sizes` is made again with more."""
    unexplained: str = ""
    """If the log shows no cause for a fence: why the part cannot pass by ending fenced, or by an unseen entity."""
    guesses: Callable[[Source], Iterable[Guess]] = lambda line: ()
    """The other readings that might explain a line which this one does not."""


@dataclass(frozen=True)
class Group:
    """Lines that bear on each other. Those of one strand meet the others only through what the policy shares."""

    part: Callable[[frozenset[int] | None], Part]
    """Of some strands; or of every line."""
    strands: int = 0
    separable: bool = False
    """The strands have every line between them."""
    loose: bool = False
    """Two strands need not share anything: the log does not say which do."""


class Guess(NamedTuple):
    """Something that a log does not say, taken the other way."""

    doubt: str
    """With the option that would state it."""
    reading: Callable[[], Reading]
    far_fetched: bool = False
    """It is tried only if no assumed faults explain the line."""
    trial: Part | None = None
    """For one of many guesses of a kind: it is dropped unless this fits with no fault assumed."""


@dataclass(frozen=True)
class Reading:
    groups: Sequence[Group]
    rules: Mapping[str, Value] = field(default_factory=dict)
    """What the log itself says of the configuration. It overrides any contract."""
    storms: tuple[Storm, ...] = ()
    unknown_routes: tuple[str, ...] = ()
    unjudged: tuple[Unjudged, ...] = ()
    """The lines that were read, and of which the parts hold nothing or not all."""
