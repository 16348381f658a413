"""Folders of dry sounds and of ambiences. No file is heard in two splits."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path

import numpy as np

from seldzoo.core.errors import UserError
from seldzoo.io.audio_files import AudioFile, find_audio
from seldzoo.io.files import digest
from seldzoo.io.splits import SPLITS, fill_splits, fold_places, split_named, split_of

EMBEDDED = Path(__file__).with_name("bank")
PIECE_S = 30  # long files are decoded a piece at a time
SILENCE = 1e-4
AUDIBLE = 10 ** (-25 / 20)  # of a long file's peak; fainter pieces are its background


@dataclass(frozen=True)
class Clip:
    audio: AudioFile

    def check_audible(self) -> None:
        start, step = 0, 4096
        while start < self.audio.length:
            if np.abs(self.audio.read(start, start + step).mean(0)).max() > SILENCE:
                return
            start, step = start + step, min(4 * step, 2**22)
        raise UserError(f"{self.audio.path}: the clip is silent. Remove it.")

    @cached_property
    def key(self) -> str:
        return self.audio.key()[:16]

    def piece(self, rng: np.random.Generator, sample_rate: int) -> np.ndarray:
        """Mono samples of the clip, or of a random audible part of a long one."""
        pieces = max(1, round(self.audio.duration_s / PIECE_S))
        peaks = _peaks(self.audio, sample_rate, pieces)
        index = next(at for at in rng.permutation(pieces) if peaks[at] >= AUDIBLE * max(peaks))
        return _decode(self.audio, sample_rate, index, pieces)


@cache
def _peaks(file: AudioFile, sample_rate: int, pieces: int) -> list[float]:
    return [np.abs(_decode(file, sample_rate, at, pieces)).max(initial=0) for at in range(pieces)]


@lru_cache(maxsize=1024)
def _decode(file: AudioFile, sample_rate: int, index: int, pieces: int) -> np.ndarray:
    audio = file.mixed(np.full((1, file.channels), 1 / file.channels)).at_rate(sample_rate)
    samples = audio.read(audio.length * index // pieces, audio.length * (index + 1) // pieces)[0]
    # An offset would count as sound in the labels, and nobody hears it.
    return (samples - samples.mean()).astype(np.float16)


class SoundBank:
    """Dry sounds in `sounds/<class>/` and ambiences in `noise/`, optionally under split folders.

    Splits that have no folder are drawn from the training files. None means the embedded bank.
    """

    def __init__(self, sounds: Path | None = None, noise: Path | None = None) -> None:
        self.sounds = _read_sounds(Path(sounds or EMBEDDED / "sounds"))
        self.classes = sorted({name for split in self.sounds.values() for name in split})
        self.noise = read_noise(Path(noise or EMBEDDED / "noise"))
        # Copies of a file, under other names or classes, stay in the last split that has one.
        home = {each: split for split in SPLITS for each in self.fingerprints(split)}
        for split in SPLITS:
            self.leave_out(split, {each for each, at in home.items() if at != split})

    def fingerprints(self, split: str) -> set[str]:
        return {clip.key for clips in self.sounds[split].values() for clip in clips}

    def leave_out(self, split: str, fingerprints: Collection[str]) -> None:
        kept = {
            name: [clip for clip in clips if clip.key not in fingerprints]
            for name, clips in self.sounds[split].items()
        }
        self.sounds[split] = {name: clips for name, clips in kept.items() if clips}

    def cut_into_folds(self, fold: int) -> None:
        """Pool the splits' sounds, and share them out as this fold of a cross-validation does."""
        pooled = [
            (name, clip)
            for classes in self.sounds.values()
            for name, clips in classes.items()
            for clip in clips
        ]
        keys = [clip.key for _, clip in pooled]
        places = fold_places(keys, fold, [name for name, _ in pooled])
        self.sounds = {split: {} for split in SPLITS}
        for (name, clip), split in zip(pooled, places, strict=True):
            self.sounds[split].setdefault(name, []).append(clip)

    @property
    def sample_rate(self) -> int:
        """The highest rate of any sound."""
        classes = (clips for split in self.sounds.values() for clips in split.values())
        return max(clip.audio.sample_rate for clips in classes for clip in clips)

    @property
    def key(self) -> str:
        return digest(
            [
                [split, name, [clip.key for clip in clips]]
                for split in SPLITS
                for name, clips in [*self.sounds[split].items(), ("", self.noise[split])]
            ]
        )


def _split(paths: dict[Path, str | None], named: set[str | None]) -> dict[str, list[Clip]]:
    """Clips by split, for files with the split that their folder names."""
    missing = [split for split in SPLITS[1:] if split not in named]
    found = [Clip(AudioFile(path)) for path in paths]
    splits = fill_splits([clip.key for clip in found], [*paths.values()], missing)
    clips: dict[str, list[Clip]] = {split: [] for split in SPLITS}
    for clip, split in zip(found, splits, strict=True):
        clip.check_audible()
        clips[split].append(clip)
    return clips


def subfolders(folder: Path) -> list[Path]:
    return sorted(each for each in folder.glob("[!._]*") if each.is_dir())


def _read_sounds(root: Path) -> dict[str, dict[str, list[Clip]]]:
    if not root.is_dir():
        raise UserError(f"{root}: there is no such folder of sounds. Check the path.")
    # `train` may well be a class of sound; as a split it holds folders.
    splits = [f for f in subfolders(root) if split_named(f.name) and subfolders(f)]
    by_class, named = defaultdict[str, list[Path]](list), dict[Path, str | None]()
    for parent in splits or [root]:
        for folder in subfolders(parent):
            if not (paths := find_audio(folder)):
                raise UserError(f"{folder}: this class folder is empty. Add clips or remove it.")
            by_class[folder.name] += paths
            named |= dict.fromkeys(paths, split_named(parent.name) if splits else None)
    if splits and (loose := sorted(set(subfolders(root)) - set(splits))):
        raise UserError(
            f"{loose[0]}: it lies beside the split folder {splits[0].name}. Put every class "
            "folder inside a split folder, or none."
        )
    if not by_class:
        raise UserError(f"{root}: it has no class folders. Put each clip in {root}/<class>/.")
    sounds: dict[str, dict[str, list[Clip]]] = {split: {} for split in SPLITS}
    for name, paths in sorted(by_class.items()):
        for split, clips in _split({p: named[p] for p in paths}, set(named.values())).items():
            if clips:
                sounds[split][name] = clips
    return sounds


def read_noise(root: Path) -> dict[str, list[Clip]]:
    """Ambiences by split. The embedded ones serve a split that the folder has too few for."""
    named = {path: split_of(path.relative_to(root)) for path in find_audio(root)}
    if not named:
        raise UserError(f"{root}: it holds no audio files. Put ambiences there.")
    splits = _split(named, set(named.values()))
    return {
        split: clips or read_noise(EMBEDDED / "noise")[split] for split, clips in splits.items()
    }
