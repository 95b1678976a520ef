"""Puts the model together. Every file in a listed folder is part of it."""

from quiesce.checker.language import Definition

from . import bounds, broker, coordinator, environment, harness, operator, properties, proposals, routes, values
from .environment import users
from .rules import rules
from .state import Binding, Execution, Owner, Session, Turn, Workspace

DEFAULT_CONTRACT = "landed"
RECOMMENDED_CONTRACT = "recommended"

DEFINITION = Definition(
    sorts=(Owner, Workspace, Session, Turn, Execution, Binding),
    # Of two stories that are equally short, the one whose steps come earlier here is told.
    modules=(values, routes, users, coordinator, harness, broker, operator, proposals, environment, bounds, properties),
    rules=rules,
    options=bounds.world,
)
