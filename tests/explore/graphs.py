"""Writes a literal graph as a model, so that it goes through all that a real model does."""

import tempfile
from pathlib import Path

from quiesce.checker.catalog import Catalog
from quiesce.checker.explore.checking import Options, check

HEAD = """
import sys
from enum import Enum
from quiesce.checker.language import *

WORLD = Party("world", environment=True)
At = Enum("At", {{f"N{{n}}": str(n) for n in range({size})}})
Fault = Enum("Fault", {{"SLIP": "slip"}})

class Token(Entity):
    at: At = At.N0

@step(WORLD, Fair.NO)
def begins() -> None:
    require(room(Token), "it has begun")
    new(Token)

@eventually(Property("arrives", ""))
def arrives(t: Token) -> Claim:
    return Claim({when}, {goal})

@always(Property("avoids", ""))
def avoids(t: Token) -> Claim:
    return Claim({when}, not ({bad}))
"""
STEP = """
@step(WORLD, Fair.{fair})
def {name}(t: Token, to: At) -> None:
    require({edges}, "no such edge")
    {spend}t.at = to
"""
TAIL = """
DEFINITION = Definition((Token,), (sys.modules[__name__],))
DEFAULT_CONTRACT = "plain"
"""


def among(nodes):
    return " or ".join(f"t.at is At.N{node}" for node in nodes) or "False"


def judge(steps, goal=(), bad=(), when=None, faults=1, **options):
    """`steps` maps a name to its fairness and edges. The fairness FAULT makes a step spend one."""
    size = max(n for _, edges in steps.values() for edge in edges for n in (*edge, *goal, *bad, *(when or ()))) + 1
    text = HEAD.format(size=size, when="True" if when is None else among(when), goal=among(goal), bad=among(bad))
    for name, (fair, edges) in steps.items():
        allowed = " or ".join(f"(t.at is At.N{a} and to is At.N{b})" for a, b in edges) or "False"
        spend = "fault(Fault.SLIP)\n    " if fair == "FAULT" else ""
        text += STEP.format(name=name, fair=fair.replace("FAULT", "WEAK"), edges=allowed, spend=spend)
    budget = f'faults = [{{ kinds = ["slip"], count = {faults} }}]\n' if "fault(" in text else ""
    with tempfile.TemporaryDirectory() as name:
        files = {"protocol.py": text + TAIL, "contracts/plain.toml": "", "scopes/one.toml": budget + "sizes.Token = 1"}
        for path, content in files.items():
            (Path(name) / path).parent.mkdir(exist_ok=True)
            (Path(name) / path).write_text(content)
        catalog = Catalog.from_folder(Path(name))
        result = check(catalog, catalog.contract(), catalog.scopes(), None, Options(**options))
    return {found.name: found for found in result.properties}


def loop_of(found):
    story = found.failures[0].story
    return [beat.step for beat in story.beats[story.loop :]]
