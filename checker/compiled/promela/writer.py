"""Lays out the Promela file: one process, with one `d_step` for each step and choice of arguments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

from quiesce.checker import ir
from quiesce.checker.analysis.narrowing import Narrowed, narrow
from quiesce.checker.compiled.promela.bodies import Bodies, branch, indented
from quiesce.checker.compiled.promela.guards import Outcome, outcome, spent
from quiesce.checker.compiled.promela.terms import Term, View, count_of, every, named, negated, size, some
from quiesce.checker.errors import QuiesceError
from quiesce.checker.language import Fair
from quiesce.checker.problem import Problem

MAX_GUARD = 200_000
MAX_INSTANCES = 20_000
MAX_LINES = 1500
"""Spin allows about two thousand statements in a `d_step`. A longer body is `atomic`, which is slower."""
SKIPS_AT_ONCE = 100
Class = tuple[int, tuple[int, ...]]

HEADER = """\
/* Written by quiesce export promela: {title}.
 *
 *   spin -a FILE && cc -O2 {flags} -o pan pan.c && ./pan {options} -m1000000
 *
 * {reading}
 * A failed assertion of enough_slots means that the scope is too small to tell.
 * Spin prints "errors: 0" after a search that it cut short too, so read its warnings.
 */
"""
SAFETY = {
    "flags": "-DSAFETY -DNOREDUCE",
    "options": "-c0",
    "reading": "A failed assertion names its property.\n"
    ' * "states, stored" is the count of quiesce check --no-reduce --no-symmetry.',
}
LIVENESS = {
    "flags": "-DNOREDUCE",
    "options": "-a",
    "reading": "An acceptance cycle is a fair behaviour that misses its goal. Fairness is built in: do not add -f.",
}


def to_promela(problem: Problem, properties: Sequence[str]) -> str:
    """Safety properties become assertions. Liveness properties add a monitor, and with it further states."""
    return "\n".join(_Writer(narrow(problem), properties).lines()) + "\n"


@dataclass(frozen=True)
class _Instance:
    title: str
    group: Class | None
    exists: Term
    body: ir.Block


def _d_step(guard: Term, body: list[str]) -> list[str]:
    return ["d_step {" if len(body) <= MAX_LINES else "atomic {", f"  {guard} ->", *indented(body or ["skip;"]), "};"]


def _option(title: str, guard: Term, body: list[str]) -> list[str]:
    return [f":: /* {title} */", *indented(_d_step(guard, body))] if guard != 0 else []


def _unsigned(name: str, largest: int) -> str:
    return f"unsigned {name} : {max(largest.bit_length(), 1)};"


class _Writer:
    def __init__(self, narrowed: Narrowed, properties: Sequence[str]) -> None:
        self.narrowed, self.problem = narrowed, narrowed.problem
        self.view, self.bodies = View(narrowed, {}), Bodies(narrowed, properties)
        self.live = any(map(self.problem.model.is_liveness, properties))
        self.watched = [
            (g, slot) for g in narrowed.goals if g.property in properties for slot in self.view.slots(g.sort)
        ]
        self.instances = list(self._instances())
        self.enabled: dict[Class, Term] = {}
        for instance in self.instances if self.live else ():
            if instance.group and (free := some(self._outcome(instance, faults=False))) != 0:
                self.enabled[instance.group] = some((self.enabled.get(instance.group, 0), free))
        self.numbers = {group: number for number, group in enumerate(self.enabled)}
        steps = self.problem.model.steps
        self.strong = [group for group in self.enabled if self.problem.fairness(steps[group[0]]) is Fair.STRONG]

    def _instances(self) -> Iterator[_Instance]:
        choices = {
            index: list(map(self.narrowed.choices, step.parameters)) for index, step in self.narrowed.steps.items()
        }
        if sum(prod(map(len, ranges)) for ranges in choices.values()) > MAX_INSTANCES:
            raise QuiesceError(f"scope {self.problem.scope.name} has too many entities to write as Promela")
        for index, step in self.narrowed.steps.items():
            for arguments in product(*choices[index]):
                given = list(zip(step.parameters, arguments, strict=True))
                slots = [(p.type.sort, value) for p, value in given if isinstance(p.type, ir.RefType)]
                shown = (p.type.members[v].name if isinstance(p.type, ir.EnumType) else str(v) for p, v in given)
                fair = self.problem.fairness(step) is not Fair.NO
                yield _Instance(
                    f"{step.name}({', '.join(shown)})",
                    (index, tuple(slot for _, slot in slots)) if fair else None,
                    every(self.view.exists(*slot) for slot in slots),
                    self.narrowed.instance(step, arguments),
                )

    def _outcome(self, instance: _Instance, faults: bool = True) -> Outcome:
        found = outcome(self.narrowed, instance.body, faults=faults)
        if sum(map(size, found)) > MAX_GUARD:
            raise QuiesceError(
                f"{instance.title} is too intricate to write as Promela; put its require() calls earlier"
            )
        return Outcome(*(every((instance.exists, term)) for term in found))

    def lines(self) -> Iterator[str]:
        options = list(self._options()) or [":: false;"]
        loop = list(self._monitored(options)) if self.live else options
        contract, scope = self.problem.contract, self.problem.scope
        title = f"{' + '.join((contract.name, *contract.changes))} in {' + '.join((scope.name, *scope.added))}"
        yield HEADER.format(title=title.replace("*/", "* /"), **(LIVENESS if self.live else SAFETY))
        yield from self._declarations()
        yield from ("", "active proctype protocol() {", "end:", "  do", *indented(loop), "  od", "}")

    def _declarations(self) -> Iterator[str]:
        yield "/* An entity in slot n is at index n - 1, and 0 is no entity. A field that never varies is left out. */"
        for sort, slots in self.narrowed.sizes.items():
            varying = {name: values for (owner, name), values in self.narrowed.values.items() if owner == sort}
            fields = [_unsigned(named(name), values[-1]) for name, values in varying.items() if len(values) > 1]
            if fields:
                yield from (f"typedef {named(sort)}type {{", *indented(fields), "};")
                yield f"{named(sort)}type {named(sort)}all[{slots}];"
            yield _unsigned(count_of(sort), slots)
        yield from (_unsigned(spent(budget), count) for budget, count in self.narrowed.budgets.items())
        if self.live:
            yield f"{_unsigned('watched', len(self.watched))} /* The goal and entity that stay unmet from now on. */"
            yield f"{_unsigned('owed', len(self.enabled))} /* The fairness class to be taken, or disabled, next. */"
            yield from (f"bit shunned{self.numbers[group]};" for group in self.strong)
        yield from (f"hidden byte {name};" for name in sorted({"enough_slots", *self.bodies.temporaries}))

    def _options(self) -> Iterator[str]:
        overflows = []
        for instance in self.instances:
            found = self._outcome(instance)
            overflows.append(found.overflows)
            body = self.bodies.block(instance.body) if found.happens != 0 else []
            if instance.group in self.numbers:
                body += branch(f"watched && owed == {self.numbers[instance.group]}", ["owed++;"], [])
            if body:
                yield from _option(instance.title, found.happens, body)
        yield from _option("a step needs a free slot", some(overflows), ["enough_slots = 0;", "assert(enough_slots);"])

    def _pending(self, goal: ir.Goal, slot: int) -> Term:
        view = View(self.narrowed, {goal.variable.name: slot})
        return every((view.exists(goal.sort, slot), view.term(goal.when), negated(view.term(goal.holds))))

    def _monitored(self, options: list[str]) -> Iterator[str]:
        """Guess when a goal starts to stay unmet. From then on, accept each time that every class has had its due.

        A weak class has it when taken or disabled. A strong one has it when taken, or once it is shunned, which is a
        guess that it is never enabled again. A wrong guess blocks.
        """
        pending = [self._pending(goal, slot) for goal, slot in self.watched]
        unmet = some(("!watched", *(every((f"watched == {n}", term)) for n, term in enumerate(pending, 1))))
        kept = (some((f"!shunned{self.numbers[group]}", negated(self.enabled[group]))) for group in self.strong)
        yield f":: {every((unmet, *kept))} ->"
        skips = [
            branch(
                every((f"owed == {n}", f"shunned{n}" if g in self.strong else negated(self.enabled[g]))),
                ["owed++;"],
                [],
            )
            for g, n in self.numbers.items()
        ]
        for first in range(0, len(skips), SKIPS_AT_ONCE):
            part = [line for skip in skips[first : first + SKIPS_AT_ONCE] for line in skip]
            yield from indented(_d_step("true", branch("watched", part, [])))
        for number, ((goal, slot), term) in enumerate(zip(self.watched, pending, strict=True), 1):
            title = f"watch {named(goal.property)[:-1]} for {goal.sort} {slot}"
            options += _option(title, every(("!watched", term)), [f"watched = {number};"])
        for number in map(self.numbers.__getitem__, self.strong):
            options += _option("shun a strong class", f"watched && owed == {number}", [f"shunned{number} = 1;"])
        options += (f":: watched && owed == {len(self.enabled)} ->", "accept_unmet:", "  owed = 0;")
        yield from indented(("end_blocked:", "if", *options, "fi;"))
