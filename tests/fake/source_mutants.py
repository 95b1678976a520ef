"""Mutants of the Broker's source, made on its syntax trees. The fixtures are chosen with other mutants than these."""

import ast
import copy
from contextlib import contextmanager
from dataclasses import replace
from enum import Enum
from pathlib import Path

from quiesce.checker.lifting.declarations import declarations_of


def broker_functions(model):
    """Those in model/broker, and the questions in state.py that they ask."""
    sources = declarations_of(model.definition)._sources.values()
    files = {source.function: Path(source.bare.__code__.co_filename) for source in sources}
    ours = [source for source in sources if files[source.function].parent.name == "broker"]
    asked = {node.id for source in ours for node in ast.walk(source.node) if isinstance(node, ast.Name)}
    return ours + [s for s in sources if files[s.function].name == "state.py" and s.node.name in asked]


def parsed(text):
    return ast.parse(text, mode="eval").body


def tests_in(node):
    """Each condition, and each part of one."""
    for parent in ast.walk(node):
        if isinstance(parent, ast.If | ast.IfExp):
            yield parent.test
        elif isinstance(parent, ast.BoolOp):
            yield from parent.values
        elif isinstance(parent, ast.comprehension):
            yield from parent.ifs
        elif isinstance(parent, ast.Compare):
            yield parent


def changes(source):
    """Pairs of a node and what stands in its place."""

    def value_of(node):
        try:
            return eval(ast.unparse(node), source.bare.__globals__)
        except Exception:
            return None

    def spelled(members):
        return f"({''.join(f'{type(member).__name__}.{member.name},' for member in members)})"

    for test in dict.fromkeys(tests_in(source.node)):
        yield from ((test, parsed(text)) for text in ("True", "False"))
        if isinstance(test, ast.Compare) and isinstance(members := value_of(test.comparators[0]), tuple):
            for member in type(members[0]):
                others = [each for each in members if each is not member] + [member] * (member not in members)
                yield test.comparators[0], parsed(spelled(others))
    for node in ast.walk(source.node):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "Answer":
            yield node, parsed("Answer.ADMITTED")
        elif isinstance(node, ast.Return) and isinstance(node.value, ast.Constant):
            yield node.value, parsed(str(not node.value.value))
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            yield from [(node, ast.Pass())] * (ast.unparse(node.value.func) != "because")
        elif isinstance(node, ast.Assign | ast.AugAssign) and "." in ast.unparse(node).partition("=")[0]:
            yield node, ast.Pass()
            if isinstance(written := value_of(node.value), bool):
                yield node.value, parsed(str(not written))
            elif isinstance(written, Enum):
                yield from (
                    (node.value, parsed(spelled([each])[1:-2])) for each in type(written) if each is not written
                )


@contextmanager
def mutated(model, source, old, new):
    """While it lasts, the lifter reads the mutant."""
    import quiesce.model.values as values

    sources, names = declarations_of(model.definition)._sources, source.bare.__globals__
    lent = {name: value for name, value in vars(values).items() if name not in names}
    node = ast.fix_missing_locations(copy.deepcopy(source.node, {id(old): ast.copy_location(new, old)}))
    sources[source.function] = replace(source, node=node, body=node.body[-len(source.body) :], constants={})
    names |= lent
    try:
        yield f"{source.at(old)}: {ast.unparse(old)} -> {ast.unparse(new)}"
    finally:
        sources[source.function] = source
        for name in lent:
            del names[name]
