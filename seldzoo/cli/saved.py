"""The arguments of every command that runs a saved model on audio."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seldzoo.cli.parsing import names
from seldzoo.core.errors import UserError, suggest

if TYPE_CHECKING:
    from seldzoo.events import Events

TREES = ("model",)


def add_model_arguments(parser: ArgumentParser, default: str | None = "any-array") -> None:
    sources = "a pretrained name, file or run folder" + f"; default: {default}" * bool(default)
    parser.add_argument("--checkpoint", metavar="C", default=default, help=sources)
    parser.add_argument(
        "--array", metavar="A", help="what records; by default an array.yaml beside the audio"
    )
    parser.epilog = "--model.KEY V changes an option of the saved model, such as its threshold."


def add_naming_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--tagger", metavar="NAME", help="from `seldzoo list taggers`; set with --tagger.KEY V")
    add("--classes", type=names, metavar="A,B", help="give these names alone")
    add("--examples", type=Path, metavar="DIR", help="name sources after the clips in DIR/<class>/")


def load_model(arguments: Namespace) -> Any:
    if not arguments.checkpoint:
        raise UserError(
            "--checkpoint is required: a run folder, a file, or a name from "
            "`seldzoo list checkpoints`."
        )
    import torch

    from seldzoo.models.saving import load

    model = load(arguments.checkpoint, **arguments.model)
    return model.to("cuda" if torch.cuda.is_available() else "cpu")


def load_named(arguments: Namespace) -> tuple[Any, Callable[["Events"], "Events"]]:
    """The model with the names that are asked for, and a filter for a model that has no tagger."""
    model, classes = load_model(arguments), arguments.classes
    if hasattr(model, "naming") and (arguments.tagger or classes or arguments.examples):
        return model.naming(arguments.tagger, classes, arguments.examples), lambda events: events
    if arguments.tagger or arguments.examples:
        raise UserError(f"{arguments.checkpoint} has no tagger to replace. Use any-array.")
    if not classes:
        return model, lambda events: events
    import numpy as np

    from seldzoo.events.classes import canonical
    from seldzoo.models.running import card_of

    own = {canonical(name): name for name in card_of(model).task.classes}
    for name in (each for each in classes if canonical(each) not in own):
        raise UserError(f"The model has no class {name!r}. {suggest(name, own.values())}")
    kept = [own[canonical(name)] for name in classes]
    return model, lambda events: events[np.isin(events.label, kept)]
