"""Say what sounded in recordings, when, and from where."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from seldzoo.cli.parsing import add_overwrite, add_trust_array
from seldzoo.cli.saved import add_model_arguments, add_naming_arguments, load_named
from seldzoo.core.errors import UserError, concerning

if TYPE_CHECKING:
    from seldzoo.arrays import Array
    from seldzoo.events import Events
    from seldzoo.inference import Runner
    from seldzoo.io.audio_files import AudioFile

TREES = ("model", "tagger")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("audio", nargs="*", type=Path, metavar="AUDIO", help="files or folders")
    add_model_arguments(parser)
    add_naming_arguments(parser)
    add("--out", type=Path, metavar="DIR", help="write DIR/<stem>.csv")
    formats = "events (default), audacity, a DCASE year such as 2024, or YEAR-baseline"
    add("--format", default="events", metavar="F", help=formats)
    add("--plot", action="store_true", help="draw <stem>.png, in --out or else here")
    add("--separate", action="store_true", help="write each source to DIR/<stem>/track<N>.flac")
    add_overwrite(parser)
    add_trust_array(parser)


def _plot(
    runner: "Runner", array: "Array", audio: "AudioFile", events: "Events", path: Path
) -> None:
    from seldzoo.reports.plots import plot_recording, save
    from seldzoo.reports.reference import reference_beside

    task, heard = runner.prepare(audio, array=array, trust_array=True)
    reference = reference_beside(audio.path, task)
    save(plot_recording(heard, events, reference, audio.path.name), path)


def _separate(
    runner: "Runner",
    array: "Array",
    audio: "AudioFile",
    events: "Events",
    folder: Path,
    overwrite: bool,
    show: Callable[[float], None],
) -> "Events":
    """Write the tracks, and give the events with the numbers that they were written under."""
    from seldzoo.inference.separation import Separator
    from seldzoo.inference.track_files import track_paths, write_tracks
    from seldzoo.io.outputs import Output

    events = runner.with_source_tracks(events)
    separator = Separator(array.microphones_of(audio), array, events, audio.sample_rate)
    paths = track_paths(folder, separator.tracks)
    # An earlier run's further tracks would pass for this one's.
    stale = {each for each in folder.glob("track*.flac") if each.stem[5:].isdecimal()} - {
        *paths.values()
    }
    for path in stale:
        Output(path, audio.fingerprint, overwrite).check()
    with ExitStack() as stack:
        for path in paths.values():
            stack.enter_context(Output(path, audio.fingerprint, overwrite).writing())
        write_tracks(separator, paths, show)
    for path in stale:
        path.unlink()
    return events


def run(arguments: Namespace) -> int:
    out, format = arguments.out, arguments.format
    if not arguments.audio:
        raise UserError("Name the audio: seldzoo predict AUDIO --array A.")
    from seldzoo.cli.jobs import audio_files, number_classes
    from seldzoo.core.progress import bar, console
    from seldzoo.events.writing import check_format
    from seldzoo.io.audio_files import AudioFile
    from seldzoo.io.outputs import Output
    from seldzoo.reports.tables import event_grid, print_grid

    check_format(format)
    if out is None and format != "events":
        raise UserError(f"--format {format} is for files. Give --out a folder for them.")
    if out is None and arguments.separate:
        raise UserError("--separate writes files. Give --out a folder for them.")
    paths = audio_files(arguments.audio, bool(out or arguments.plot))
    from seldzoo.models.running import runner_of

    model, wanted = load_named(arguments)
    runner, failures = runner_of(model), 0
    if arguments.separate and not runner.detector.task.is_continuous:
        raise UserError("--separate needs directions, which this model lacks. Use any-array.")
    named = runner.recorder(arguments.array) if arguments.array else None
    classes = number_classes(runner.detector.task.classes, format, out, arguments.overwrite)
    suffixes = [".png"] * arguments.plot + [".txt" if format == "audacity" else ".csv"] * bool(out)
    for number, path in enumerate(paths, 1):
        try:
            with concerning(path), bar(f"{number}/{len(paths)} {path.name}") as show:
                audio = AudioFile(path)
                array = named or runner.recorder(audio.declared_array)
                outputs = [
                    Output(
                        (out or Path()) / (path.stem + suffix),
                        audio.fingerprint,
                        arguments.overwrite,
                    )
                    for suffix in suffixes
                ]
                for output in outputs:
                    output.check()
                events = wanted(runner.predict(audio, None, array, show, arguments.trust_array))
                if arguments.separate:
                    folder = out / path.stem
                    events = _separate(
                        runner, array, audio, events, folder, arguments.overwrite, show
                    )
                # The picture first, or a table written beside the audio would be its reference.
                for output in outputs:
                    with output.writing() as target:
                        if target.suffix == ".png":
                            _plot(runner, array, audio, events, target)
                        else:
                            events.write(target, format, classes)
        except UserError as error:
            console().print(f"seldzoo: {error}")
            failures += 1
        else:
            print_grid(event_grid(str(path), events.merged()))
    return 2 if failures else 0
