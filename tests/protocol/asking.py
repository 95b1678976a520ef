"""Short ways to ask the shipped model a question."""

from dataclasses import replace

from quiesce.checker.catalog import Catalog
from quiesce.checker.explain.narrator import narration_of
from quiesce.checker.explore.checking import check
from quiesce.checker.explore.examining import Options, examine
from quiesce.checker.problem import Budget, Problem, parse_value

CATALOG = Catalog("quiesce.model")


def contract(text):
    """A name, then any RULE=VALUE settings."""
    name, *assignments = text.split()
    return CATALOG.contract(name).setting(CATALOG.model, *assignments)


def scope(name, *added, only=None, **changes):
    """A shipped scope with faults added, or with `only` these, and with sizes (capitalised) or options changed."""
    base = CATALOG.scope(name)
    sizes = {key: value for key, value in changes.items() if key in base.sizes}
    options = {
        key: parse_value(CATALOG.model.options[key], value) for key, value in changes.items() if key not in sizes
    }
    budgets = base.budgets if only is None else tuple(Budget(tuple(kinds.split("|")), 1) for kinds in only)
    changed = replace(base, sizes={**base.sizes, **sizes}, options={**base.options, **options}, budgets=budgets)
    return changed.adding(CATALOG.model, *added)


def alone(name, *added, **changes):
    """The scope with its first Session only."""
    return scope(name, *added, **{"Session": 1, "Turn": 1, **changes})


def explored(contract_text, in_scope, graph=True):
    problem = Problem(CATALOG.model, contract(contract_text), in_scope)
    return examine(problem, narration_of(CATALOG), Options(symmetry=False, reduce=False), graph)


def verdicts(findings, *names):
    return {name: findings.verdict(name) for name in names}


def stories(contract_text, in_scope, name):
    """The story of each distinct failure of one property, which must be violated."""
    (result,) = check(CATALOG, contract(contract_text), [in_scope], [name]).properties
    assert result.verdict == "violated"
    return [failure.story for failure in result.failures]


def spelled(arrow):
    return f"{arrow.route} {arrow.status} {arrow.code}".strip()


def calls(story, loop_only=False):
    beats = story.beats[story.loop :] if loop_only else story.beats
    return [spelled(arrow) for beat in beats for arrow in beat.arrows]


def steps(story):
    return [beat.step for beat in story.beats]
