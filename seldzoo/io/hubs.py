"""Where a checkpoint is: in a file, in a run folder, or on a hub."""

import os
from pathlib import Path

from seldzoo.core import registry
from seldzoo.core.errors import UserError, import_extra, suggest
from seldzoo.io import cache
from seldzoo.io.checkpoints import MODEL_FILE
from seldzoo.io.files import PathLike, digest


def shipped(name: str) -> Path:
    """A pretrained model's folder: inside the package once installed, or else beside it."""
    package = Path(__file__).parents[1]
    return (
        (package if (package / "checkpoints").is_dir() else package.parent) / "checkpoints" / name
    )


def _from_hugging_face(name: str) -> Path:
    """`owner/repository`, optionally followed by `/file` and by `@revision`."""
    name, _, revision = name.partition("@")
    owner, repository, *file = name.split("/")
    download = import_extra("huggingface_hub", "hub").hf_hub_download
    return Path(
        download(f"{owner}/{repository}", "/".join(file) or MODEL_FILE, revision=revision or None)
    )


def _from_wandb(name: str) -> Path:
    """`entity/project/artifact:version`."""
    import wandb

    artifact = wandb.Api().artifact(name, type="model")
    folder = cache.entry("wandb", digest(artifact.digest))
    return Path(artifact.get_entry(MODEL_FILE).download(str(folder)))


# Only a scheme reaches the network, so that a mistyped path never does.
HUBS = {"hf": _from_hugging_face, "wandb": _from_wandb}


def locate(checkpoint: PathLike) -> Path:
    """The file that a checkpoint's name stands for."""
    text, path = os.fspath(checkpoint), Path(checkpoint).expanduser()
    scheme, _, name = text.partition("://")
    if name and scheme in HUBS:
        try:
            return HUBS[scheme](name)
        except UserError:
            raise
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise UserError(f"{text}: it could not be fetched. {cause}") from None
    if path.is_dir():
        if not (path / MODEL_FILE).is_file():
            raise UserError(
                f"{path}: this folder has no {MODEL_FILE}. Name a run folder or a file."
            )
        return path / MODEL_FILE
    if not path.is_file():
        names = registry.checkpoints.names()
        hint = suggest(text, names) if names and not path.suffix else "Check the path."
        raise UserError(f"{path}: there is no such checkpoint file, run folder or name. {hint}")
    return path
