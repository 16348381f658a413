"""argparse, with dotted flags such as `--model.detector.threshold 0.4` folded into trees."""

import argparse
from typing import Any, NoReturn

from seldzoo.core.errors import UserError, suggest


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See `{self.prog} --help`.")


class Once(argparse.Action):
    """For an option whose repetition would otherwise be ignored in silence."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{flag} is given twice, and this command takes one")
        setattr(namespace, self.dest, value)


def parse(parser: Parser, words: list[str]) -> argparse.Namespace:
    """The arguments. For each name in the command's `trees`, the attribute becomes a tree."""
    plain, dotted, remaining = [], [], iter(words)
    for word in remaining:
        flag, equals, value = word.partition("=")
        if not (flag.startswith("--") and "." in flag):
            plain.append(word)
            continue
        value = value if equals else next(remaining, "--")
        if value.startswith("--") and not equals:
            raise UserError(f"{flag} needs a value, such as true.")
        dotted.append((flag[2:].split("."), value))

    arguments, unknown = parser.parse_known_args(plain)
    for word in unknown + [f"--{path[0]}" for path, _ in dotted if path[0] not in arguments.trees]:
        flags = [*arguments.parser._option_string_actions, *(f"--{t}.KEY" for t in arguments.trees)]
        raise UserError(f"`{arguments.parser.prog}` does not take {word}. {suggest(word, flags)}")
    if arguments.trees:
        from seldzoo.core.config import Flag, merge

        for name in arguments.trees:
            named = getattr(arguments, name, None)
            setattr(arguments, name, merge(Flag(named) if named else None, None, name))
        for (name, *path), value in dotted:
            _set(getattr(arguments, name), path, Flag(value))
        if "data" in arguments.trees and arguments.trust_array:
            arguments.data["trust_array"] = True
    return arguments


def _set(tree: dict[str, Any], path: list[str], value: str) -> None:
    from seldzoo.core.config import as_tree

    key, *rest = path
    if rest:
        tree[key] = as_tree(tree.get(key), key)
        _set(tree[key], rest, value)
    elif isinstance(tree.get(key), dict):
        tree[key] = as_tree(value, key) | tree[key]  # a part named after its options
    else:
        tree[key] = value


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def count_or_names(text: str) -> int | list[str]:
    """The value of `--classes`."""
    return int(text) if text.isdecimal() else names(text)


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", help="replace files that are in the way"
    )


def add_trust_array(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trust-array", action="store_true", help="take audio that does not sound like the array's"
    )
