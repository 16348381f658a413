"""`--help` with the options of the chosen model and data, read from their constructors."""

import argparse
import json
import textwrap
from functools import cache
from typing import Any

import docstring_parser
from pydantic_core import to_jsonable_python

from seldzoo.core import config

KINDS = {"model": "models", "data": "data", "tagger": "taggers"}
TRAINER = """
trainer options:
  --trainer.KEY  An argument of lightning.Trainer, such as max_epochs, max_time (seconds),
                 accelerator, devices, precision, logger (tensorboard, csv) or callbacks."""


@cache
def _descriptions(owner: Any) -> dict[str, str]:
    docs = (
        docstring_parser.parse(vars(each).get("__doc__") or "") for each in reversed(owner.__mro__)
    )
    return {
        p.arg_name: p.description or "" for doc in docs for p in doc.params if p.args[0] == "param"
    }


def _print_options(title: str, target: Any, given: config.Tree, where: str) -> None:
    print(f"\n{title}:")
    for path, owner, value in config.walk(target, given, where):
        shown = "(required)" if value is config.REQUIRED else json.dumps(to_jsonable_python(value))
        print(f"  --{path} {shown}")
        if text := _descriptions(owner).get(path.rpartition(".")[2]):
            print(textwrap.fill(text, 100, initial_indent=" " * 8, subsequent_indent=" " * 8))


def print_help(arguments: argparse.Namespace) -> None:
    arguments.parser.print_help()
    trees = {name: getattr(arguments, name) for name in arguments.trees}
    named = {name: tree for name, tree in trees.items() if name in KINDS and "name" in tree}
    if "model" in named and "data" in trees:
        named["data"] = config.with_data_name(trees["data"])
    for where, tree in named.items():
        name, target, given = config.split(KINDS[where], tree, where)
        _print_options(f"options of {name}", target, given, where)
    if "scene" in trees:
        from seldzoo.scenes import SceneSettings

        _print_options("scene options", SceneSettings, trees["scene"], "scene")
    if "task" in trees and named:
        from seldzoo.task import Task

        print("\ntask options, which override the model's and the data's choices:")
        for key, text in _descriptions(Task).items():
            print(f"  --task.{key}\n{textwrap.indent(textwrap.fill(text, 92), ' ' * 8)}")
    if "trainer" in trees:
        print(TRAINER)
    if "data" in trees and not named:
        print("\nAdd --model NAME or --data NAME to see its options; `seldzoo list` has the names.")
