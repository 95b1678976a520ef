"""Lifts a model's plain functions to the intermediate form."""

from quiesce.checker.lifting.model import lift, lift_predicate

__all__ = ["lift", "lift_predicate"]
