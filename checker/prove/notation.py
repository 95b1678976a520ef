"""How a clause is written, read back, and put into words.

    never e: Execution, t: Turn | e.turn is not t and t.phase in (LOADING, RUNNING) and not e.started

After the bar comes the model language, with an enum's members named bare.
"""

import ast
import re
from collections.abc import Mapping

from quiesce.checker import folding, ir
from quiesce.checker.errors import QuiesceError
from quiesce.checker.prove.encoding import budget_of, unspent


class Unreadable(QuiesceError):
    """A clause that is not in the notation, or that names what the model does not have."""


def write(variables: tuple[ir.Var, ...], bad: ir.Expr) -> str:
    return f"never {', '.join(f'{v.name}: {_sort(v)}' for v in variables)} | {_Writer(False).text(bad)}"


def in_words(variables: tuple[ir.Var, ...], bad: ir.Expr) -> str:
    """The last condition is turned into a conclusion."""
    writer = _Writer(True)
    *premises, last = bad.operands if isinstance(bad, ir.And) else (bad,)
    claim = writer.text(folding.not_(last))
    if premises:
        claim = f"if {writer.text(folding.and_(*premises))}, then {claim}"
    return f"For every {' and '.join(f'{_sort(v)} {v.name}' for v in variables) or 'state'}: {claim}."


def value_names(type_: ir.Type) -> tuple[str, ...]:
    """Of a bool or an enum, by their codes."""
    return type_.names if isinstance(type_, ir.EnumType) else ("False", "True")


def expression(node: ir.Expr) -> str:
    return _Writer(False).text(node)


def _sort(variable: ir.Var) -> str:
    assert isinstance(variable.type, ir.RefType)
    return variable.type.sort


class _Writer:
    def __init__(self, words: bool) -> None:
        self.words = words

    def inner(self, node: ir.Expr) -> str:
        return f"({self.text(node)})" if isinstance(node, ir.And | ir.Or | ir.Choose) else self.text(node)

    def text(self, node: ir.Expr, positive: bool = True) -> str:
        no = "" if positive else "not "
        match node:
            case ir.Not():
                return self.text(node.operand, not positive)
            case ir.Same():
                return f"{self.inner(node.left)} is {no}{self.inner(node.right)}"
            case ir.Among():
                return self.among(node, positive)
            case ir.And() | ir.Or():
                joined = (" and " if isinstance(node, ir.And) else " or ").join(map(self.inner, node.operands))
                return joined if positive else f"not ({joined})"
            case ir.Choose():
                chosen = f"{self.inner(node.then)} if {self.inner(node.condition)} else {self.inner(node.otherwise)}"
                return chosen if positive else f"not ({chosen})"
            case ir.Exists() if self.words:
                return f"{'some' if positive else 'no'} {node.sort} {node.variable.name} has ({self.text(node.body)})"
            case ir.Exists():
                return f"{no}any({self.inner(node.body)} for {node.variable.name} in {node.sort})"
            case ir.Room():
                return (
                    f"there is {'' if positive else 'no '}room for a {node.sort}"
                    if self.words
                    else f"{no}room({node.sort})"
                )
            case ir.Setting() if counted := budget_of(node):
                if self.words:
                    amount = f"{'fewer than' if positive else 'at least'} {counted[1]}"
                    return f"the faults spent from the scope's budget {counted[0] + 1} are {amount}"
                return f"spent({counted[0]}) {'<' if positive else '>='} {counted[1]}"
            case ir.Read() if self.words and node.type == ir.BOOL:
                return f"{self.inner(node.entity)}.{node.field} is {str(positive).lower()}"
            case ir.Read():
                return f"{no}{self.inner(node.entity)}.{node.field}"
            case ir.Const(type=ir.EnumType(names=names)):
                return names[node.value]
            case ir.Const():
                return "None" if isinstance(node.type, ir.RefType) else str(bool(node.value) is positive)
            case ir.Var() | ir.Setting():
                return f"{no}{node.name}"

    def among(self, node: ir.Among, positive: bool) -> str:
        assert isinstance(node.operand.type, ir.EnumType)
        members = node.operand.type.names
        inside = [member for code, member in enumerate(members) if (code in node.values) is positive]
        outside = [member for member in members if member not in inside]
        listed = min(inside, outside, key=lambda names: len(names) or len(members) + 1)
        subject, no = self.inner(node.operand), "" if listed is inside else "not "
        if len(listed) == 1:
            return f"{subject} is {no}{listed[0]}"
        if self.words and no:
            return f"{subject} is neither {' nor '.join(listed)}"
        if self.words:
            return f"{subject} is {', '.join(listed[:-1])} or {listed[-1]}"
        return f"{subject} {no}in ({', '.join(listed)})"


def read(model: ir.Model, text: str, budgets: int = 0) -> tuple[tuple[ir.Var, ...], ir.Expr]:
    """The variables of a clause, and what is never true of them."""
    match = re.fullmatch(r"never ([^|]*)\|(.*)", text, re.DOTALL)
    if match is None:
        raise Unreadable("a clause is `never NAME: Sort, ... | CONDITION`")
    reader = _Reader(model, budgets)
    names = {name: reader.variable(name, sort) for name, sort in re.findall(r"(\w+): *(\w+)", match[1])}
    try:
        return tuple(names.values()), reader.typed(ast.parse(match[2].strip(), mode="eval").body, ir.BOOL, names)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise Unreadable(str(error)) from error


class _Reader:
    def __init__(self, model: ir.Model, budgets: int) -> None:
        self.model, self.budgets = model, budgets

    def variable(self, name: str, sort: str) -> ir.Var:
        if sort not in self.model.sorts:
            raise Unreadable(f"there is no sort {sort}")
        return ir.Var(name, ir.RefType(sort))

    def typed(self, node: ast.expr, type_: ir.Type, names: Mapping[str, ir.Var]) -> ir.Expr:
        found = self.expression(node, type_, names)
        if found.type != type_:
            raise Unreadable(f"{ast.unparse(node)} has the wrong type")
        return found

    def member(self, node: ast.expr, type_: ir.Type | None) -> int | None:
        listed = type_.names if isinstance(type_, ir.EnumType) else ()
        return listed.index(node.id) if isinstance(node, ast.Name) and node.id in listed else None

    def expression(self, node: ast.expr, wanted: ir.Type | None, names: Mapping[str, ir.Var]) -> ir.Expr:
        if wanted and (code := self.member(node, wanted)) is not None:
            return ir.Const(code, wanted)
        match node:
            case ast.Name() if node.id in names:
                return names[node.id]
            case ast.Constant(value=bool(value)):
                return folding.truth(value)
            case ast.Constant(value=None) if isinstance(wanted, ir.RefType):
                return ir.Const(0, wanted)
            case ast.Attribute():
                entity = self.expression(node.value, None, names)
                if isinstance(entity.type, ir.RefType):
                    if field := self.model.sorts[entity.type.sort].fields.get(node.attr):
                        return ir.Read(entity, entity.type.sort, field.name, field.type)
            case ast.UnaryOp(op=ast.Not()):
                return folding.not_(self.typed(node.operand, ir.BOOL, names))
            case ast.BoolOp():
                connect = folding.and_ if isinstance(node.op, ast.And) else folding.or_
                return connect(*(self.typed(part, ir.BOOL, names) for part in node.values))
            case ast.IfExp():
                then = self.expression(node.body, wanted, names)
                test, otherwise = self.typed(node.test, ir.BOOL, names), self.typed(node.orelse, then.type, names)
                return folding.choose(test, then, otherwise, then.type)
            case ast.Compare(
                ast.Call(ast.Name("spent"), [ast.Constant(int(budget))]),
                [ast.Lt() | ast.GtE() as operator],
                [ast.Constant(int(limit))],
            ) if budget < self.budgets and limit < 256:
                return unspent(budget, limit) if isinstance(operator, ast.Lt) else ir.Not(unspent(budget, limit))
            case ast.Compare(ops=[ast.Is() | ast.IsNot() | ast.In() | ast.NotIn() as operator], comparators=[right]):
                test = self.comparison(self.expression(node.left, None, names), right, names)
                return test if isinstance(operator, ast.Is | ast.In) else folding.not_(test)
            case ast.Call(ast.Name("room"), [ast.Name(sort)]) if sort in self.model.sorts:
                return ir.Room(sort)
            case ast.Call(
                ast.Name("any"), [ast.GeneratorExp(body, [ast.comprehension(ast.Name(name), ast.Name(sort), [])])]
            ):
                variable = self.variable(name, sort)
                return folding.exists(variable, sort, self.typed(body, ir.BOOL, {**names, name: variable}))
        raise Unreadable(f"cannot read {ast.unparse(node)}")

    def comparison(self, left: ir.Expr, right: ast.expr, names: Mapping[str, ir.Var]) -> ir.Expr:
        if isinstance(right, ast.Tuple) and isinstance(left.type, ir.EnumType):
            # A member that the model has lost is left out: what remains may still be true.
            codes = (self.member(element, left.type) for element in right.elts)
            return folding.among(left, tuple(code for code in codes if code is not None))
        return folding.same(left, self.typed(right, left.type, names))
