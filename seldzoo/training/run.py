"""`fit`: train a model phase by phase, test it, and leave a run folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from seldzoo.batches import DataSpec
from seldzoo.batches.recipe import recipe_of
from seldzoo.core import config, registry
from seldzoo.core.errors import UserError
from seldzoo.core.progress import log
from seldzoo.data import Data
from seldzoo.io.checkpoints import MODEL_FILE
from seldzoo.io.files import PathLike
from seldzoo.io.runs import STATE_FOLDER
from seldzoo.models.base import phases, stages
from seldzoo.models.running import card_of, threshold_of
from seldzoo.models.saving import save
from seldzoo.models.scoring import Scoring, metric_for
from seldzoo.scoring import Scores
from seldzoo.training.assembly import make_model
from seldzoo.training.callbacks import EpochBar, Phase, Row
from seldzoo.training.checks import check_data, check_same_classes
from seldzoo.training.evaluation import Evaluation, evaluate
from seldzoo.training.folder import (
    claimed,
    is_first_process,
    write_config,
    write_history,
    write_jackknife,
    write_metrics,
)
from seldzoo.training.outlets import Outlets, Publisher
from seldzoo.training.settings import Settings, check_same_run, settings_for
from seldzoo.training.thresholds import tuned_thresholds, wants_tuning
from seldzoo.training.trainer import make_trainer, plain_signals


@dataclass
class Run:
    """A finished run: its folder, its best model, and how that scores on the test split."""

    folder: Path
    model: Any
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
        model: A name, a tree such as `{"name": "flat", "recipe": {"epochs": 5}}`, or a
            LightningModule or its class.
        data: A name, a tree or a `Data`; `scenes` by default.
        out: The run folder. By default a new one under `runs/`.
        resume: Go on with the run in `out`.
        wandb: Also log to this Weights & Biases project.
        report: Whether to write `report.html`.
        trust_array: Take every recording as the array's, even if it does not sound like it.
        **options: `task` and `trainer` (trees), `checkpoint` and `seed`.
    """
    if trust_array and isinstance(data, Data):
        data.trust_array = True
    elif trust_array:
        data = config.merge(data, {"trust_array": True})
    given = {"model": model, "data": data, **options}
    settings = settings_for(given, out, resume)
    with torch.random.fork_rng(range(torch.cuda.device_count() * torch.cuda.is_initialized())):
        return run_settings(settings, out, resume, Outlets(wandb, report))


def assemble(settings: Settings) -> tuple[Any, Data]:
    if "name" in settings.model:
        config.split("models", settings.model, "model")  # a slip in the name should fail at once
    data: Data = registry.data.create(settings.data)
    if not isinstance(data, Data):
        raise UserError(
            "The data must be a seldzoo.data.Data, which has whole recordings to score."
        )
    data.seed = settings.seed
    torch.manual_seed(settings.seed)
    return make_model(settings.model, data, settings.task, settings.checkpoint), data


def run_settings(settings: Settings, out: PathLike | None, resume: bool, outlets: Outlets) -> Run:
    model, data = assemble(settings)
    card, title = card_of(model), card_of(model).spec["name"].strip("<>")
    metric_for(model, data)
    for stage in phases(model).values():  # what cannot be trained is refused before any rendering
        DataSpec.of(stage, card_of(stage).task)
    if stages(model) and model.recipe != config.resolve(type(model), {}, "model")["recipe"]:
        flags = " or ".join(f"--model.{name}.recipe.KEY" for name in stages(model))
        raise UserError(f"Each stage trains by its own recipe. Set {flags} instead.")
    make_trainer(settings.trainer)
    with claimed(out, title, resume) as folder:
        if (folder / "fold0").exists():
            raise UserError(f"{folder}: it holds folds. Resume it with `seldzoo crossval`.")
        written = settings.written_out(card.spec, data.spec)
        check_same_run(folder, written)
        data.keep_from_test(card.trained_on)
        card.trained_on |= data.fingerprints("train") if phases(model) else set()
        if getattr(model, "any_array", False) and phases(model):
            arrays = {each.array for each in data.recordings("val")}
            card.tuned_array = data.array if arrays == {data.array} else None
        for stage in stages(model).values():
            card_of(stage).trained_on = card.trained_on
        if is_first_process():
            check_same_classes(folder / MODEL_FILE, card.task)
            check_data(card.task, data, trains=bool(phases(model)))
        write_config(folder, written)
        with outlets.opened(folder, written) as publisher:
            history = _train(model, data, settings, folder, publisher)
            if wants_tuning(model):
                card.tune(threshold_of(model), tuned := tuned_thresholds(model, data))
                if tuned:
                    listed = ", ".join(f"{label} {value:g}" for label, value in tuned.items())
                    log.info("Thresholds chosen on the validation split: %s.", listed)
            if is_first_process():
                save(model, folder / MODEL_FILE)
            run = Run(folder, model.eval(), evaluate(model, data, settings.trainer), history)
            write_metrics(folder, run.evaluation.summary())
            write_jackknife(folder, run.evaluation.left_out())
            publisher.run(model, run.evaluation, history, data)
    return run


def _train(
    model: Any, data: Data, settings: Settings, folder: Path, publisher: Publisher
) -> list[Row]:
    trained, history = phases(model), list[Row]()
    for name, stage in trained.items():

        def save_best(name: str = name, stage: Any = stage) -> None:
            if name:
                save(stage, folder / f"{name}.safetensors")
            if name == list(trained)[-1]:
                save(model, folder / MODEL_FILE)

        def record(rows: list[Row]) -> None:
            write_history(folder, history + rows)

        state = folder / STATE_FOLDER / f"{name or 'model'}.ckpt"
        phase = Phase(name, settings.seed, state, save_best, record)
        options = dict(settings.trainer)
        if options.get("max_time"):
            options["max_time"] /= len(trained)
        defaults = {
            "max_epochs": -1 if (options.get("max_steps") or 0) > 0 else recipe_of(stage).epochs,
            "check_val_every_n_epoch": recipe_of(stage).validate_every,
        }
        size = sum(parameter.numel() for parameter in stage.parameters())
        log.info(
            "Training %s: %s parameters",
            name or card_of(model).spec["name"].strip("<>"),
            f"{size:,}",
        )
        with plain_signals():
            callbacks = [EpochBar(name), Scoring(), phase]
            trainer = make_trainer(defaults | options, callbacks, folder, publisher.loggers(name))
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
