"""Frames as they come, turned into one message when a sound starts and one when it ends."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from seldzoo.events.classes import OTHER
from seldzoo.events.table import SLACK, Events

MAX_GAP_S = 0.3


@dataclass
class _Sound:
    start: float
    last_row: dict[str, Any]
    frames: dict[str, float] = field(default_factory=lambda: defaultdict(float))


class OpenSounds:
    """The sounds that have started and not ended. A sound is one track, whatever it is called."""

    def __init__(self) -> None:
        self._open: dict[Any, _Sound] = {}

    def changes(self, rows: Events, until_s: float) -> list[dict[str, Any]]:
        """What these rows start, and what has been silent for long enough by `until_s`.

        An end has the sound's `start`, its last direction, and the name that it had longest.
        """
        found = []
        for row in rows:
            found += self._ended(row["start"])
            key = row.get("track", (row["label"], row.get("sector")))
            if key not in self._open:
                self._open[key] = _Sound(row["start"], row)
                found.append({"event": "start"} | {k: v for k, v in row.items() if k != "end"})
            sound = self._open[key]
            sound.last_row = row
            # A stream's first names rest on little audio, and are often `other`.
            sound.frames[row["label"]] += 0.5 if row["label"] == OTHER else 1
        return found + self._ended(until_s)

    def _ended(self, now_s: float) -> list[dict[str, Any]]:
        silent_s = {key: now_s - sound.last_row["end"] for key, sound in self._open.items()}
        ended = [self._open.pop(key) for key in silent_s if silent_s[key] > MAX_GAP_S + SLACK]
        return [
            {"event": "end", **each.last_row, "start": each.start}
            | {"label": max(each.frames, key=each.frames.__getitem__)}
            for each in sorted(ended, key=lambda each: each.last_row["end"])
        ]
