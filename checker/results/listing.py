"""What a model offers: the names that the commands take."""

from dataclasses import dataclass

from quiesce.checker.results.check import Bounds, RuleInfo


@dataclass(frozen=True)
class Named:
    name: str
    meaning: str
    group: str = ""
    """A contract's group, or a property's kind."""
    bounds: Bounds | None = None
    """A scope's."""
    notes: tuple[str, ...] | None = None
    """A contract's."""


@dataclass(frozen=True)
class Listing:
    rules: tuple[RuleInfo, ...]
    contracts: tuple[Named, ...]
    default: str
    """The contract that is used where none is named."""
    scopes: tuple[Named, ...] = ()
    properties: tuple[Named, ...] = ()
    faults: tuple[str, ...] = ()
    describes: bool = False
    """The contracts were asked for by name."""
