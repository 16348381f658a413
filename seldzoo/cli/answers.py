"""What `predict` prints and writes for one recording."""

import io
import json
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seldzoo.arrays import Array
from seldzoo.cli.output import rounded
from seldzoo.core.errors import UserError
from seldzoo.core.progress import Show
from seldzoo.events import Events
from seldzoo.events.writing import SUFFIXES
from seldzoo.inference import Runner
from seldzoo.io.audio import Audio
from seldzoo.io.files import write_bytes
from seldzoo.io.outputs import Output
from seldzoo.reports.tables import clock, event_grid, print_grid, source_grid

MOST_SOURCES, MOST_EVENTS = 20, 20  # that are printed unasked


@dataclass
class Answer:
    """Nothing is predicted before it is known that every file can be written."""

    arguments: Namespace
    runner: Runner
    audio: Audio
    array: Array

    def __post_init__(self) -> None:
        assert self.audio.path
        self.path, asked = self.audio.path, self.arguments
        # The picture first, or a table written beside the audio would be its reference.
        suffixes = [".png"] * asked.plot + [SUFFIXES.get(asked.format, ".csv")] * bool(asked.out)
        names = [
            self.path.stem + suffix
            for suffix in suffixes + [".html"] * asked.report + [".npz"] * asked.dense
        ]
        self.outputs = [self._output((asked.out or Path()) / name) for name in names]
        for output in self.outputs:
            output.check()
        if asked.report:
            from seldzoo.reports.recording import check_length

            check_length(self.audio)
        if asked.separate and self.array.channels == 1:
            raise UserError(
                "one microphone has no directions to separate by. Leave out --separate."
            )

    def _output(self, path: Path) -> Output:
        return Output(path, self.audio.fingerprint, self.arguments.overwrite)

    def predict(self, show: Show | None = None) -> Events:
        return self.runner.predict(self.audio, None, self.array, show, self.arguments.trust_array)

    def write(self, events: Events, classes: Sequence[str], show: Show) -> None:
        if self.arguments.separate:
            self._separate(events, show)
        for output in self.outputs:
            with output.writing() as target:
                if target.suffix == ".png":
                    self._plot(events, target)
                elif target.suffix == ".npz":
                    self._dense(target)
                elif target.suffix == ".html":
                    from seldzoo.reports.recording import write_report

                    write_report(target, self.path.name, self.audio, self.array, events, show)
                else:
                    events.write(target, self.arguments.format, classes, self.audio.sample_rate)

    def _dense(self, target: Path) -> None:
        task, found = self.runner.dense(*self.runner.prepare(self.audio, None, self.array, True))
        fields = {name: each for name, each in found._asdict().items() if each is not None}
        np.savez(content := io.BytesIO(), labels=task.labels, frame_s=task.frame_s, **fields)
        write_bytes(target, content.getvalue())

    def _plot(self, events: Events, target: Path) -> None:
        from seldzoo.reports.plots import save
        from seldzoo.reports.reference import reference_beside
        from seldzoo.reports.timeline import plot_recording

        task, heard = self.runner.prepare(self.audio, array=self.array, trust_array=True)
        reference = reference_beside(self.path, task)
        save(plot_recording(heard, events, reference, self.path.name), target)

    def _separate(self, events: Events, show: Show) -> None:
        from seldzoo.inference.separation import Separator
        from seldzoo.inference.track_files import track_paths, write_tracks

        folder, microphones = (
            self.arguments.out / self.path.stem,
            self.array.microphones_of(self.audio),
        )
        separator = Separator(microphones, self.array, events, self.audio.sample_rate)
        paths = track_paths(folder, separator.tracks)
        # An earlier run's further tracks would pass for this one's.
        earlier = {each for each in folder.glob("track*.flac") if each.stem[5:].isdecimal()}
        for path in (stale := earlier - {*paths.values()}):
            self._output(path).check()
        with ExitStack() as stack:
            for path in paths.values():
                stack.enter_context(self._output(path).writing())
            write_tracks(separator, paths, show)
        for path in stale:
            path.unlink()

    def print(self, events: Events) -> None:
        sources, sounds = events.sources(), events.merged()
        if self.arguments.json:
            facts = {"file": str(self.path), "duration_s": self.audio.duration_s}
            print(
                json.dumps(rounded(facts | {"sources": sources, "events": [*sounds]})), flush=True
            )
            return
        title = f"{self.audio.name}, {clock(self.audio.duration_s)}"
        summary = source_grid(title, sources, MOST_SOURCES)
        is_listed = self.arguments.events or len(sounds) <= MOST_EVENTS
        summary.notes = [
            *summary.notes,
            *[f"--events lists all {len(sounds)} events."] * (not is_listed),
        ]
        print_grid(summary)
        if is_listed and len(sounds):
            print_grid(event_grid("Events", sounds))
        if not self.arguments.out and self.outputs:
            print("Wrote", " and ".join(str(each.path) for each in self.outputs))
