"""From trees of options to parts. A part's typed constructor is its schema.

A spec is a registered name, or a tree `{"name": ..., option: value, ...}` whose options may hold
the specs of child parts. Specs are plain JSON, so that no saved file names an import path.
In Python, a class or a ready-made part may stand in for a name.
"""

import dataclasses
import inspect
import typing
from abc import ABCMeta
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Annotated, Any

import pydantic
import yaml
from pydantic_core import to_jsonable_python

from seldzoo.core import registry
from seldzoo.core.errors import UserError, suggest

Tree = dict[str, Any]
Spec = str | Tree | Any
REQUIRED = inspect.Parameter.empty
# Constructor arguments that the surrounding model supplies, and that are therefore not options.
CONTEXT = ("task", "inputs")


@dataclasses.dataclass(frozen=True)
class Part:
    """Marks a constructor argument as the spec of a child of this kind."""

    kind: str


ModelSpec = Annotated[Spec, Part("models")]
FeaturesSpec = Annotated[Spec, Part("features")]
BackboneSpec = Annotated[Spec, Part("backbones")]
HeadSpec = Annotated[Spec, Part("heads")]
TaggerSpec = Annotated[Spec, Part("taggers")]
Share = Annotated[float, pydantic.Field(ge=0, le=1)]


class Flag(str):
    """Text typed on the command line, which takes the type of the option that it sets."""

    def readings(self) -> Iterator[Any]:
        with suppress(yaml.YAMLError, ValueError):
            # Text stays as typed, since YAML would cut `take #2` short.
            if not isinstance(parsed := yaml.safe_load(str(self)), str):
                yield parsed
        yield str(self)
        with suppress(yaml.YAMLError, ValueError):
            yield yaml.safe_load(f"[{self}]")
        yield [item.strip() for item in self.split(",")]


@dataclasses.dataclass(frozen=True)
class Option:
    """One constructor argument."""

    annotation: Any
    default: Any

    @property
    def kind(self) -> str | None:
        """The registry of the child part that this option names, if it names one."""
        marks = getattr(self.annotation, "__metadata__", ())
        return next((mark.kind for mark in marks if isinstance(mark, Part)), None)

    @property
    def is_group(self) -> bool:
        return dataclasses.is_dataclass(self.annotation)


@cache
def options(target: Any) -> dict[str, Option]:
    """The options of a class. `**kwargs` stands for its parent's; `defaults` overrides any."""
    found: dict[str, Option] = {}
    for owner in getattr(target, "__mro__", ()):
        if owner is object or "__init__" not in vars(owner):
            continue
        hints = typing.get_type_hints(owner.__init__, include_extras=True)
        parameters = list(inspect.signature(owner.__init__).parameters.values())[1:]
        for each in parameters:
            if each.name not in CONTEXT and each.kind not in (
                each.VAR_KEYWORD,
                each.VAR_POSITIONAL,
            ):
                usual = float if isinstance(each.default, float) else Any  # YAML's 1e-3 is text
                found.setdefault(each.name, Option(hints.get(each.name, usual), each.default))
        if not parameters or parameters[-1].kind is not parameters[-1].VAR_KEYWORD:
            break
    for key, default in getattr(target, "defaults", {}).items():
        found[key] = Option(found[key].annotation, default)
    return found


def as_tree(spec: Any, where: str = "part") -> Tree:
    """A spec, or a group of options, in its long form."""
    if isinstance(spec, Flag):
        spec = next(spec.readings()) if spec.startswith("{") else str(spec)
    if dataclasses.is_dataclass(spec):
        return dict(vars(spec))
    if isinstance(spec, str | int):
        return {"name": str(spec)}
    if spec is None or spec is REQUIRED:
        return {}
    if callable(spec) or hasattr(spec, "train_dataloader"):
        return {"name": spec}
    if not isinstance(spec, Mapping):
        raise UserError(f"--{where} must be a name or a set of options, not {spec!r}.")
    return {str(key): value for key, value in spec.items()}


def merge(base: Any, override: Any, where: str = "part") -> Tree:
    """Lay one spec over another. Naming another part drops the options of the first."""
    lower, upper = as_tree(base, where), as_tree(override, where)
    if "name" in lower and str(upper.get("name", lower["name"])) != str(lower["name"]):
        return upper
    for key, value in upper.items():
        below = lower.get(key)
        nested = isinstance(below, Mapping) and "name" in below and isinstance(value, str)
        if nested or (isinstance(value, Mapping) and isinstance(below, Mapping | str)):
            value = merge(below, value, f"{where}.{key}")
        lower[key] = value
    return lower


def convert(annotation: Any, value: Any, where: str) -> Any:
    """`value` as the annotated type."""
    causes = []
    readings = [*value.readings()] if isinstance(value, Flag) else [_unflag(value)]
    for reading in readings + ([value.lower()] if isinstance(value, str) else []):
        try:
            return _adapter(annotation).validate_python(reading)
        except pydantic.ValidationError as error:
            causes.append(error.errors()[0]["msg"])
    raise UserError(f"--{where} cannot be {str(value)[:80]!r}. {causes[0]}.")


def _unflag(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _unflag(item) for key, item in value.items()}
    return next(value.readings()) if isinstance(value, Flag) else value


@cache
def _adapter(annotation: Any) -> pydantic.TypeAdapter[Any]:
    settings = pydantic.ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
    return pydantic.TypeAdapter(annotation, config=settings)


def option_name(typed: str, known: Collection[str] = ()) -> str:
    """The one of `known` that is meant, in whatever case and with hyphens or underscores."""
    plain = typed.lower().replace("-", "_")
    return typed if typed in known else next((key for key in known if key.lower() == plain), plain)


def resolve(target: Any, given: Mapping[str, Any], where: str) -> dict[str, Any]:
    """Every constructor argument of `target`: checked, and with defaults filled in."""
    known = options(target)
    given = {option_name(key, known): value for key, value in given.items()}
    for key in given.keys() - known.keys():
        nested = [path for path, _, _ in walk(target, {}, where) if path.endswith(f".{key}")]
        hint = f"Did you mean --{nested[0]}?" if nested else suggest(key, known)
        raise UserError(f"There is no option --{where}.{key}. {hint}")
    arguments: dict[str, Any] = {}
    for key, option in known.items():
        path, value = f"{where}.{key}", given.get(key, option.default)
        if value is REQUIRED:
            raise UserError(f"--{path} is required.")
        if option.kind:
            arguments[key] = complete(option.kind, merge(option.default, value, path), path)
        elif option.is_group:
            fields = merge(option.default, value, path)
            arguments[key] = option.annotation(**resolve(option.annotation, fields, path))
        else:
            arguments[key] = convert(option.annotation, value, path)
    return arguments


def split(kind: str, spec: Any, where: str) -> tuple[Any, Any, Tree]:
    """The name, the class and the given options of a spec."""
    given = as_tree(spec, where)
    if "name" not in given:
        names = ", ".join(registry.KINDS[kind].names())
        raise UserError(f"--{where} needs a name: one of {names}.")
    name, known = given.pop("name"), registry.KINDS[kind]
    if not isinstance(name, str | int):
        return name, name if isinstance(name, type) else type(name), given
    if (name := str(name)).startswith("<"):
        raise UserError(f"its {where} was a {name}, which is not registered. Give one as {where}=.")
    name = name if name in known.names() else name.lower()
    return name, known.load(name), given


def is_ready_made(name: Any) -> bool:
    return not isinstance(name, str | type)


def complete(kind: str, spec: Any, where: str | None = None) -> Tree:
    """The spec with every option written out, so that later defaults cannot change it."""
    where = where or _flag_name(kind)
    name, target, given = split(kind, spec, where)
    if is_ready_made(name) and given:
        raise UserError(f"The {where} is built already, so it takes no {next(iter(given))}.")
    return {"name": name} | ({} if is_ready_made(name) else _plain(resolve(target, given, where)))


def _plain(value: Any, describe: Callable[[Any], Any] = lambda name: name) -> Any:
    """`value` as JSON. `describe` gets each tree whose name is a class or a ready-made part."""
    if not isinstance(value, Mapping):
        return to_jsonable_python(value, fallback=lambda array: array.spec)
    tree = {key: item if key == "name" else _plain(item, describe) for key, item in value.items()}
    return tree if isinstance(tree.get("name", ""), str | None) else describe(tree)


def storable(spec: Tree) -> Tree:
    """A complete spec as JSON. A part that is not registered is left as `<Class>`."""

    def describe(tree: Tree) -> Tree:
        part = tree["name"]
        kind: Any = type(part) if is_ready_made(part) else part
        if isinstance(kind, Configured) and is_ready_made(part):
            return part.spec  # type: ignore[no-any-return]
        known = {**getattr(part, "hparams", {})} if is_ready_made(part) else tree
        name = next(filter(None, (each.name_of(kind) for each in registry.KINDS.values())), None)
        if name and known.keys() >= options(kind).keys():
            return {"name": name} | {key: _plain(known[key]) for key in options(kind)}
        return {"name": f"<{kind.__name__}>"}

    return _plain(spec, describe)  # type: ignore[no-any-return]


def build(kind: str, spec: Any, **arguments: Any) -> Any:
    """Construct a part. `arguments` are its context and further options."""
    where = _flag_name(kind)
    context = {key: arguments.pop(key) for key in CONTEXT if key in arguments}
    name, target, given = split(kind, merge(spec, arguments, where), where)
    if is_ready_made(name):
        return complete(kind, {"name": name, **given})["name"]
    taken = inspect.signature(target if inspect.isfunction(target) else target.__init__).parameters
    if not any(each.kind is each.VAR_KEYWORD for each in taken.values()):
        context = {key: value for key, value in context.items() if key in taken}
    return target(**context, **resolve(target, given, where))


def walk(target: Any, given: Mapping[str, Any], where: str) -> Iterator[tuple[str, Any, Any]]:
    """The dotted path, owning class and value of every option, children included."""
    for key, option in options(target).items():
        path, value = f"{where}.{key}", given.get(key, option.default)
        if option.kind:
            name, child, inner = split(option.kind, merge(option.default, value, path), path)
            yield path, target, name
            yield from walk(child, inner, path)
        elif option.is_group:
            yield from walk(option.annotation, merge(option.default, value, path), path)
        else:
            yield path, target, value


def parts(target: Any, spec: Tree) -> Iterator[tuple[str, str]]:
    """The kind and name of every child part in a complete spec."""
    for key, option in options(target).items():
        if option.kind and not spec[key]["name"].startswith("<"):
            name, child, inner = split(option.kind, spec[key], key)
            yield option.kind, name
            yield from parts(child, inner)


def _flag_name(kind: str) -> str:
    return kind if kind == "features" else kind.removesuffix("s")


class Configured(ABCMeta):
    """Checks a part's options however it is constructed, and keeps them as its `spec`."""

    kind: str

    def __call__(cls, *positional: Any, **given: Any) -> Any:
        names = list(inspect.signature(cls.__init__).parameters)[1:]  # type: ignore[misc]
        given |= dict(zip(names, positional, strict=False))
        context = {key: given.pop(key) for key in CONTEXT if key in given}
        arguments = resolve(cls, given, _flag_name(cls.kind))
        part = super().__call__(**context, **arguments)
        name = registry.KINDS[cls.kind].name_of(cls) or f"<{cls.__name__}>"
        part.spec = storable({"name": name, **arguments})
        return part


def with_data_name(data: Tree, otherwise: str | None = "scenes") -> Tree:
    """The options of the data, named if they are not: a `root` stands for `recordings`."""
    name = "recordings" if "root" in data else otherwise
    return {"name": name} | data if name else data
