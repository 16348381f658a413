"""Say what sounded in recordings, when, and from where."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from seldzoo.cli.parsing import add_overwrite, add_trust_array
from seldzoo.cli.saved import add_model_arguments, add_naming_arguments, add_runtime, load_named
from seldzoo.core.errors import UserError, concerning

TREES = ("model", "tagger")
SHORT_S = 90  # recordings up to this long run side by side


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("audio", nargs="*", type=Path, metavar="AUDIO", help="files or folders")
    add_model_arguments(parser)
    add_naming_arguments(parser)
    add("--out", type=Path, metavar="DIR", help="write DIR/<stem>.csv")
    formats = "events (default), audacity, raven, rttm, a DCASE year such as 2024, or YEAR-baseline"
    add("--format", default="events", metavar="F", help=formats)
    add("--plot", action="store_true", help="draw <stem>.png, in --out or else here")
    add("--report", action="store_true", help="write <stem>.html, a page that plays each source")
    add("--events", action="store_true", help="list the events, however many there are")
    add("--json", action="store_true", help="print one object for each recording")
    add("--separate", action="store_true", help="write each source to DIR/<stem>/track<N>.flac")
    add("--dense", action="store_true", help="write every activity and direction to DIR/<stem>.npz")
    add_runtime(parser)
    add_overwrite(parser)
    add_trust_array(parser)


def run(arguments: Namespace) -> int:
    out, format = arguments.out, arguments.format
    if not arguments.audio:
        raise UserError("Name the audio: seldzoo predict AUDIO --array A.")
    import numpy as np

    from seldzoo.arrays import load_array
    from seldzoo.cli.answers import Answer
    from seldzoo.cli.jobs import audio_files, number_classes
    from seldzoo.core.progress import bar, console
    from seldzoo.events import Events
    from seldzoo.events.writing import check_format
    from seldzoo.inference.runner import as_audio

    check_format(format)
    if out is None and format != "events":
        raise UserError(f"--format {format} is for files. Give --out a folder for them.")
    for flag in ("separate", "dense") if out is None else ():
        if getattr(arguments, flag):
            raise UserError(f"--{flag} writes files. Give --out a folder for them.")
    is_mono = bool(arguments.array) and load_array(arguments.array).file_channels == 1
    paths = audio_files(arguments.audio, bool(out or arguments.plot or arguments.report), is_mono)
    from seldzoo.serving import runner_for

    model, kept = load_named(arguments)
    runner, failures = runner_for(model), 0
    if arguments.separate and not runner.detector.task.is_continuous:
        raise UserError("--separate needs directions, which this model lacks. Use any-array.")
    named = runner.recorder(arguments.array) if arguments.array else None
    classes = number_classes(runner.detector.task.classes, format, out, arguments.overwrite)

    def begun(path: Path) -> tuple[Answer, Events | None] | UserError:
        """A long recording waits for its turn, when it has all cores and a progress bar."""
        try:
            with concerning(path):
                audio = as_audio(path, None, named)
                answer = Answer(arguments, runner, audio, runner.recorder(named, audio))
                is_short = len(paths) > 1 and audio.duration_s <= SHORT_S
                return answer, answer.predict() if is_short else None
        except UserError as error:
            return error

    for number, (path, start) in enumerate(zip(paths, runner.each(begun, paths), strict=True), 1):
        try:
            if isinstance(start, UserError):
                raise start
            answer, events = start
            with concerning(path), bar(f"{number}/{len(paths)} {path.name}") as show:
                events = answer.predict(show) if events is None else events
                events = events[np.isin(events.label, kept)] if kept else events
                answer.write(events, classes, show)
        except UserError as error:
            console().print(f"seldzoo: {error}")
            failures += 1
        else:
            answer.print(events)
    return 2 if failures else 0
