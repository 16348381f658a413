"""Six-fold cross-validation by whole recording, with the counts of all folds pooled."""

import dataclasses
import functools
import operator
from pathlib import Path

from seldzoo.core.errors import UserError
from seldzoo.core.progress import log
from seldzoo.io.files import PathLike
from seldzoo.io.splits import FOLDS
from seldzoo.models.running import card_of
from seldzoo.scoring import Scores
from seldzoo.training.folder import claimed, write_config, write_jackknife, write_metrics
from seldzoo.training.outlets import Outlets
from seldzoo.training.run import assemble, run_settings
from seldzoo.training.settings import Settings, check_same_run


def crossval(
    settings: Settings, out: PathLike | None, resume: bool, outlets: Outlets
) -> tuple[Path, Scores]:
    """Each fold is a run folder of its own inside the one returned."""
    if settings.data.get("fold") is not None:
        raise UserError("crossval runs every fold. Leave out --data.fold, or use fit.")
    model, data = assemble(settings)
    spec = card_of(model).spec
    with claimed(out, f"{spec['name']}-crossval", resume) as folder:
        if any(folder.glob("*.safetensors")):
            raise UserError(f"{folder}: it holds a single run. Resume it with `seldzoo fit`.")
        written = settings.written_out(spec, data.spec)
        check_same_run(folder, written)
        write_config(folder, written)
        evaluations, outlets = [], outlets.grouped(folder)
        for fold in range(len(FOLDS)):
            log.info("Fold %d of 0 to %d", fold, len(FOLDS) - 1)
            own = dataclasses.replace(settings, data=settings.data | {"fold": fold})
            evaluations.append(
                run_settings(own, folder / f"fold{fold}", resume, outlets.of_folds()).evaluation
            )
        pooled = functools.reduce(operator.add, evaluations)
        scores = pooled.scores
        by_fold = {
            f"fold{fold}/{key}": value
            for fold, evaluation in enumerate(evaluations)
            for key, value in evaluation.scores.figures.items()
        }
        write_metrics(folder, pooled.summary() | by_fold)
        write_jackknife(folder, pooled.left_out())
        with outlets.opened(folder, written) as publisher:
            publisher.pooled(folder.resolve().name, pooled)
    return folder, scores
