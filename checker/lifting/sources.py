"""Where a model's functions and classes stand, and their syntax trees."""

import ast
import inspect
import linecache
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from quiesce.checker import ir
from quiesce.checker.errors import ModelError

WHOLE_MODEL, EXTENSION = "protocol.py", "extension.toml"
"""The file at the root of each."""


def location(file: str, line: int) -> ir.Location:
    return ir.Location(_from_root(file), line, file)


@cache
def _from_root(file: str) -> str:
    path = Path(file)
    roots = (folder for folder in path.parents if (folder / WHOLE_MODEL).is_file() or (folder / EXTENSION).is_file())
    return path.relative_to(next(roots, path.parent)).as_posix()


def error_at(declared: Callable[..., Any], message: str) -> ModelError:
    """At the first line of a function or a class."""
    declared = inspect.unwrap(declared)
    try:
        line = inspect.getsourcelines(declared)[1]
    except OSError:  # The class was made by a call.
        line = 1
    return ModelError(f"{location(inspect.getfile(declared), line)}: {message}")


@cache
def _functions(text: str) -> dict[int, ast.FunctionDef]:
    """A module's top-level functions by first line, which is where their code objects start."""
    nodes = (node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef))
    return {min([node.lineno, *(d.lineno for d in node.decorator_list)]): node for node in nodes}


@cache
def syntax_of(function: Callable[..., Any]) -> ast.FunctionDef:
    code = inspect.unwrap(function).__code__
    linecache.checkcache(code.co_filename)
    if node := _functions("".join(linecache.getlines(code.co_filename))).get(code.co_firstlineno):
        return node
    raise error_at(function, f"{function.__name__} must be defined with def, at the top level of a file")


def location_of(function: Callable[..., Any]) -> ir.Location:
    return location(inspect.unwrap(function).__code__.co_filename, syntax_of(function).lineno)
