"""Finds what a model's files declare, an extension's included."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from functools import cache
from types import FunctionType, ModuleType
from typing import Any

from quiesce.checker.language import Definition, Entity, Family, Handler, Settings
from quiesce.checker.language.declaring import ClaimMark, Hook, HookMark
from quiesce.checker.lifting.sources import error_at

Function = Callable[..., Any]


@dataclass
class Hooks:
    guards: list[Function] = field(default_factory=list)
    followers: list[Function] = field(default_factory=list)
    replacement: Function | None = None


class Contents:
    def __init__(self, definition: Definition) -> None:
        self._added = {module.__name__ for module in definition.added}
        modules = list(dict.fromkeys((*_files(definition.modules), *definition.added)))
        self.marked: list[tuple[Function, object]] = [
            (value, vars(value)["mark"])
            for module in modules
            for value in dict.fromkeys(each for each in vars(module).values() if isinstance(each, FunctionType))
            if value.__module__ == module.__name__ and "mark" in vars(value)
        ]
        listed = (*definition.sorts, definition.rules, definition.options)
        values = (*listed, *(value for module in modules for value in vars(module).values()))
        self.classes: list[type] = list(dict.fromkeys(filter(_is_declared, map(_class_of, values))))
        self.families: dict[type[Enum], list[Enum]] = {}
        for group in (each for each in self.classes if issubclass(each, Family)):
            self._join(group)
        self.watchers: dict[tuple[str, str], list[Function]] = {}
        """The claims about writes, by sort and field."""
        self.hooks: dict[Function, Hooks] = {}
        for function, mark in self.marked:
            if isinstance(mark, ClaimMark) and mark.on_write:
                self.watchers.setdefault((mark.on_write[0].sort_name, mark.on_write[1]), []).append(function)
            for target in mark.targets if isinstance(mark, HookMark) else ():
                self._hook(function, mark, self.hooks.setdefault(target, Hooks()))

    def is_added(self, declared: Function | type) -> bool:
        return declared.__module__ in self._added

    def _join(self, group: type[Enum]) -> None:
        members = self.families.setdefault(root_of(group), [])
        for member in group:
            if isinstance(member, Handler) and any(other.value == member.value for other in members):
                raise error_at(member.function, f"there is already a {root_of(group).__name__} named {member.value}")
            if any((type(other).__name__, other.name) == (group.__name__, member.name) for other in members):
                where = member.function if isinstance(member, Handler) else group
                raise error_at(where, f"there is already a {root_of(group).__name__} named {group.__name__}")
            members.append(member)

    def _hook(self, function: Function, mark: object, hooks: Hooks) -> None:
        assert isinstance(mark, HookMark)
        if mark.hook is not Hook.REPLACEMENT:
            (hooks.guards if mark.hook is Hook.GUARD else hooks.followers).append(function)
        elif hooks.replacement:
            raise error_at(function, f"{hooks.replacement.__name__} replaces {mark.targets[0].__name__} already")
        else:
            hooks.replacement = function


contents_of = cache(Contents)


def root_of(group: type[Enum]) -> type[Enum]:
    """The family that an Enum belongs to."""
    return [each for each in group.__mro__ if issubclass(each, Family) and each not in (Family, Handler)][-1]


def _files(modules: Iterable[ModuleType]) -> Iterator[ModuleType]:
    for module in modules:
        yield module
        inside = pkgutil.iter_modules(getattr(module, "__path__", ()), f"{module.__name__}.")
        yield from _files(importlib.import_module(each.name) for each in inside)


def _class_of(value: object) -> type:
    return value if inspect.isclass(value) else type(value)


def _is_declared(python: type) -> bool:
    return issubclass(python, Entity | Family | Settings) and python not in (Entity, Family, Handler, Settings)
