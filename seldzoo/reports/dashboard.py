"""Weights & Biases. Nothing here is imported, and nothing is sent, unless a project is named."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import wandb
from lightning.pytorch.loggers import WandbLogger

from seldzoo.core.errors import UserError
from seldzoo.io.files import read_text, write_text
from seldzoo.reports.page import LISTENING_RATE
from seldzoo.reports.summary import Summary


def _settings() -> wandb.Settings:
    # By default W&B would also take the host's name, its packages and the state of git.
    return wandb.Settings(
        silent=True,
        console="off",
        host="seldzoo",
        disable_git=True,
        x_disable_meta=True,
        x_disable_machine_info=True,
        x_save_requirements=False,
    )


def check_login() -> None:
    """Fail before any work, rather than prompt or fail after it."""
    is_local = wandb.setup(_settings()).settings.mode in ("offline", "dryrun", "disabled")
    if not is_local and not wandb.login(prompt=False, verify=False):
        raise UserError(
            "--wandb needs a login. Run `wandb login` or set WANDB_API_KEY, "
            "or set WANDB_MODE=offline to keep the logs on this machine."
        )


def _key(title: str) -> str:
    return title.lower().replace(" ", "_")


class Dashboard:
    def __init__(self, run: wandb.Run) -> None:
        self.run = run

    def logger(self, stage: str) -> WandbLogger:
        """Each stage's curves get a section, and their own epochs as the x axis."""
        logger, prefix = WandbLogger(experiment=self.run, prefix=stage), f"{stage}/" * bool(stage)
        logger.LOGGER_JOIN_CHAR = "/"
        for section in ("train", "val"):
            self.run.define_metric(f"{prefix}{section}/*", step_metric=f"{prefix}epoch")
        return logger

    def add_summary(self, summary: Summary, model_file: Path | None) -> None:
        logged: dict[str, Any] = summary.scores.flat("test/")
        for number, grid in enumerate(summary.grids):
            rows = [
                [name, *(None if cell == "-" else float(cell) for cell in cells)]
                for name, *cells in grid.rows
            ]
            logged[f"tables/{'stage' if number else 'classes'}"] = wandb.Table([*grid.header], rows)
        for title, picture in summary.pictures.items():
            logged[f"figures/{_key(title)}"] = wandb.Image(picture, caption=title)
        for title, samples in summary.sounds.items():
            logged[f"audio/{_key(title)}"] = wandb.Audio(samples, LISTENING_RATE, title)
        self.run.log(logged)
        if model_file:
            artifact = wandb.Artifact(f"model-{self.run.id}", "model")
            artifact.add_file(str(model_file))
            self.run.log_artifact(artifact)


def is_in_sweep() -> bool:
    return bool(wandb.setup(_settings()).settings.sweep_id)


def run_id(folder: Path) -> str:
    """The folder's own id, so that a resumed run continues its W&B run."""
    path = folder / "state" / "wandb-id"
    if not path.exists():
        # `wandb agent` names each run of a sweep.
        write_text(path, os.environ.pop("WANDB_RUN_ID", uuid.uuid4().hex[:12]))
    return read_text(path)


@contextmanager
def dashboard(
    project: str, folder: Path, config: dict[str, Any], group: str | None
) -> Iterator[Dashboard]:
    try:
        run = wandb.init(
            project=project,
            id=run_id(folder),
            resume="allow",
            name=folder.name,
            group=group,
            config=config,
            dir=folder,
            settings=_settings(),
        )
    except wandb.Error as error:
        raise UserError(f"W&B did not start: {error} Set WANDB_MODE=offline to go on.") from None
    with run:
        yield Dashboard(run)
