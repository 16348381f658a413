"""Parts by name. Built-ins and plugins are all entry points, imported only when named."""

import ast
import importlib.util
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import Distribution, EntryPoint, EntryPoints, entry_points
from pathlib import Path
from typing import Any

from seldzoo.core.errors import UserError, needing_full_install, suggest


@cache
def _installed() -> EntryPoints:
    return entry_points()  # type: ignore[return-value]


def _package(entry: EntryPoint) -> str:
    return _name(entry.dist) if entry.dist else entry.module


@cache
def _name(distribution: Distribution) -> str:
    return distribution.name  # which parses the package's whole description each time


def _summary(entry: EntryPoint) -> str:
    """The first docstring line, read from the source because importing would load torch."""
    top, *inner = entry.module.split(".")
    spec = importlib.util.find_spec(top)
    if spec is None or spec.origin is None:
        return ""
    module = Path(spec.origin).parent.joinpath(*inner) if inner else Path(spec.origin)
    source = module / "__init__.py" if module.is_dir() else module.with_suffix(".py")
    return _docstrings(source).get(entry.attr, "").partition("\n")[0]


@cache
def _docstrings(source: Path) -> dict[str, str]:
    try:
        body = ast.parse(source.read_bytes()).body
    except (OSError, SyntaxError):
        return {}
    definitions = (node for node in body if isinstance(node, ast.ClassDef | ast.FunctionDef))
    return {node.name: ast.get_docstring(node) or "" for node in definitions}


@dataclass(frozen=True, eq=False)
class Registry:
    """The entry-point group `seldzoo.<kind>`, and what this program has registered."""

    kind: str
    _registered: dict[str, Any] = field(default_factory=dict)

    def register(self, name: str, target: Any) -> None:
        """Give a class a name for as long as this program runs, as an entry point would."""
        if name in self._entries().names and self.load(name) is not target:
            raise UserError(f"{name!r} in {self.kind} is taken by {self.package_of(name)}.")
        self._registered[name] = target

    def _entries(self) -> EntryPoints:
        return _group(self.kind)

    def names(self) -> list[str]:
        return sorted({*self._entries().names, *self._registered})

    def describe(self) -> list[dict[str, str]]:
        """The name, summary and package of each entry, none of which is imported."""
        return [
            {"name": entry.name, "summary": _summary(entry), "package": _package(entry)}
            for entry in sorted(self._entries(), key=lambda entry: entry.name)
        ]

    def package_of(self, name: str) -> str:
        own = self._registered.get(name)
        return own.__module__ if own else _package(self._entry(name))

    def _entry(self, name: str) -> EntryPoint:
        claims = {_package(entry): entry for entry in self._entries().select(name=name)}
        if not claims:
            raise UserError(
                f"Nothing in {self.kind} is called {name!r}. {suggest(name, self.names())}"
            )
        if len(claims) > 1:
            raise UserError(
                f"{name!r} in {self.kind} is claimed by {' and '.join(sorted(claims))}. "
                "Uninstall one of them."
            )
        return next(iter(claims.values()))

    def load(self, name: str) -> Any:
        """Import what is registered as `name`, leaving other plugins alone."""
        if name in self._registered:
            return self._registered[name]
        entry = self._entry(name)
        try:
            with needing_full_install():
                return entry.load()
        except UserError:
            raise
        except Exception as error:
            raise UserError(
                f"{name!r} of the package {_package(entry)} does not import: {error!r}. "
                "Mend or reinstall that package."
            ) from error

    def create(self, spec: str | dict[str, Any], /, **arguments: Any) -> Any:
        """Build a part from its name or its `{name, option, ...}` tree, with checked options."""
        from seldzoo.core import config

        return config.build(self.kind, spec, **arguments)

    def name_of(self, target: type) -> str | None:
        for entry in self._entries():
            if entry.attr == target.__qualname__ and target.__module__.startswith(entry.module):
                return entry.name
        return next((name for name, each in self._registered.items() if each is target), None)


@cache
def _group(kind: str) -> EntryPoints:
    return _installed().select(group=f"seldzoo.{kind}")


models = Registry("models")
data = Registry("data")
arrays = Registry("arrays")
features = Registry("features")
backbones = Registry("backbones")
heads = Registry("heads")
metrics = Registry("metrics")
checkpoints = Registry("checkpoints")
taggers = Registry("taggers")

KINDS = {
    registry.kind: registry
    for registry in (
        models,
        data,
        arrays,
        features,
        backbones,
        heads,
        metrics,
        checkpoints,
        taggers,
    )
}
