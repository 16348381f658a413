"""The arguments of every command that runs a saved model on audio."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from seldzoo.cli.parsing import names
from seldzoo.core.errors import UserError, suggest

TREES = ("model",)
CHECKPOINT_HELP = "a pretrained name, file or run folder; repeat it for an ensemble"


def add_model_arguments(parser: ArgumentParser, default: str | None = "any-array") -> None:
    text = f"{CHECKPOINT_HELP}; default: {default}" if default else CHECKPOINT_HELP
    parser.add_argument("--checkpoint", metavar="C", action="append", help=text)
    parser.set_defaults(default_checkpoint=default)
    parser.add_argument(
        "--array", metavar="A", help="what records; by default an array.yaml beside the audio"
    )
    parser.epilog = "--model.KEY V changes an option of the saved model, such as its threshold."


def add_naming_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--tagger", metavar="NAME", help="from `seldzoo list taggers`; set with --tagger.KEY V")
    add("--classes", type=names, metavar="A,B", help="give these names alone")
    add(
        "--examples",
        type=Path,
        metavar="DIR",
        help="name sources after the clips in DIR/<class>/, or after labelled recordings",
    )


def add_runtime(parser: ArgumentParser) -> None:
    text = "for any-array and locator; default: onnx, which starts far sooner and uses the CPU"
    parser.add_argument("--runtime", choices=("onnx", "torch"), type=str.lower, help=text)


def check_checkpoint(arguments: Namespace) -> list[Any]:
    checkpoints = arguments.checkpoint or [getattr(arguments, "default_checkpoint", None)]
    if not all(checkpoints):
        raise UserError(
            "--checkpoint is required: a run folder, a file, or a name from "
            "`seldzoo list checkpoints`."
        )
    return checkpoints


def load_model(arguments: Namespace) -> Any:
    checkpoints = check_checkpoint(arguments)
    from seldzoo.serving import has_graphs, load

    checkpoint, options = checkpoints if checkpoints[1:] else checkpoints[0], arguments.model
    runtime: Any = getattr(arguments, "runtime", "torch")
    runtime = runtime or (
        "onnx" if not checkpoints[1:] and has_graphs(checkpoints[0], options) else None
    )
    model = load(checkpoint, None, runtime, **options)
    if not hasattr(model, "to"):
        return model
    import torch

    return model.to("cuda" if torch.cuda.is_available() else "cpu")


def load_named(arguments: Namespace, array: Any = None) -> tuple[Any, list[str]]:
    """The model with the names that are asked for. If it has no tagger, also those to keep."""
    model, classes = load_model(arguments), arguments.classes
    if hasattr(model, "naming") and (arguments.tagger or classes or arguments.examples):
        naming = (arguments.tagger, classes, arguments.examples)
        return model.naming(*naming, array or arguments.array, arguments.trust_array), []
    if arguments.tagger or arguments.examples:
        raise UserError("This model has no tagger to replace. Use any-array.")
    if not classes:
        return model, []
    from seldzoo.events.classes import canonical
    from seldzoo.serving import runner_for

    own = {canonical(name): name for name in runner_for(model).detector.task.classes}
    for name in (each for each in classes if canonical(each) not in own):
        raise UserError(f"The model has no class {name!r}. {suggest(name, own.values())}")
    return model, [own[canonical(name)] for name in classes]
