"""Say what sounded in recordings, when, and from where."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from seldzoo.cli.saved import TREES, add_model_arguments, load_model
from seldzoo.core.errors import UserError, concerning

if TYPE_CHECKING:
    from seldzoo.arrays import Array
    from seldzoo.events import Events
    from seldzoo.models import Model

__all__ = ["TREES", "add_arguments", "run"]


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("audio", nargs="*", type=Path, metavar="AUDIO", help="files or folders")
    add_model_arguments(parser)
    add("--out", type=Path, metavar="DIR", help="write DIR/<stem>.csv")
    formats = "events (default), audacity, a DCASE year such as 2024, or 2024-baseline"
    add("--format", default="events", metavar="F", help=formats)
    add("--plot", action="store_true", help="draw <stem>.png, in --out or else here")


def _plot(model: "Model", array: "Array", path: Path, events: "Events", picture: Path) -> None:
    from seldzoo.reports.plots import plot_recording, save
    from seldzoo.reports.reference import reference_beside

    model, audio = model.listen(path, array=array)
    save(plot_recording(audio, events, reference_beside(path, model.task), path.name), picture)


def run(arguments: Namespace) -> int:
    if not arguments.audio:
        raise UserError("Name the audio: seldzoo predict AUDIO --array A.")
    from seldzoo.core.progress import bar, console
    from seldzoo.deploy.jobs import plan_outputs
    from seldzoo.reports.tables import event_grid, print_grid

    jobs = plan_outputs(arguments.audio, arguments.out, arguments.format, arguments.plot)
    model = load_model(arguments)
    array, failures = model.recorder(arguments.array), 0
    # Classes that were numbers in the training labels keep those numbers.
    classes = () if all(map(str.isdecimal, model.task.classes)) else model.task.classes
    for number, job in enumerate(jobs, 1):
        try:
            with concerning(job.audio), bar(f"{number}/{len(jobs)} {job.audio.name}") as show:
                events = model.predict(job.audio, array=array, on_progress=show)
                if job.picture:  # first, or a table written beside the audio is its reference
                    _plot(model, array, job.audio, events, job.picture)
                if job.table:
                    events.write(job.table, arguments.format, classes)
        except UserError as error:
            console().print(f"seldzoo: {error}")
            failures += 1
        else:
            print_grid(event_grid(str(job.audio), events.merged()))
    return 2 if failures else 0
