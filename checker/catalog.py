"""Loads a model's folder: its code, and its contracts and scopes, which are TOML files."""

import hashlib
import importlib
import importlib.util
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from quiesce.checker import ir
from quiesce.checker.documents import Document
from quiesce.checker.errors import ModelError, QuiesceError, unknown
from quiesce.checker.language import Value
from quiesce.checker.lifting import lift
from quiesce.checker.lifting.contents import contents_of
from quiesce.checker.lifting.sources import EXTENSION, WHOLE_MODEL
from quiesce.checker.problem import Budget, Contract, Problem, Scope, check_fault
from quiesce.checker.stepper import Stepper

SHIPPED = "quiesce.model"
UPGRADE = (
    "If this is a copy made by an earlier `quiesce init`, see 'Carry a copied model into an extension' in CHANGELOG.md"
)


class Catalog:
    """A model package, whose `protocol` module holds DEFINITION and DEFAULT_CONTRACT, with any extension."""

    def __init__(self, package: str, extension: str = "") -> None:
        self.package, self.extension = package, extension
        self.folders = [Path(importlib.import_module(name).__path__[0]) for name in (package, extension) if name]
        self.folder = self.folders[-1]
        self.opened: set[Path] = set()
        """The contracts and scopes that have been read, which no output may replace."""

    @classmethod
    def from_folder(cls, folder: Path) -> "Catalog":
        """An extension of the shipped model, or a whole model. Loading it runs its code."""
        whole = not (folder / EXTENSION).is_file()
        if whole and not (folder / WHOLE_MODEL).is_file():
            raise QuiesceError(f"{folder}: not a model: it has no {EXTENSION}; `quiesce init DIR` makes one")
        if not whole:
            document = Document.read(folder / EXTENSION)
            document.inside(document.data, {"format"}).check_format()
        digest = hashlib.sha256(bytes(folder.resolve()))
        for path in _sources(folder):
            digest.update(bytes(path) + path.read_bytes())
        package = f"quiesce_model_{digest.hexdigest()[:12]}"
        if package not in sys.modules:
            sys.modules[package] = ModuleType(package)
            sys.modules[package].__path__ = [str(folder.resolve())]
        return cls(package) if whole else cls(SHIPPED, package)

    def module(self, name: str) -> Any:
        """One of the model's modules, such as `logs.reading`."""
        with self._blaming():
            return importlib.import_module(f"{self.package}.{name}")

    def part(self, stem: str) -> Any:
        """The module with this file name, such as `narration`, in whichever folder the model keeps it; or None."""
        found = (path for path in _sources(self.folders[0]) if path.stem == stem)
        return next((self.module(_dotted(path, self.folders[0])) for path in found), None)

    def needed_part(self, stem: str) -> Any:
        if (found := self.part(stem)) is None:
            raise ModelError(f"{self.folder}: this command needs a {stem}.py, and the model has none. {UPGRADE}")
        return found

    @contextmanager
    def _blaming(self) -> Iterator[None]:
        """Turns whatever a model's files raise while they load into an error at its author's own line."""
        try:
            yield
        except QuiesceError:
            raise
        except SyntaxError as error:
            raise ModelError(f"{error.filename}:{error.lineno}: {error.msg}") from error
        except Exception as error:
            frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename.startswith(str(self.folder))]
            where = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else self.folder
            outdated = isinstance(error, ImportError) and (error.name or "").startswith("quiesce.")
            advice = f". {UPGRADE}" * (outdated and not self.extension)
            raise ModelError(f"{where}: {type(error).__name__}: {error}{advice}") from error

    @cached_property
    def model(self) -> ir.Model:
        definition = self.module("protocol").DEFINITION
        with self._blaming():
            names = (_dotted(path, self.folder) for path in _sources(self.folder) if self.extension)
            added = tuple(importlib.import_module(f"{self.extension}.{name}") for name in names)
            definition = replace(definition, added=added)
            contents_of(definition)  # It imports the files of packages.
        return lift(definition)

    def files(self) -> list[Path]:
        """All that the model is made of."""
        return [path for folder in self.folders for suffix in (".py", ".toml") for path in _sources(folder, suffix)]

    def named(self, kind: str) -> dict[str, Path]:
        """The files of the shipped `contract`s or `scope`s, an extension's included."""
        files: dict[str, Path] = {}
        for path in (path for folder in self.folders for path in (folder / f"{kind}s").glob("*.toml")):
            if files.setdefault(path.stem, path) != path:
                raise QuiesceError(f"{path}: a {kind} named {path.stem} ships already; rename this one, and extend it")
        return files

    def names(self, kind: str) -> list[str]:
        return sorted(self.named(kind))

    def contracts(self) -> list[Contract]:
        """The shipped contracts, in the order in which they are listed."""
        order = {name: self._document("contract", name).take("order", int, 1000) for name in self.names("contract")}
        return [self.contract(name) for name in sorted(order, key=order.__getitem__)]

    def scopes(self) -> list[Scope]:
        """The shipped scopes, the smallest first."""
        order = {name: self._document("scope", name).take("order", int, 1000) for name in self.names("scope")}
        return [self.scope(name) for name in sorted(order, key=order.__getitem__)]

    def contract(self, name: str | None = None) -> Contract:
        """A shipped contract by name, or a file by path."""
        name = str(self.module("protocol").DEFAULT_CONTRACT) if name is None else name
        chain = self._chain("contract", name, {"rules", "accepted", "group", "notes"})
        rules: dict[str, Value] = {name: spec.about.default for name, spec in self.model.rules.items()}
        accepted: list[str] = []
        for document in chain:
            rules |= document.settings("rules", "rule", self.model.rules)
            for entry in document.strings("accepted"):
                if (property := entry.partition("@")[0].strip()) not in self.model.properties:
                    raise unknown("property", property, self.model.properties, document.where(entry))
                accepted.append(entry)
        own = chain[-1]
        notes = tuple(note for document in reversed(chain) for note in document.strings("notes"))
        meaning, group = own.take("meaning", str, ""), own.take("group", str, "")
        return Contract(name, rules, meaning, tuple(accepted), group, notes=notes)

    def recommended(self) -> Contract | None:
        """The contract that `protocol` names as RECOMMENDED_CONTRACT, if it names one."""
        name = getattr(self.module("protocol"), "RECOMMENDED_CONTRACT", None)
        return None if name is None else self.contract(name)

    def guides(self) -> list[Contract]:
        """Those from which a suggested fix may take its values."""
        return [recommended] if (recommended := self.recommended()) else self.contracts()

    def scope(self, name: str) -> Scope:
        """A shipped scope by name, or a file by path. Its faults, if it lists any, replace those that it extends."""
        chain = self._chain("scope", name, {"sizes", "options", "faults", "fair", "routine"})
        people = sorted({step.actor.name for step in self.model.steps if step.actor.person})
        sizes: dict[str, int] = {}
        options: dict[str, Value] = {}
        budgets: tuple[Budget, ...] = ()
        fair: list[str] = []
        for document in chain:
            table = document.inside(document.take("sizes", dict, {}), set(self.model.sorts))
            sizes |= {sort: table.count(sort) for sort in table.data}
            options |= document.settings("options", "option", self.model.options)
            if "faults" in document.data:
                budgets = tuple(self._budget(document, entry) for entry in document.take("faults", list, []))
            fair = document.strings("fair") if "fair" in document.data else fair
            if strangers := [person for person in fair if person not in people]:
                raise unknown("person", strangers[0], people, document.where("fair"))
        own = chain[-1]
        if missing := [name for name, sort in self.model.sorts.items() if name not in sizes and not sort.added]:
            raise QuiesceError(f"{own.where('sizes')}: [sizes] needs {', '.join(missing)}")
        sizes = self.model.sizes(sizes)
        meaning, routine = own.take("meaning", str, ""), own.take("routine", bool, True)
        scope = Scope(name, sizes, options, budgets, tuple(fair), meaning, routine)
        if (empty := [sort for sort in sizes if not sizes[sort]]) and self._stands_still(scope):
            where = next(each for each in reversed(chain) if empty[0] in each.take("sizes", dict, {})).where(empty[0])
            raise QuiesceError(f"{where}: nothing can happen in a scope with no {' and no '.join(empty)}")
        return scope

    def _stands_still(self, scope: Scope) -> bool:
        problem = Problem(self.model, self.contract(), scope)
        start = problem.layout.initial
        return all(move.target in (None, start) for move in Stepper(problem).successors(start))

    def _budget(self, document: Document, entry: object) -> Budget:
        table = document.inside(entry, {"kinds", "count"})
        if not table.strings("kinds"):
            raise QuiesceError(
                f"{document.where('faults')}: a budget of faults needs `kinds`; `quiesce rules` lists them"
            )
        for kind in table.strings("kinds"):
            check_fault(self.model, kind, document.where(kind))
        return Budget(tuple(table.strings("kinds")), table.count("count"))

    def _document(self, kind: str, name: str, named_by: Document | None = None) -> Document:
        if shipped := self.named(kind).get(name):
            return Document.read(shipped)
        path = (named_by.path.parent if named_by else Path()) / name
        if not path.is_file() and path.suffix != ".toml" and len(Path(name).parts) <= 1:
            raise unknown(kind, name, self.names(kind), named_by.where("extends") if named_by else "")
        return Document.read(path)

    def _chain(self, kind: str, name: str, keys: set[str]) -> list[Document]:
        """A file and all that it extends, the base first."""
        chain = [self._document(kind, name)]
        while True:
            document = chain[0].inside(chain[0].data, {"format", "extends", "meaning", "order", *keys})
            document.check_format()
            self.opened.add(document.path)
            if "extends" not in document.data:
                return chain
            base = self._document(kind, document.take("extends", str, ""), document)
            if any(base.path.samefile(seen.path) for seen in chain):
                raise QuiesceError(f"{document.where('extends')}: this {kind} extends itself")
            chain.insert(0, base)


def _sources(folder: Path, suffix: str = ".py") -> list[Path]:
    """Hidden files and folders belong to editors and tools."""
    paths = sorted(folder.rglob(f"*{suffix}"))
    return [path for path in paths if not any(part.startswith(".") for part in path.relative_to(folder).parts)]


def _dotted(path: Path, folder: Path) -> str:
    parts = path.relative_to(folder).with_suffix("").parts
    return ".".join(parts[:-1] if parts[1:] and parts[-1] == "__init__" else parts)
