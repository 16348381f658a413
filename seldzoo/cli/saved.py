"""The arguments of every command that runs a saved model on audio."""

from argparse import ArgumentParser, Namespace
from typing import Any

from seldzoo.core.errors import UserError

TREES = ("model",)


def add_model_arguments(parser: ArgumentParser, default: str | None = "any-array") -> None:
    sources = "a pretrained name, file or run folder" + f"; default: {default}" * bool(default)
    parser.add_argument("--checkpoint", metavar="C", default=default, help=sources)
    parser.add_argument(
        "--array", metavar="A", help="what records, unless the model is built for it"
    )
    parser.epilog = "--model.KEY V changes an option of the saved model, such as its threshold."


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
