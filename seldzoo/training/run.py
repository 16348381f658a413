"""`fit`: train a model phase by phase, test it, and leave a run folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from seldzoo.core import config, registry
from seldzoo.core.errors import UserError
from seldzoo.core.progress import log
from seldzoo.data import Data
from seldzoo.deploy.checkpoint import MODEL_FILE, save_model
from seldzoo.io.files import PathLike
from seldzoo.memory import keep_freed_memory
from seldzoo.models import Model
from seldzoo.scoring import Scores
from seldzoo.training.assembly import make_model
from seldzoo.training.callbacks import EpochBar, Phase, Row
from seldzoo.training.checks import check_data, check_same_classes
from seldzoo.training.evaluation import Evaluation, evaluate
from seldzoo.training.folder import (
    STATE_FOLDER,
    claimed,
    is_first_process,
    write_config,
    write_history,
    write_metrics,
)
from seldzoo.training.outlets import Outlets, Publisher
from seldzoo.training.settings import Settings, check_same_run, settings_for
from seldzoo.training.trainer import make_trainer, plain_signals, quiet_libraries


@dataclass
class Run:
    """A finished run: its folder, its best model, and how that scores on the test split."""

    folder: Path
    model: Model
    evaluation: Evaluation
    history: list[Row]

    @property
    def scores(self) -> Scores:
        return self.evaluation.scores


def fit(
    model: config.Spec | None = None,
    data: config.Spec | None = None,
    *,
    out: PathLike | None = None,
    resume: bool = False,
    wandb: str | None = None,
    report: bool = True,
    trust_array: bool = False,
    **options: Any,
) -> Run:
    """What `seldzoo fit` does.

    Args:
        model: A name, or a tree such as `{"name": "flat", "recipe": {"epochs": 5}}`.
        data: The same; `scenes` by default.
        out: The run folder. By default a new one under `runs/`.
        resume: Go on with the run in `out`.
        wandb: Also log to this Weights & Biases project.
        report: Whether to write `report.html`.
        trust_array: Take every recording as the array's, even if it does not sound like it.
        **options: `task` and `trainer` (trees), `checkpoint` and `seed`.
    """
    data = config.merge(data, {"trust_array": True}) if trust_array else data
    given = {"model": model, "data": data, **options}
    settings = settings_for(given, out, resume)
    return run_settings(settings, out, resume, Outlets(wandb, report))


def assemble(settings: Settings) -> tuple[Model, Data]:
    if "name" in settings.model:
        config.split("models", settings.model, "model")  # a slip in the name should fail at once
    data: Data = registry.data.create(settings.data)
    data.seed = settings.seed
    torch.manual_seed(settings.seed)
    return make_model(settings.model, data, settings.task, settings.checkpoint), data


def run_settings(settings: Settings, out: PathLike | None, resume: bool, outlets: Outlets) -> Run:
    model, data = assemble(settings)
    model.metric(data.metric_for(model.task))
    for stage in model.phases().values():
        stage.demand()  # what cannot be trained is refused before anything is rendered
    usual = config.complete("models", model.spec["name"])["recipe"] if model.stages() else None
    if usual not in (None, model.spec["recipe"]):
        flags = " or ".join(f"--model.{name}.recipe.KEY" for name in model.stages())
        raise UserError(f"Each stage trains by its own recipe. Set {flags} instead.")
    with quiet_libraries():
        make_trainer(settings.trainer)
    with claimed(out, model.spec["name"], resume) as folder:
        if (folder / "fold0").exists():
            raise UserError(f"{folder}: it holds folds. Resume it with `seldzoo crossval`.")
        written = settings.written_out(model.spec)
        check_same_run(folder, written)
        data.keep_from_test(model.trained_on)
        if model.phases():
            model.trained_on |= data.fingerprints("train")
        for stage in model.stages().values():
            stage.trained_on = model.trained_on
        if is_first_process():
            check_same_classes(folder / MODEL_FILE, model.task)
            check_data(model.task, data, trains=bool(model.phases()))
        write_config(folder, written)
        with outlets.opened(folder, written) as publisher:
            history = _train(model, data, settings, folder, publisher)
            if is_first_process():
                save_model(model, folder / MODEL_FILE)
            run = Run(folder, model.eval(), evaluate(model, data, settings.trainer), history)
            write_metrics(folder, {"edition": run.scores["edition"], **run.scores.flat("test/")})
            publisher.run(model, run.scores, history, data.recordings("test"))
    return run


def _train(
    model: Model, data: Data, settings: Settings, folder: Path, publisher: Publisher
) -> list[Row]:
    keep_freed_memory()
    phases, history = model.phases(), list[Row]()
    for name, stage in phases.items():

        def save_best(name: str = name, stage: Model = stage) -> None:
            if name:
                save_model(stage, folder / f"{name}.safetensors")
            if name == list(phases)[-1]:
                save_model(model, folder / MODEL_FILE)

        def record(rows: list[Row]) -> None:
            write_history(folder, history + rows)
            publisher.epoch(rows[-1])

        state = folder / STATE_FOLDER / f"{name or 'model'}.ckpt"
        phase = Phase(name, settings.seed, state, save_best, record)
        options = dict(settings.trainer)
        if options.get("max_time"):
            options["max_time"] /= len(phases)
        defaults = {
            "max_epochs": -1 if (options.get("max_steps") or 0) > 0 else stage.recipe.epochs,
            "check_val_every_n_epoch": stage.recipe.validate_every,
        }
        size = sum(parameter.numel() for parameter in stage.parameters())
        log.info("Training %s: %s parameters", name or model.spec["name"], f"{size:,}")
        with quiet_libraries(), plain_signals():
            trainer = make_trainer(defaults | options, [EpochBar(name), phase])
            try:
                trainer.fit(stage.train(), data, ckpt_path=state if state.exists() else None)
            except MisconfigurationException as error:
                raise UserError(f"Lightning refuses these --trainer options: {error}") from None
        if phase.best_weights:
            stage.load_state_dict(phase.best_weights)
        history.extend(phase.history)
        if is_first_process():
            save_best()
            write_history(folder, history)
    return history
