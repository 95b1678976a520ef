"""The TOML files that users write: contracts, scopes and baselines."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from quiesce.checker import ir
from quiesce.checker.errors import QuiesceError, unknown
from quiesce.checker.language import Value
from quiesce.checker.problem import MAX_COUNT, parse_value

T = TypeVar("T")
FORMAT = 1
MAX_BYTES = 1 << 20
KINDS = {str: "a string", int: "a whole number", bool: "true or false", list: "a list", dict: "a table"}


class Document:
    """A TOML table whose errors name the file and the line."""

    def __init__(self, path: Path, text: str, data: dict[str, Any]) -> None:
        self.path, self.text, self.data = path, text, data

    @classmethod
    def read(cls, path: Path, most: int = MAX_BYTES) -> "Document":
        try:
            if path.stat().st_size > most:
                raise QuiesceError(f"{path}: larger than the limit of {most >> 20} MiB")
            text = path.read_text(encoding="utf-8-sig")
            return cls(path, text, tomllib.loads(text))
        except OSError as error:
            raise QuiesceError(f"{path}: {error.strerror}") from error
        except UnicodeDecodeError as error:
            raise QuiesceError(f"{path}: not UTF-8 text; save it as UTF-8") from error
        except (ValueError, RecursionError) as error:
            raise QuiesceError(f"{path}: not valid TOML: {error}") from error

    def check_format(self) -> None:
        if (version := self.take("format", int, FORMAT)) != FORMAT:
            raise QuiesceError(f"{self.where('format')}: format {version}; this version reads {FORMAT}")

    def where(self, word: str) -> str:
        lines = (n for n, line in enumerate(self.text.split("\n"), 1) if word in line.partition("#")[0])
        return f"{self.path}:{next(lines, 1)}"

    def inside(self, data: object, keys: set[str]) -> "Document":
        if not isinstance(data, dict):
            raise QuiesceError(f"{self.where(str(data))}: expected a table with {', '.join(sorted(keys))}")
        for key in data:
            if key not in keys:
                raise unknown("key", key, sorted(keys), self.where(key))
        return Document(self.path, self.text, data)

    def take(self, key: str, kind: type[T], default: T) -> T:
        value = self.data.get(key, default)
        if type(value) is not kind:
            raise QuiesceError(f"{self.where(key)}: {key} must be {KINDS[kind]}")
        return value

    def count(self, key: str) -> int:
        value = self.take(key, int, 1)
        if not 0 <= value <= MAX_COUNT:
            raise QuiesceError(f"{self.where(key)}: {key} must be from 0 to {MAX_COUNT}")
        return value

    def strings(self, key: str) -> list[str]:
        values = self.take(key, list, [])
        if not all(isinstance(value, str) for value in values):
            raise QuiesceError(f"{self.where(key)}: {key} must be a list of strings")
        return values

    def settings(self, key: str, kind: str, specs: Mapping[str, ir.SettingSpec]) -> dict[str, Value]:
        values = {}
        for name, given in self.take(key, dict, {}).items():
            if name in ("format", "extends", "meaning", "accepted", "faults", "fair"):
                raise QuiesceError(f"{self.where(name)}: {name} belongs at the top of the file, above [{key}]")
            if name not in specs:
                raise unknown(kind, name, specs, self.where(name))
            values[name] = parse_value(specs[name], given, self.where(name))
        return values
