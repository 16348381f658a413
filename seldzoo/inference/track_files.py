"""`separate`: every track of a recording as a signal or a file of its own."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from seldzoo.arrays import ArraySpec
from seldzoo.arrays.loading import array_of
from seldzoo.core.errors import UserError
from seldzoo.events import Events
from seldzoo.inference.runner import as_audio
from seldzoo.inference.separation import Separator, Signals
from seldzoo.io.files import PathLike, atomic


def separate(
    audio: Any,
    events: Events,
    sample_rate: int | None = None,
    array: ArraySpec | None = None,
    out: PathLike | None = None,
) -> Signals | dict[int, Path]:
    """Each track as the array's channel 0 heard it, at the recording's rate and length.

    Args:
        audio: A file, or samples (channel, sample) with their `sample_rate`.
        events: What sounded in it, with directions and tracks, as `any-array` predicts them.
        array: What recorded it, unless the file or an `array.yaml` beside it says so.
        out: A folder for `track<N>.flac`, which are written piece by piece.

    Returns:
        By track, its samples, or with `out` its file.
    """
    audio = as_audio(audio, sample_rate)
    if not (array := array_of(audio, array)):
        raise UserError("Separation must be told which array made the recording, as array=.")
    if len(events) and not (events.has("azimuth") and events.has("track")):
        raise UserError("Separation needs events with directions and tracks.")
    separator = Separator(array.microphones_of(audio), array, events, audio.sample_rate)
    if out is None:
        return separator.read()
    paths = track_paths(Path(out), separator.tracks)
    for path in filter(Path.exists, paths.values()):
        raise UserError(f"{path}: it exists. Remove it, or write elsewhere.")
    write_tracks(separator, paths)
    return paths


def track_paths(folder: Path, tracks: list[int]) -> dict[int, Path]:
    return {track: folder / f"track{track}.flac" for track in tracks}


def write_tracks(
    separator: Separator,
    paths: Mapping[int, Path],
    show: Callable[[float], None] = lambda _: None,
) -> None:
    """As 24-bit FLAC, so that quiet recordings keep their detail."""
    with ExitStack() as stack:
        files = {
            track: stack.enter_context(
                soundfile.SoundFile(
                    stack.enter_context(atomic(path)), "w", separator.rate, 1, "PCM_24"
                )
            )
            for track, path in paths.items()
        }
        for block in separator.blocks(0, separator.length) if files else ():
            for track, file in files.items():
                try:
                    file.write(np.clip(block.get(track, block[-1]), -1, 1))
                except soundfile.LibsndfileError:
                    raise UserError(
                        f"{paths[track]}: it cannot be written. Free some space."
                    ) from None
            show(file.frames / separator.length)
