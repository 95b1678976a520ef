"""Writes a problem as Promela, so that Spin can confirm its states and verdicts."""

from quiesce.checker.compiled.promela.writer import to_promela

__all__ = ["to_promela"]
