"""Training examples for the tagger: clips in random rooms, with YAMNet's embeddings of them dry."""

import csv
import hashlib
from pathlib import Path

import numpy as np
import soxr
import torch

from seldzoo.backbones.mono_cnn import BANDS, HOP, SAMPLE_RATE, MonoCnn
from seldzoo.io.audio_files import AudioFile
from seldzoo.scenes.mono_rooms import in_a_room

WINDOWS, WINDOW, YAMNET_WINDOW = 3, 64 * HOP, 15600  # samples
LENGTH = WINDOWS * WINDOW
HELD_OUT_EVERY = 8


def read_mono(path: Path) -> np.ndarray:
    return AudioFile(path).at_rate(SAMPLE_RATE).read().mean(0)


def list_clips(data: Path) -> list[tuple[Path, str, bool]]:
    """Each training clip, its class, and whether it is held out, with all of its uploader's."""

    def column(table: str, name: str) -> dict[str, str]:
        with (data / table).open() as file:
            return {Path(row["file"]).name: row[name] for row in csv.DictReader(file)}

    genders, groups = column("speech_gender.csv", "class"), column("everyday/credits.csv", "group")
    clips = []
    for path in sorted([*data.glob("sounds/train/*/*"), *data.glob("everyday/train/*/*")]):
        group = groups.get(path.name) or path.stem.rpartition("-")[0]
        lot = hashlib.sha256(f"{path.parent.name}{group}".encode()).digest()[0]
        clips.append((path, genders.get(path.name, path.parent.name), lot % HELD_OUT_EVERY == 0))
    return clips


def excerpt(sound: np.ndarray, spread: float, rng: np.random.Generator) -> np.ndarray:
    """`LENGTH` samples around a loud moment, at another speed."""
    sound = soxr.resample(sound, np.exp(rng.uniform(-spread, spread)), 1, "LQ")
    peaks = np.abs(sound[::16])
    centre = 16 * rng.choice(np.flatnonzero(peaks >= 0.4 * peaks.max()))
    start = centre - rng.integers(LENGTH // 20, LENGTH * 3 // 4)
    if len(sound) > LENGTH and rng.random() < 0.7:
        start = np.clip(start, 0, len(sound) - LENGTH)
    piece = np.pad(sound, LENGTH)[LENGTH + start :][:LENGTH]
    return piece / np.abs(piece).max() * 10 ** rng.uniform(-0.8, -0.1)


def make_examples(
    clips: list[tuple[Path, str]], counts: dict[str, int], yamnet: Path, seed: int
) -> dict[str, np.ndarray]:
    """Log-mels (example, frame, band), embeddings (example, window, 1024) and class numbers."""
    from ai_edge_litert.interpreter import Interpreter

    teacher = Interpreter(str(yamnet), experimental_preserve_all_tensors=True)
    teacher.allocate_tensors()
    (tap,) = (t["index"] for t in teacher.get_tensor_details() if t["name"].endswith("reduce_mean"))
    rng, front, total = np.random.default_rng(seed), MonoCnn(), sum(counts.values())
    mels = np.empty((total, LENGTH // HOP, BANDS), np.float16)
    embeddings, labels = np.empty((total, WINDOWS, 1024), np.int8), []
    for number, (name, count) in enumerate(counts.items()):
        sounds = [read_mono(path) for path, label in clips if label == name]
        for turn in range(count if sounds else 0):
            dry = excerpt(sounds[turn % len(sounds)], 0.06 if "speech" in name else 0.2, rng)
            for at in range(WINDOWS):
                window = dry[at * WINDOW :][:YAMNET_WINDOW].astype(np.float32)
                teacher.set_tensor(teacher.get_input_details()[0]["index"], window)
                teacher.invoke()
                embeddings[len(labels), at] = teacher.get_tensor(tap).ravel()
            heard = dry if rng.random() < 0.15 else in_a_room(dry, SAMPLE_RATE, rng)[:LENGTH]
            wet = torch.from_numpy(heard).float()
            mels[len(labels)] = (front.mel_power(wet[None])[0] + 1e-12).log().numpy()
            labels.append(number)
    count = len(labels)
    return {"mels": mels[:count], "embeddings": embeddings[:count], "labels": np.array(labels)}
