"""`separate`: every track of a recording as a signal or a file of its own."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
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
                _write(file, block.get(track, block[-1]), paths[track])
            show(file.frames / separator.length)


def _write(file: soundfile.SoundFile, samples: np.ndarray, path: Path) -> None:
    try:
        file.write(np.clip(samples, -1, 1))
    except soundfile.LibsndfileError:
        raise UserError(f"{path}: it cannot be written. Free some space.") from None


@contextmanager
def recording_tracks(folder: Path | None, rate: int) -> Iterator[Callable[[Signals, float], None]]:
    """Gives a function that adds a stream's `signals`, which end at some time, to their files.

    The files grow in place, so that they are kept however the stream ends.
    """
    for path in folder.glob("track*.flac") if folder else ():
        raise UserError(f"{path}: a stream cannot be recorded again. Give --out another folder.")
    files, silence = dict[int, soundfile.SoundFile](), np.zeros(10 * rate, np.float32)

    def record(signals: Signals, end_s: float) -> None:
        for track, path in track_paths(folder, [*{*files, *signals}]).items() if folder else ():
            if track not in files:
                path.parent.mkdir(parents=True, exist_ok=True)
                files[track] = stack.enter_context(
                    soundfile.SoundFile(path, "w", rate, 1, "PCM_24")
                )
            own = signals.get(track, silence[:0])
            while (lacking := round(end_s * rate) - len(own) - files[track].frames) > 0:
                _write(files[track], silence[:lacking], path)
            _write(files[track], own, path)

    with ExitStack() as stack:
        yield record
