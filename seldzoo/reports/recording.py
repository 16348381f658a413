"""The report of one recording: a page that plays it, and each of its sources alone."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from seldzoo.arrays import Array
from seldzoo.arrays.symmetry import practical_ambiguity
from seldzoo.core import limits
from seldzoo.core.errors import UserError
from seldzoo.events import Events
from seldzoo.events.sources import rows_by_source
from seldzoo.inference.separation import Separator
from seldzoo.io.audio import Audio
from seldzoo.io.web_media import OpusWriter, to_jpeg
from seldzoo.reports.colours import colour, glowing
from seldzoo.reports.page import LISTENING_RATE, render
from seldzoo.reports.spectrogram import spectrogram
from seldzoo.reports.tables import clock, source_grid

AUDIO_BYTES, BITS_A_SECOND = 24e6, (6000, 32000)
COLUMNS, READ_S, PATH_STEP_DEG = 16000, 30, 3


def check_length(audio: Audio) -> None:
    if audio.duration_s > limits.REPORT_S:
        raise UserError(
            f"{audio.name}: a report holds {limits.REPORT_S // 3600} hours at most. "
            "Split the recording, or use --plot."
        )


def _sources(events: Events) -> list[dict[str, Any]]:
    """Each source's summary, its whole `sounds`, and the `path` of its direction."""
    sources = events.sources()
    for rank, (source, rows) in enumerate(zip(sources, rows_by_source(events), strict=True)):
        own, sounds = events[rows], events[rows].merged()
        times = (edge.round(2).tolist() for edge in (sounds.start, sounds.end))
        angles = np.nan_to_num(np.c_[own.azimuth, own.elevation])
        turns = np.diff((angles / PATH_STEP_DEG).round(), axis=0, prepend=np.inf).any(1)
        source |= {
            **{"rank": rank, "colour": colour(rank), "pieces": []},
            "sounds": [*zip(*times, sounds.names.tolist(), strict=True)],
            "path": np.c_[own.start.round(2), angles.round()][turns].tolist(),
        }
    return sources


def _alone(
    separator: Separator,
    sources: list[dict[str, Any]],
    gain: float,
    bits: int,
    show: Callable[[float], None],
) -> dict[int, bytes]:
    """Each track's audio less its long pauses, by rank. What is kept is noted as its `pieces`."""
    by_track, start = {each.get("track"): each for each in sources}, 0
    writers = dict[int, OpusWriter]()
    for block in separator.blocks(0, separator.length if separator.tracks else 0):
        for track, samples in block.items():
            if not len(sounding := np.flatnonzero(samples)):
                continue
            first, stop, source = int(sounding[0]), int(sounding[-1]) + 1, by_track[track]
            if source["rank"] not in writers:
                writers[source["rank"]] = OpusWriter(LISTENING_RATE, bits)
            writers[source["rank"]].write(gain * samples[first:stop])
            piece, pieces = (
                [(start + at) / LISTENING_RATE for at in (first, stop)],
                source["pieces"],
            )
            if pieces and pieces[-1][1] == piece[0]:
                piece[0] = pieces.pop()[0]
            pieces.append(piece)
        start += len(block[-1])
        show(start / separator.length)
    return {rank: writer.close() for rank, writer in writers.items()}


def write_report(
    path: Path,
    title: str,
    audio: Audio,
    array: Array,
    events: Events,
    show: Callable[[float], None] = lambda _: None,
) -> None:
    """Of a model's `events` in `audio`, as `array` recorded it."""
    microphones, sources = array.microphones_of(audio), _sources(events)
    first = microphones.mixed(np.eye(1, array.channels)).at_rate(LISTENING_RATE)
    levels, peak = spectrogram(first, COLUMNS)
    # A track goes on a little around its sounds.
    total_s = audio.duration_s + 1.5 * sum(each["active_s"] for each in sources)
    bits, gain = int(np.clip(8 * AUDIO_BYTES / (total_s + 1), *BITS_A_SECOND)), 0.9 / (peak + 1e-6)
    mixture, step = OpusWriter(LISTENING_RATE, bits), READ_S * LISTENING_RATE
    for start in range(0, first.length + 1, step):
        mixture.write(gain * first.read(start, min(start + step, first.length + 1))[0])
    separator = Separator(microphones, array, events, LISTENING_RATE)
    blind = practical_ambiguity(array)
    limit = f", which {blind}" * (len(blind.normals) > 0 and array.channels > 1)
    render(
        "recording.html",
        path,
        title=title,
        facts=f"Length {clock(audio.duration_s)}. Recorded with {array}{limit}.",
        grid=source_grid(title, sources),
        sounds={"all": mixture.close(), **_alone(separator, sources, gain, bits, show)},
        sources=sources,
        length_s=max(audio.duration_s, 0.1),
        picture=to_jpeg(glowing(levels[::-2])),
    )
