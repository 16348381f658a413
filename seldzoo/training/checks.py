"""What must hold of the data, checked before any time is spent on training."""

from pathlib import Path

from seldzoo.arrays.checks import check_recording
from seldzoo.core.errors import UserError, concerning
from seldzoo.core.progress import log
from seldzoo.data import Data
from seldzoo.io.checkpoints import Checkpoint
from seldzoo.task import Task


def check_same_classes(best_so_far: Path, task: Task) -> None:
    """A resumed run's output rows must keep their meaning, although the labels may be edited."""
    before = (
        Checkpoint.read(best_so_far).description.task["classes"]
        if best_so_far.exists()
        else task.classes
    )
    if tuple(before) != task.classes:
        raise UserError(
            f"{best_so_far.parent}: that run learns {', '.join(before)}, and the data now gives "
            f"{', '.join(task.classes)}. Start a new run from it, with --checkpoint."
        )


def check_data(task: Task, data: Data, trains: bool) -> None:
    for split in ("val", "train", "test") if trains else ("test",):
        is_whole = split == "train" and not data.has_fresh_scenes
        heard, is_located = set(), False
        for recording in data.recordings(split):
            check_recording(recording.audio, recording.array, recording.is_trusted)
            with concerning(recording.name):
                events = task.conform(recording.events)
            heard |= set(events.label.tolist())
            is_located |= events.has("azimuth") or events.has("sector")
        if is_whole and task.localized and not is_located:
            raise UserError(
                f"No training label of {', '.join(task.localized[:5])} has a direction. Add a "
                "column azimuth or sector, or set --task.localize none to learn only what sounds."
            )
        if is_whole and (
            unheard := [name for name in task.classes if name not in {*heard, task.other}]
        ):
            log.warning("Not learnt, since no training recording has it: %s.", ", ".join(unheard))
    unscored_labels(task, data)


def unscored_labels(task: Task, data: Data) -> list[str]:
    """The test labels that the task has no class for. It must have one for some."""
    tables = [recording.events for recording in data.recordings("test")]
    labels = sorted({label for events in tables for label in events.label.tolist()})
    unknown = [label for label in labels if not task.has_class_for(label)]
    if unknown and len(unknown) == len(labels):
        raise UserError(
            f"The model's classes ({', '.join(task.classes)}) include none of the test "
            f"labels ({', '.join(labels)}). Rename them, or fine-tune with fit --checkpoint."
        )
    return unknown
