"""Loads a model's folder: its code, and its contracts and scopes, which are TOML files."""

import hashlib
import importlib
import importlib.util
import sys
import traceback
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from quiesce.checker import ir
from quiesce.checker.documents import Document
from quiesce.checker.errors import ModelError, QuiesceError, unknown
from quiesce.checker.language import Value
from quiesce.checker.lifting import lift
from quiesce.checker.problem import Budget, Contract, Problem, Scope, check_fault
from quiesce.checker.stepper import Stepper


class Catalog:
    """A model package. Its `protocol` module holds DEFINITION and DEFAULT_CONTRACT."""

    def __init__(self, package: str) -> None:
        self.package = package
        self.folder = Path(importlib.import_module(package).__path__[0])
        self.opened: set[Path] = set()
        """The contracts and scopes that have been read, which no output may replace."""

    @classmethod
    def from_folder(cls, folder: Path) -> "Catalog":
        """An edited copy of a model. Loading it runs its code."""
        if not (folder / "protocol.py").is_file():
            raise QuiesceError(f"{folder}: not a model: it has no protocol.py; `quiesce init DIR` makes one")
        digest = hashlib.sha256(bytes(folder.resolve()))
        for path in sorted(folder.rglob("*.py")):
            digest.update(path.read_bytes())
        package = f"quiesce_model_{digest.hexdigest()[:12]}"
        if package not in sys.modules:
            sys.modules[package] = ModuleType(package)
            sys.modules[package].__path__ = [str(folder.resolve())]
        return cls(package)

    def module(self, name: str) -> Any:
        """One of the model's modules, such as `narration` or `logs`."""
        try:
            return importlib.import_module(f"{self.package}.{name}")
        except SyntaxError as error:
            raise ModelError(f"{error.filename}:{error.lineno}: {error.msg}") from error
        except Exception as error:
            frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename.startswith(str(self.folder))]
            where = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else self.folder
            raise ModelError(f"{where}: {type(error).__name__}: {error}") from error

    @cached_property
    def model(self) -> ir.Model:
        return lift(self.module("protocol").DEFINITION)

    def names(self, kind: str) -> list[str]:
        """The shipped `contract`s or `scope`s."""
        return sorted(path.stem for path in (self.folder / f"{kind}s").glob("*.toml"))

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
        chain = self._chain("contract", name, {"rules", "accepted", "group"})
        rules: dict[str, Value] = {name: spec.about.default for name, spec in self.model.rules.items()}
        accepted: list[str] = []
        for document in chain:
            rules |= document.settings("rules", "rule", self.model.rules)
            for entry in document.strings("accepted"):
                if (property := entry.partition("@")[0].strip()) not in self.model.properties:
                    raise unknown("property", property, self.model.properties, document.where(entry))
                accepted.append(entry)
        own = chain[-1]
        return Contract(name, rules, own.take("meaning", str, ""), tuple(accepted), own.take("group", str, ""))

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
        if missing := [sort for sort in self.model.sorts if sort not in sizes]:
            raise QuiesceError(f"{own.where('sizes')}: [sizes] needs {', '.join(missing)}")
        sizes = {sort: sizes[sort] for sort in self.model.sorts}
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
        if name in self.names(kind):
            return Document.read(self.folder / f"{kind}s" / f"{name}.toml")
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
