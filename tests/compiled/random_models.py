"""Small random models, written as source so that the lifter and the plain functions take part."""

from strategies import RANDOMS

from quiesce.checker.catalog import Catalog
from quiesce.checker.problem import Budget, Contract, Problem, Scope

PRELUDE = """\
from __future__ import annotations
import sys
from enum import Enum
from quiesce.checker.language import *

WORLD = Party("world", environment=True)
Hue = Enum("Hue", "H0 H1 H2 H3 H4 H5 H6 H7 H8")
Way = Enum("Way", "W0 W1 W2")
Fault = Enum("Fault", {"X": "x", "Y": "y"})
"""
SORTS = """
class Box(Entity):
    open: bool = False
    item: Item | None = None

class Item(Entity):
    box: Box
    hue: Hue = Hue.{hue}
    peer: Item | None = None
{more}
class Rules(Settings):
    strict: bool = rule(True, "", "", "")

rules = Rules()

@step(WORLD, Fair.{fair})
def box_arrives() -> None:
    require(room(Box), "full")
    new(Box)

@step(WORLD, Fair.NO)
def item_arrives(b: Box) -> None:
    require(room(Item), "full")
    new(Item, box=b)

@step(WORLD, Fair.{fair})
def ripens(i: Item) -> None:
    require(i.hue is Hue.{hue}, "ripe")
    i.hue = Hue.{ripe}
"""
STAGES = """
@step(WORLD, Fair.{})
def advances(i: Item) -> None:
    require(i.stage is not Way.W2, "last")
    if i.stage is Way.W1:
        i.note = {}
        i.stage = Way.W2
    else:
        i.stage = Way.W1

@step(WORLD, Fair.{})
def returns(i: Item, slips: bool) -> None:
    require(i.stage is Way.W2, "not last")
    if slips:
        fault(Fault.X)
    elif i.note:
        i.box.open = {}
    i.stage = Way.W0

@step(WORLD, Fair.NO)
def hails(i: Item) -> None:
    require(not any(j.hailed for j in Item), "only once")
    i.hailed = True
    i.stage = {}
"""
ENDING = """
@always(Property("states", ""))
def states(i: Item) -> Claim:
    return Claim({}, {})

@always(Property("writes", ""), on_write=(Box, "open"))
def writes(b: Box, value: bool) -> Claim:
    return Claim(value, {})

@eventually(Property("items", ""))
def items(i: Item) -> Claim:
    return Claim({}, {})

@eventually(Property("boxes", ""))
def boxes(b: Box) -> Claim:
    return Claim(True, {})

def hue_of(i: Item) -> Hue:
    return i.hue

DEFINITION = Definition((Box, Item), (sys.modules[__name__],), rules)
"""
BUDGETS = (Budget(("x",), 1), Budget(("x", "y"), 2), Budget(("y",), 0))
TYPES = {"i": "Item", "j": "Item", "b": "Box", "maybe": "Item | None", "way": "Way", "flag": "bool"}


class Writer:
    FIELDS = ""

    def __init__(self, random):
        self.pick, self.random, self.serial = random.choice, random, 0
        self.hues = [f"H{n}" for n in random.sample(range(9), random.randint(2, 3))]

    def name(self, prefix):
        self.serial += 1
        return f"{prefix}{self.serial}"

    def hue(self):
        return f"Hue.{self.pick(self.hues)}"

    def entities(self, names):
        items = [name for name in names if name[0] in "ij"]
        return items, [name for name in names if name[0] == "b"] + [f"{item}.box" for item in items]

    def condition(self, names, depth=2):
        items, boxes = self.entities(names)
        options = [name for name in names if name.startswith(("flag", "rules"))]
        options += [f"way is Way.W{self.pick('012')}"] * 2 * ("way" in names)
        options += [f"(maybe is None or maybe.hue is {self.hue()})"] * ("maybe" in names)
        for box in boxes:
            options += [f"{box}.open", f"({box}.item is not None and {box}.item.hue is {self.hue()})"]
        for item in items:
            options += [f"{item}.hue is {self.hue()}", f"{item}.hue in ({self.hue()}, {self.hue()})"]
            options += [f"{item}.peer is {self.pick(['None', *items])}", f"{item}.hue is {self.pick(items)}.hue"]
        if depth and self.random.random() < 0.4:
            bound, sort = self.pick([(self.name("i"), "Item"), (self.name("b"), "Box")])
            options = [
                f"({self.condition(names, depth - 1)} {self.pick(['and', 'or'])} {self.condition(names, depth - 1)})",
                f"{self.pick(['any', 'all'])}({self.condition([*names, bound], depth - 1)} for {bound} in {sort})",
            ]
        return self.pick(["{}", "(not {})"]).format(self.pick(options))

    def block(self, names, depth):
        lines, names = [], list(names)
        for _ in range(self.random.randint(1, 3)):
            lines += self.statement(names, depth)
        return [f"    {line}" for line in lines]

    def statement(self, names, depth):
        items, boxes = self.entities(names)
        kind = self.pick(["store"] * 6 + ["if"] * 3 * bool(depth) + ["require", "fault", "local", "each", "new"])
        if kind == "if":
            ending = self.pick([[], ["    return"], ["else:", *self.block(names, depth - 1)]])
            return [f"if {self.condition(names)}:", *self.block(names, depth - 1), *ending]
        if kind == "require":
            return [f"require({self.condition(names)}, 'no')"]
        if kind == "fault":
            return [self.pick(["fault(Fault.X)", "fault(Fault.Y, way)" if "way" in names else "fault(Fault.Y)"])]
        if kind == "local":
            flag = self.name("flag")
            lines = [f"{flag} = {self.condition(names)}", f"if {self.condition(names)}:", f"    {flag} = not {flag}"]
            names.append(flag)
            return lines
        if kind == "each":
            each = self.name("i")
            return [
                f"for {each} in Item:",
                f"    if {each}.box is {self.pick(boxes)}:",
                f"        {each}.hue = {self.hue()}",
            ]
        if kind == "new":
            made, box = self.name("i"), self.pick(boxes)
            names.append(made)
            return [*self.pick([["require(room(Item), 'full')"]] * 3 + [[]]), f"{made} = new(Item, box={box})"]
        options = [f"{self.pick(boxes)}.open = {self.pick(['True', 'False', self.condition(names)])}"] * 2
        for item in items:
            options += [f"{item}.hue = {self.hue()}", f"{item}.hue = {self.pick(items)}.hue"]
            options += [f"{item}.hue = {self.hue()} if {self.condition(names)} else {self.hue()}"] * 2
            options += [self.pick([f"{item}.peer = {self.pick(items)}", f"{self.pick(boxes)}.item = {item}"])]
        return [self.pick(options)]

    def guard(self, names):
        return self.condition(names)

    def step(self):
        names = list(dict.fromkeys([self.pick("ib"), *self.random.sample(list(TYPES), self.pick([0, 0, 1, 2]))]))
        self.random.shuffle(names)
        head = f"def {self.name('step')}({', '.join(f'{name}: {TYPES[name]}' for name in names)}) -> None:"
        names.append("rules.strict")
        guard = f"    require({self.guard(names)}, 'no')"
        fair = self.pick(["NO", "WEAK", "WEAK", "STRONG"])
        return "\n".join([f"\n@step(WORLD, Fair.{fair})", head, guard, *self.block(names, 2), ""])

    def steps(self):
        return "".join(self.step() for _ in range(self.random.randint(3, 6)))

    def model(self):
        sorts = SORTS.format(hue=self.hues[0], ripe=self.hues[1], fair=self.pick(["NO", "WEAK"]), more=self.FIELDS)
        return PRELUDE + sorts + self.steps() + ENDING.format(*(self.condition([name]) for name in "iibiib"))


class StagedWriter(Writer):
    """Items go through stages. Their notes are mostly read at one stage, and their tallies hardly ever."""

    FIELDS = "    stage: Way = Way.W0\n    note: bool = False\n    tally: bool = False\n    hailed: bool = False\n"

    def way(self):
        return f"Way.W{self.pick('012')}"

    def condition(self, names, depth=2):
        items = self.entities(names)[0]
        if not items or self.random.random() < 0.7:
            return super().condition(names, depth)
        item, other = self.pick(items), self.pick(items)
        options = [f"({item}.stage is Way.W2 and {item}.note)", f"(not {item}.note or {item}.stage is not Way.W2)"] * 4
        options += [f"{item}.stage is {self.way()}", f"({other}.note if {item}.stage is Way.W2 else {item}.box.open)"]
        return self.pick([*options, f"({item}.stage is {self.way()} {self.pick(['and', 'or'])} {other}.note)"])

    def statement(self, names, depth):
        items, boxes = self.entities(names)
        if not items or self.random.random() < 0.4:
            return super().statement(names, depth)
        item, other, each = self.pick(items), self.pick(items), self.name("i")
        noting, moving = f"{other}.note = {self.condition(names)}", f"{item}.stage = {self.way()}"
        options = [[noting], [moving], [noting, moving], [moving, noting], [f"{item}.tally = not {other}.tally"]] * 2
        options += [[f"{item}.stage = Way.W1", f"{item}.note = True"], ["fault(Fault.X)", moving], ["fault(Fault.Y)"]]
        options += [[f"emit(shown={self.pick([f'{item}.tally', f'{item}.stage', self.condition(names)])})"]]
        options += [
            [
                f"for {each} in Item:",
                f"    if {each}.box is {self.pick(boxes)}:",
                f"        {each}.stage = {self.way()}",
            ]
        ]
        options += [
            [f"{item}.peer = {other}"],
            [f"if {item}.peer is not None:", f"    {item}.peer.stage = {self.way()}"],
        ]
        return self.pick(options)

    def steps(self):
        fair, other = self.random.choices(["NO", "WEAK", "STRONG"], k=2)
        stages = STAGES.format(fair, super().condition(["i"]), other, super().condition(["i"]), self.way())
        return stages + "".join(self.step() for _ in range(self.random.randint(1, 3)))

    def guard(self, names):
        items = self.entities(names)[0]
        return f"{self.pick(items)}.stage is {self.way()}" if items else super().guard(names)


def load(source, folder):
    folder.mkdir(exist_ok=True)
    (folder / "protocol.py").write_text(source)
    return Catalog.from_folder(folder).model


def random_problem(random, folder, writer=Writer, budgets=BUDGETS):
    model = load(writer(random).model(), folder)
    boxes, items = random.choice([(1, 2), (2, 2), (2, 2), (1, 3), (2, 1), (2, 0)])
    budgets = random.sample(budgets, random.randint(0, 2))
    scope = Scope("random", {"Box": boxes, "Item": items}, budgets=tuple(budgets))
    return Problem(model, Contract("random", {"strict": random.random() < 0.5}), scope)


GRAPH = """
class Token(Entity):
    at: Hue = Hue.H0

@step(WORLD)
def starts() -> None:
    require(room(Token), "started")
    new(Token)

@eventually(Property("arrives", ""))
def arrives(t: Token) -> Claim:
    return Claim(True, t.at is Hue.H{goal})

DEFINITION = Definition((Token,), (sys.modules[__name__],))
"""


def graph_problem(classes, goal, folder, tokens=1):
    """Tokens walk a literal graph from node 0. Each class is a strength, and a target for each node that enables it."""
    source = PRELUDE + GRAPH.format(goal=goal)
    for number, (strength, moves) in enumerate(classes):
        source += f"\n@step(WORLD, Fair.{strength})\ndef move{number}(t: Token) -> None:\n"
        source += "".join(
            f"    if t.at is Hue.H{a}:\n        t.at = Hue.H{b}\n        return\n" for a, b in moves.items()
        )
        source += "    require(False, 'not here')\n"
    return Problem(load(source, folder), Contract("graph", {}), Scope("graph", {"Token": tokens}))


randoms = RANDOMS
