"""What any claim that something happens in the end takes on trust, in plain words."""

from collections.abc import Iterable

from quiesce.checker import ir
from quiesce.checker.results.check import Assumed

FAULTS_STOP = Assumed("Faults stop", "after some moment nothing more crashes, and no more calls or writes fail")
FAIRNESS = Assumed("Fairness", "nothing stalls for ever: a component that can take its next step takes it in the end")


def of_liveness(relied_on: Iterable[ir.Step] = ()) -> list[Assumed]:
    """Of the steps that a proof relies on, each of the environment's is an assumption about the world."""
    sentences = ((step.actor.name, step.sentence) for step in relied_on if step.actor.environment)
    world = (Assumed(f"The {actor}", f"in the end, {text[0].lower()}{text[1:]}") for actor, text in sentences)
    return [FAULTS_STOP, FAIRNESS, *world]
