"""Puts the model together. A new file of steps or properties must be listed here."""

from quiesce.checker.language import Definition

from . import (
    bindings,
    boundary,
    broker_client,
    coordinator,
    crashes,
    descendants,
    dispatch,
    harness,
    harness_cancel,
    harness_load,
    harness_turn,
    harness_wake,
    operator_complete,
    operator_prepare,
    properties,
    shortcuts,
    sweep,
    timers,
    users,
)
from .rules import rules
from .state import Binding, Execution, Owner, Session, Turn, Workspace
from .world import world

DEFAULT_CONTRACT = "landed"

DEFINITION = Definition(
    sorts=(Owner, Workspace, Session, Turn, Execution, Binding),
    modules=(
        users,
        coordinator,
        harness_turn,
        harness_load,
        harness_cancel,
        harness_wake,
        harness,
        dispatch,
        descendants,
        bindings,
        broker_client,
        operator_prepare,
        operator_complete,
        boundary,
        sweep,
        shortcuts,
        timers,
        crashes,
        properties,
    ),
    rules=rules,
    options=world,
)
