"""Reads what a model declares: types, fields, settings, and the source of its functions."""

import ast
import inspect
import linecache
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any

from quiesce.checker import ir, language
from quiesce.checker.errors import ModelError

MAX_MEMBERS = 255  # A value is one byte of a state.


def location(file: str, line: int) -> ir.Location:
    """Only the folder and the name, so that no result holds a path of the machine."""
    return ir.Location("/".join(Path(file).parts[-2:]), line)


@cache
def enum_type(python: type[Enum]) -> ir.EnumType:
    return ir.EnumType(python, tuple(python))


def type_of(annotation: object) -> ir.Type | None:
    """The language's type for an annotation, if it has one."""
    if annotation is bool:
        return ir.BOOL
    if isinstance(annotation, language.Sort):
        return ir.RefType(annotation.__name__)
    if isinstance(annotation, type) and issubclass(annotation, Enum) and len(annotation) <= MAX_MEMBERS:
        return enum_type(annotation)
    if typing.get_origin(annotation) in (UnionType, typing.Union):
        others = [part for part in typing.get_args(annotation) if part is not NoneType]
        if len(others) == 1 and isinstance(others[0], language.Sort):
            return ir.RefType(others[0].__name__, optional=True)
    return None


NONE = ir.Const(0, ir.RefType("", optional=True))


def constant(value: object) -> ir.Const | None:
    if value is None:
        return NONE
    if isinstance(value, bool):
        return ir.Const(int(value), ir.BOOL)
    if isinstance(value, Enum):
        type_ = enum_type(type(value))
        return ir.Const(type_.members.index(value), type_)
    return None


def describe(type_: ir.Type) -> str:
    if isinstance(type_, ir.RefType):
        return " | ".join(filter(None, [type_.sort, "None" if type_.optional else ""]))
    return type_.python.__name__ if isinstance(type_, ir.EnumType) else "bool"


def _class_error(python: type, message: str) -> ModelError:
    return ModelError(f"{location(inspect.getfile(python), inspect.getsourcelines(python)[1])}: {message}")


def read_sort(python: type[language.Entity], known: tuple[type[language.Entity], ...]) -> ir.Sort:
    names = {sort.__name__: sort for sort in known}
    fields = {}
    for name, annotation in typing.get_type_hints(python, localns=names).items():
        type_ = type_of(annotation)
        if type_ is None or (isinstance(type_, ir.RefType) and type_.sort not in names):
            raise _class_error(python, f"field {name} must be a bool, an Enum or one of the model's entities")
        declared = vars(python).get(name)
        ghost = isinstance(declared, language.Ghost)
        default = None
        if name in vars(python):
            value = constant(declared.default if isinstance(declared, language.Ghost) else declared)
            if value is None or not (value.type == type_ or (value is NONE and getattr(type_, "optional", False))):
                raise _class_error(python, f"the default of {name} is not a {describe(type_)}")
            default = value.value
        fields[name] = ir.Field(name, type_, default, ghost)
    return ir.Sort(python.__name__, fields, python)


def read_settings(group: language.Settings) -> dict[str, ir.SettingSpec]:
    specs = {}
    for name, setting in vars(type(group)).items():
        if isinstance(setting, language.Setting):
            default = constant(setting.about.default)
            if default is None or isinstance(default.type, ir.RefType):
                raise _class_error(type(group), f"{name} must be a bool or an Enum")
            specs[name] = ir.SettingSpec(name, default.type, setting.about)
    return specs


@dataclass(frozen=True)
class Source:
    """One function, parsed."""

    function: Callable[..., Any]
    node: ast.FunctionDef
    body: list[ast.stmt]
    parameters: Mapping[str, ir.Type]
    result: ir.Type | None

    def at(self, node: ast.stmt | ast.expr) -> ir.Location:
        return location(self.function.__code__.co_filename, node.lineno)

    def error(self, node: ast.stmt | ast.expr, message: str) -> ModelError:
        return ModelError(f"{self.at(node)}: {message}")


@cache
def _functions(text: str) -> dict[int, ast.FunctionDef]:
    """A module's top-level functions by first line, which is where their code objects start."""
    nodes = (node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef))
    return {min([node.lineno, *(d.lineno for d in node.decorator_list)]): node for node in nodes}


@cache
def read_function(function: Callable[..., Any]) -> Source:
    code = function.__code__
    where = location(code.co_filename, code.co_firstlineno)
    linecache.checkcache(code.co_filename)
    node = _functions("".join(linecache.getlines(code.co_filename))).get(code.co_firstlineno)
    if node is None:
        raise ModelError(f"{where}: {function.__name__} must be defined with def, at the top level of a file")
    if node.args.vararg or node.args.kwarg or node.args.kwonlyargs or node.args.posonlyargs or node.args.defaults:
        raise ModelError(f"{where}: {function.__name__} may have only plain parameters, without defaults")
    hints = inspect.get_annotations(function, eval_str=True)
    parameters = {}
    for argument in node.args.args:
        type_ = type_of(hints.get(argument.arg))
        if type_ is None:
            raise ModelError(f"{where}: parameter {argument.arg} must be annotated as a bool, an Enum or an entity")
        parameters[argument.arg] = type_
    body = node.body[1:] if ast.get_docstring(node) is not None else node.body
    return Source(function, node, body, parameters, type_of(hints.get("return")))
