"""Compiles the engine's inner loops, which are written in a small part of Python: integers, arrays, `if`, loops, calls.

Integers are 64 bits wide and wrap. Comparisons are signed, and `>>` brings in zeros. No index is checked.
Kernels that share many arrays are the methods of a class that declares them. A caller passes those in place of `self`.
"""

import ast
import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from quiesce.checker.compiled.assembly import ALL, Function, Operand
from quiesce.checker.compiled.jit import Array, Library

Bytes = Array
Shorts = Array
Ids = Array
Words = Array
"""Arrays of unsigned numbers. A parameter's annotation gives their width."""
F = TypeVar("F", bound=Callable[..., int])
_BITS = {"Bytes": 8, "Shorts": 16, "Ids": 32, "Words": 64}
_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.LShift: "shl",
    ast.RShift: "lshr",
}
_COMPARISONS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "slt", ast.LtE: "sle", ast.Gt: "sgt", ast.GtE: "sge"}


def prefetch(array: Array, index: int) -> None:
    """Start to load an element that will be needed soon."""


def unrolled(count: int) -> range:
    """A range whose length is known when the kernel is compiled."""
    return range(count)


def not_inlined(kernel: F) -> F:
    """For a long or rare path, which would only slow the compiler down."""
    return kernel


def compile_kernels(*kernels: Callable[..., Any], **constants: int) -> Library:
    """`constants` take the place of the kernels' global names. A kernel that another calls is not for Python."""
    definitions = [(each, vars(sys.modules[kernel.__module__])) for kernel in kernels for each in _functions(kernel)]
    calls = (node.func for each, _ in definitions for node in ast.walk(each) if isinstance(node, ast.Call))
    called = {callee.id for callee in calls if isinstance(callee, ast.Name)}
    apart = {each.name for each, _ in definitions if each.decorator_list}
    texts = (_Kernel(each, names | constants, each.name in called, apart).text() for each, names in definitions)
    return Library("".join((*texts, "declare void @llvm.prefetch.p0(ptr, i32, i32, i32)\n")), has_variables=True)


def _functions(kernel: Callable[..., Any]) -> list[ast.FunctionDef]:
    definition = ast.parse(inspect.getsource(kernel)).body[0]
    if isinstance(definition, ast.ClassDef):
        _WithoutSelf(definition).visit(definition)
    return [node for node in ast.walk(definition) if isinstance(node, ast.FunctionDef)]


class _WithoutSelf(ast.NodeTransformer):
    """Turns a class's methods into functions of its arrays."""

    def __init__(self, definition: ast.ClassDef) -> None:
        fields = (node for node in definition.body if isinstance(node, ast.AnnAssign))
        self._arrays = [ast.arg(ast.unparse(field.target), field.annotation) for field in fields]

    def visit_arguments(self, node: ast.arguments) -> ast.AST:
        node.args[:1] = self._arrays
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Attribute):
            node.args[:0] = [ast.Name(array.arg, ast.Load()) for array in self._arrays]
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return ast.Name(node.attr, node.ctx)


class _Kernel:
    def __init__(self, definition: ast.FunctionDef, constants: dict[str, Any], internal: bool, apart: set[str]) -> None:
        self.definition, self.constants, self.internal, self.apart = definition, constants, internal, apart
        kinds = {argument.arg: ast.unparse(argument.annotation or argument) for argument in definition.args.args}
        self.arrays = {name: _BITS[kind] for name, kind in kinds.items() if kind != "int"}
        self.code = Function(definition.name, ", ".join(f"{'ptr' if n in self.arrays else 'i64'} %{n}" for n in kinds))
        names = (node for node in ast.walk(definition) if isinstance(node, ast.Name))
        integers = [name for name in kinds if name not in self.arrays]
        assigned = [node.id for node in names if isinstance(node.ctx, ast.Store)]
        self.variables = {name: self.code.do("alloca i64") for name in dict.fromkeys(integers + assigned)}
        for name in integers:
            self.code.store(self.variables[name], 0, f"%{name}")
        self.loops: list[tuple[str, str]] = []
        """Where `continue` and `break` go."""

    def text(self) -> str:
        self.block(self.definition.body)
        return self.code.text().replace("define", "define internal" if self.internal else "define", 1)

    def block(self, body: list[ast.stmt]) -> None:
        with self.code.scope():
            for node in body:
                self.statement(node)

    def statement(self, node: ast.stmt) -> None:
        code = self.code
        match node:
            case ast.Expr(value=ast.Constant()):
                pass
            case ast.Expr(value=ast.Call(func=ast.Name(id="prefetch"), args=[ast.Name(id=array), index])):
                address = code.address(f"%{array}", self.value(index), self.arrays[array])
                code.lines.append(f"call void @llvm.prefetch.p0(ptr {address}, i32 0, i32 3, i32 1)")
            case ast.Expr():
                self.value(node.value)
            case ast.Assign() | ast.AugAssign():
                value = self.value(node.value)
                if isinstance(node, ast.AugAssign):
                    value = code.op(_OPERATORS[type(node.op)], self.value(node.target), value)
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    array, position, bits = self.place(target)
                    code.store(array, position, value, bits)
            case ast.If():
                then, otherwise, joined = code.label(), code.label(), code.label()
                self.branch(node.test, then, otherwise)
                for label, body in ((then, node.body), (otherwise, node.orelse)):
                    code.start(label)
                    self.block(body)
                    code.jump(joined)
                code.start(joined)
            case ast.While():
                head, inside, done = code.label(), code.label(), code.label()
                code.jump(head)
                code.start(head)
                self.branch(node.test, inside, done)
                code.start(inside)
                self.loop_body(node.body, head, done)
            case ast.For(target=ast.Name(id=name), iter=ast.Call(func=ast.Name(id="unrolled"), args=[count])):
                for counter in range(int(self.value(count))):
                    code.store(self.variables[name], 0, counter)
                    self.block(node.body)
            case ast.For(target=ast.Name(id=name), iter=ast.Call(func=ast.Name(id="range"), args=[*start, stop])):
                first, last, done = (
                    self.value(start[0]) if start else 0,
                    code.op("sub", self.value(stop), 1),
                    code.label(),
                )
                with code.scope(), code.loop(first, last) as (register, again):
                    code.store(self.variables[name], 0, register)
                    self.loop_body(node.body, again, done, ends=False)
                code.jump(done)
                code.start(done)
            case ast.Continue() | ast.Break():
                code.jump(self.loops[-1][isinstance(node, ast.Break)])
                code.start(code.label())
            case ast.Return(value=ast.expr() as result):
                code.lines.append(f"ret i64 {self.value(result)}")
                code.start(code.label())
            case _:
                raise NotImplementedError(ast.unparse(node))

    def loop_body(self, body: list[ast.stmt], again: str, done: str, ends: bool = True) -> None:
        self.loops.append((again, done))
        self.block(body)
        self.loops.pop()
        if ends:
            self.code.jump(again)
            self.code.start(done)

    def branch(self, node: ast.expr, then: str, otherwise: str) -> None:
        code = self.code
        with code.scope():
            match node:
                case ast.BoolOp():
                    for operand in node.values[:-1]:
                        rest = code.label()
                        self.branch(operand, *((rest, otherwise) if isinstance(node.op, ast.And) else (then, rest)))
                        code.start(rest)
                    self.branch(node.values[-1], then, otherwise)
                case ast.Compare(ops=[operator], comparators=[right]):
                    sides = f"{self.value(node.left)}, {self.value(right)}"
                    code.branch(code.do(f"icmp {_COMPARISONS[type(operator)]} i64 {sides}"), then, otherwise)
                case _:
                    code.branch(code.compare("ne", self.value(node), 0), then, otherwise)

    def place(self, node: ast.expr) -> tuple[str, Operand, int]:
        match node:
            case ast.Name():
                return self.variables[node.id], 0, 64
            case ast.Subscript(value=ast.Name(id=array)):
                return f"%{array}", self.value(node.slice), self.arrays[array]
        raise NotImplementedError(ast.unparse(node))

    def value(self, node: ast.expr) -> Operand:
        match node:
            case ast.Constant(value=int() as number):
                return int(number)
            case ast.Name() if node.id not in self.variables:
                return int(self.constants[node.id]) & ALL
            case ast.BinOp():
                return self.code.op(_OPERATORS[type(node.op)], self.value(node.left), self.value(node.right))
            case ast.Call(func=ast.Name(id="int"), args=[number]):
                return self.value(number)
            case ast.Call(func=ast.Name(id=callee)):
                arguments = (
                    f"ptr %{a.id}" if isinstance(a, ast.Name) and a.id in self.arrays else f"i64 {self.value(a)}"
                    for a in node.args
                )
                inlining = "noinline" if callee in self.apart else "alwaysinline"
                return self.code.do(f"call i64 @{callee}({', '.join(arguments)}) {inlining}")
        return self.code.load(*self.place(node))
