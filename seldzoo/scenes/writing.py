"""Scenes on disk, in our layout or in DCASE's."""

from pathlib import Path

from seldzoo.arrays.loading import array_file_text
from seldzoo.arrays.symmetry import folded
from seldzoo.core.errors import UserError
from seldzoo.core.progress import in_parallel, log
from seldzoo.io.audio_files import write_audio
from seldzoo.io.files import write_text
from seldzoo.io.splits import ARRAY_FILE, CLASSES_FILE, HELD_OUT_SHARE, TRAIN_ONLY_FILE
from seldzoo.scenes.rendering import Simulator

TRAIN_ONLY = "These scenes share their sounds, so none is drawn for validation or testing.\n"
SCENES_A_ROOM = 10  # DCASE's names have a room, by which validation sets are held out


def scene_counts(minutes: float, duration_s: float) -> dict[str, int]:
    """How many scenes each split gets; at least one."""
    total = round(60 * minutes / duration_s)
    held_out = max(1, round(HELD_OUT_SHARE * total))
    return {"train": max(1, total - 2 * held_out), "val": held_out, "test": held_out}


def write_scene(
    simulator: Simulator, index: int, split: str, audio: Path, labels: Path, format: str = "events"
) -> None:
    samples, events = simulator.scene(index, split)
    folded(events, simulator.array).write(labels, format, simulator.classes)
    write_audio(audio, simulator.array.as_recorded(samples), simulator.sample_rate)


def write_scenes(simulator: Simulator, out: Path, minutes: float, dcase: bool = False) -> int:
    """Write a folder that `--data recordings`, or with `dcase` the official baseline, reads."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise UserError(f"{out}: it is not empty. Choose another --out, or remove it.")
    counts = scene_counts(minutes, simulator.settings.duration_s)
    for split in ("val", "test"):
        if lacks_sounds := not simulator.has_sounds(split):
            log.warning(
                "The bank has no clips to spare for %s scenes, so the others can only be trained "
                "on. Give three clips a class, or use them as --data.extra.",
                split,
            )
            write_text(out / TRAIN_ONLY_FILE, TRAIN_ONLY)
        if lacks_sounds or (dcase and split == "val"):
            counts["train"] += counts.pop(split)
    jobs = [(split, index) for split, count in counts.items() for index in range(count)]
    kind = "foa" if simulator.array.positions is None else "mic"

    def write(job: tuple[str, int]) -> None:
        split, index = job
        if not dcase:
            stem = out / split / f"{split}{index:05}"
            write_scene(simulator, index, split, stem.with_suffix(".wav"), stem.with_suffix(".csv"))
            return
        fold, folder = 3 + (split == "test"), f"dev-{split}-synth"
        name = f"fold{fold}_room{fold * 10000 + index // SCENES_A_ROOM}_mix{index:03}"
        audio = out / f"{kind}_dev" / folder / f"{name}.wav"
        labels = out / "metadata_dev" / folder / f"{name}.csv"
        write_scene(simulator, index, split, audio, labels, "track-polar-cm")

    list(in_parallel(write, jobs, f"Rendering {len(jobs)} scenes"))
    write_text(out / ARRAY_FILE, array_file_text(simulator.array))
    if dcase:
        write_text(out / CLASSES_FILE, "".join(f"{name}\n" for name in simulator.classes))
    return len(jobs)
