"""Gives what a model declares its types: fields, settings, and the parameters of its functions."""

import ast
import inspect
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any

from quiesce.checker import ir
from quiesce.checker.errors import ModelError
from quiesce.checker.language import Definition, Entity, Family, Settings, UpTo
from quiesce.checker.language.state import Default, Setting, Sort
from quiesce.checker.lifting import integers
from quiesce.checker.lifting.contents import contents_of, root_of
from quiesce.checker.lifting.sources import error_at, location, syntax_of

MAX_MEMBERS = 255  # A value is one byte of a state.
NONE = ir.Const(0, ir.RefType("", optional=True))
TYPES = f"a bool, an Enum, an entity, or Annotated[int, UpTo(n)] with n up to {integers.LARGEST}"


def describe(type_: ir.Type) -> str:
    if isinstance(type_, ir.RefType):
        return " | ".join(filter(None, [type_.sort, "None" if type_.optional else ""]))
    if numbers := integers.range_of(type_):
        return f"a number from {numbers[0]} to {numbers[-1]}" if numbers[1:] else "a number"
    return type_.python.__name__ if isinstance(type_, ir.EnumType) else "bool"


@dataclass(frozen=True)
class Source:
    """One function, parsed."""

    function: Callable[..., Any]
    """As its file has it: decorated, if it is."""
    bare: Callable[..., Any]
    node: ast.FunctionDef
    body: list[ast.stmt]
    parameters: Mapping[str, ir.Type]
    defaults: Mapping[str, object]
    result: ir.Type | None
    added: bool
    constants: dict[ast.expr, ir.Expr] = field(default_factory=dict)
    """Those found so far. A helper is lifted again at each call, and these are most of its expressions."""

    def at(self, node: ast.stmt | ast.expr) -> ir.Location:
        return location(self.bare.__code__.co_filename, node.lineno)

    def error(self, node: ast.stmt | ast.expr, message: str, kind: type[ModelError] = ModelError) -> ModelError:
        error = kind(f"{self.at(node)}: {message}")
        error.in_extension = self.added
        return error


class Declarations:
    def __init__(self, definition: Definition) -> None:
        self.contents = contents = contents_of(definition)
        self.families = {root: ir.EnumType(root, tuple(members)) for root, members in contents.families.items()}
        self._enums: dict[type[Enum], ir.EnumType] = {}
        self.forgotten: set[tuple[str, Enum]] = set()
        """The sorts and memories of each `forget` that has been lifted."""
        self._sources: dict[Callable[..., Any], Source] = {}
        entities = [python for python in contents.classes if issubclass(python, Entity)]
        self._entities = {python.__name__: python for python in entities}
        names = dict.fromkeys(python.sort_name for python in entities)
        self.sorts = {name: self._sort([each for each in entities if each.sort_name == name]) for name in names}
        self.rules: dict[str, ir.SettingSpec] = {}
        self.options: dict[str, ir.SettingSpec] = {}
        for group in (python for python in contents.classes if issubclass(python, Settings)):
            self._settings(group)

    def enum_type(self, python: type[Enum]) -> ir.EnumType:
        if python not in self._enums:
            type_ = self.families.get(root_of(python)) if issubclass(python, Family) else None
            type_ = type_ or ir.EnumType(python, tuple(python))
            if len(python.__members__) != len(python):
                raise error_at(python, f"two members of {python.__name__} have the same value, which makes them one")
            if not 0 < len(type_.members) <= MAX_MEMBERS:
                raise error_at(python, f"{type_.python.__name__} must have from 1 to {MAX_MEMBERS} members")
            if not set(python) <= set(type_.members):
                raise error_at(python, f"{python.__name__} must stand at the top level of one of the model's files")
            self._enums[python] = type_
        return self._enums[python]

    def type_of(self, annotation: object) -> ir.Type | None:
        """The language's type for an annotation, if it has one."""
        if annotation is bool:
            return ir.BOOL
        if isinstance(annotation, Sort):
            return ir.RefType(annotation.sort_name)
        if isinstance(annotation, type) and issubclass(annotation, Enum):
            return self.enum_type(annotation)
        origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
        if origin is typing.Annotated and parts[0] is int and isinstance(parts[1], UpTo):
            return integers.type_of(0, parts[1].most) if 0 < parts[1].most <= integers.LARGEST else None
        others = [part for part in parts if part is not NoneType]
        if origin in (UnionType, typing.Union) and len(others) == 1 and isinstance(others[0], Sort):
            return ir.RefType(others[0].sort_name, optional=True)
        return None

    def constant(self, value: object) -> ir.Const | None:
        if value is None:
            return NONE
        if isinstance(value, bool):
            return ir.Const(int(value), ir.BOOL)
        if isinstance(value, Enum):
            type_ = self.enum_type(type(value))
            return ir.Const(type_.members.index(value), type_)
        return ir.Const(0, integers.type_of(value, value)) if isinstance(value, int) else None

    def _code(self, value: object, type_: ir.Type) -> int | None:
        if integers.range_of(type_):
            return value if type(value) is int and value in integers.range_of(type_) else None
        found = self.constant(value)
        fits = found and (found.type == type_ or (found is NONE and getattr(type_, "optional", False)))
        return found.value if found and fits else None

    def _annotations(self, declared: Callable[..., Any]) -> dict[str, Any]:
        try:
            return inspect.get_annotations(declared, locals=self._entities, eval_str=True)
        except Exception as error:
            raise error_at(declared, f"cannot read the annotations of {declared.__name__}: {error}") from error

    def _sort(self, classes: list[type[Entity]]) -> ir.Sort:
        root, fields = classes[0].__mro__[-3], dict[str, ir.Field]()
        for python in dict.fromkeys(base for each in classes for base in each.__mro__[-3::-1]):
            if not issubclass(python, root):
                raise error_at(python, f"there is already an entity {root.__name__}; to add fields to it, subclass it")
            annotations = self._annotations(python)
            if bare := [
                n for n, v in vars(python).items() if n[:2] != "__" and n not in annotations and not callable(v)
            ]:
                raise error_at(python, f"field {bare[0]} needs an annotation")
            for name, annotation in annotations.items():
                if name in fields:
                    raise error_at(python, f"{root.__name__} has a field {name} already")
                fields[name] = self._field(python, name, annotation)
                if python is not root and fields[name].default is None:
                    raise error_at(python, f"{name} needs a default, since other files create a {root.__name__}")
        leaves = tuple(each for each in classes if not any(each in other.__mro__[1:] for other in classes))
        python = root if leaves == (root,) else Sort(root.__name__, leaves, {})
        return ir.Sort(root.__name__, fields, typing.cast(type[Entity], python), self.contents.is_added(root))

    def _field(self, python: type, name: str, annotation: object) -> ir.Field:
        type_ = self.type_of(annotation)
        if type_ is None or (isinstance(type_, ir.RefType) and type_.sort not in self._entities):
            raise error_at(python, f"field {name} must be {TYPES}")
        declared = vars(python).get(name)
        declared = declared if isinstance(declared, Default) else Default(declared)
        default = self._code(declared.value, type_) if name in vars(python) else None
        if default is None and name in vars(python):
            raise error_at(python, f"the default of {name} is not {describe(type_)}")
        return ir.Field(name, type_, default, declared.ghost, declared.until, self.contents.is_added(python))

    def refuse_unforgotten(self) -> None:
        """A volatile field that nothing resets would survive the crash that its author meant to lose it in."""
        for sort in self.sorts.values():
            for each in sort.fields.values():
                if each.until and (sort.name, each.until) not in self.forgotten:
                    python = next(base for base in sort.python.__mro__ if each.name in vars(base))
                    advice = f"no step calls forget() on a {sort.name} with {each.until}; add one, with @follows"
                    raise error_at(python, f"{each.name} is volatile, but {advice}")

    def _settings(self, group: type[Settings]) -> None:
        annotations = self._annotations(group)
        for name, setting in vars(group).items():
            if not isinstance(setting, Setting):
                continue
            about = setting.about
            type_ = self.type_of(annotations.get(name, type(about.default)))
            if type_ is None or isinstance(type_, ir.RefType) or (code := self._code(about.default, type_)) is None:
                raise error_at(group, f"{name} must be a bool, an Enum or Annotated[int, UpTo(n)], as its default is")
            if name in self.rules or name in self.options:
                raise error_at(group, f"there is already a rule or option {name}")
            about = replace(about, default=type_.members[code]) if isinstance(type_, ir.EnumType) else about
            (self.rules if setting.is_rule else self.options)[name] = ir.SettingSpec(name, type_, about)

    def source(self, function: Callable[..., Any]) -> Source:
        if function not in self._sources:
            self._sources[function] = self._read(function)
        return self._sources[function]

    def _read(self, function: Callable[..., Any]) -> Source:
        node, bare = syntax_of(function), inspect.unwrap(function)
        if node.args.vararg or node.args.kwonlyargs or node.args.posonlyargs:
            raise error_at(function, f"{function.__name__} may have only plain parameters")
        hints, parameters = self._annotations(bare), {}
        for argument in node.args.args:
            type_ = self.type_of(hints.get(argument.arg))
            if type_ is None:
                raise error_at(function, f"parameter {argument.arg} must be annotated as {TYPES}")
            parameters[argument.arg] = type_
        defaults = dict(zip(reversed(parameters), reversed(bare.__defaults__ or ()), strict=False))
        body = node.body[1:] if ast.get_docstring(node, clean=False) is not None else node.body
        result = self.type_of(hints.get("return"))
        return Source(function, bare, node, body, parameters, defaults, result, self.contents.is_added(function))


declarations_of = cache(Declarations)
