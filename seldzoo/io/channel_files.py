"""Recordings that have a mono file for each channel: `take.CH1.wav`, or `take_Tr1.WAV`."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from seldzoo.core import limits
from seldzoo.core.errors import UserError
from seldzoo.io.audio import Audio
from seldzoo.io.audio_files import AudioFile
from seldzoo.io.files import PathLike, digest

NUMBERED = re.compile(r"(?P<take>.+?)(?P<mark>[._ -]+(?:ch|tr)[_ -]?)(?P<number>\d{1,3})", re.I)
SLACK_S = 0.05  # by which a recorder may stop its files apart


class ChannelFiles(Audio):
    """Mono files as the channels of one recording, whose `path` has no channel number."""

    path: Path

    def __init__(self, files: list[AudioFile]) -> None:
        self.files, self.channels, self.path = files, len(files), take_of(files[0].path)
        self.sample_rate, self.length = files[0].sample_rate, max(each.length for each in files)
        self.name = f"{files[0].path} to {files[-1].path.name}"
        for each in files:
            is_alike = (each.channels, each.sample_rate) == (1, self.sample_rate)
            if not is_alike or self.duration_s - each.duration_s > SLACK_S:
                raise UserError(
                    f"{each.path}: it is named as a channel of {self.path.stem}, but differs from "
                    "the others in its length, rate or channels. Copy it again, or if each is a "
                    "recording of its own, give --array mono."
                )

    def _read(self, start: int, stop: int) -> np.ndarray:
        return np.concatenate([each.read(start, stop) for each in self.files])

    def key(self) -> str:
        return digest([each.key() for each in self.files])


def _siblings(path: Path) -> dict[int, Path]:
    """The files of its take by their numbers, or none if it stands alone."""
    if not (name := NUMBERED.fullmatch(path.stem)) or not path.is_file():
        return {}
    named = (
        (number, path.with_stem(f"{name['take']}{name['mark']}{number:0{digits}}"))
        for number in range(limits.CHANNELS + 1)
        for digits in (1, 2, 3)
    )
    found = {number: each for number, each in named if each.is_file()}
    with suppress(UserError):  # a damaged channel is named when its take is opened
        if len(found) < 2 or AudioFile(path).channels > 1:
            return {}
    return found


def take_of(path: Path) -> Path:
    """The path without its channel number, if it is one of several channels."""
    name = NUMBERED.fullmatch(path.stem)
    return path.with_stem(name["take"]) if name and _siblings(path) else path


def open_recording(path: PathLike) -> AudioFile | ChannelFiles:
    """A file, or all the channels of the take that it is one of."""
    if not (siblings := _siblings(Path(path))):
        return AudioFile(path)
    for missing in sorted({*range(min(1, *siblings), max(siblings))} - siblings.keys())[:1]:
        raise UserError(
            f"{path}: its take has no file for channel {missing}. Copy that too, or number the "
            "files from 1. If each is a recording of its own, give --array mono."
        )
    return ChannelFiles([*map(AudioFile, siblings.values())])


def one_for_each_take(paths: Iterable[Path]) -> list[Path]:
    found, seen = [], set[Path]()
    for path in paths:
        if path not in seen:
            found.append(path)
            seen |= {path, *_siblings(path).values()}
    return found
