"""Which audio files to predict on, and where their results go."""

from collections.abc import Sequence
from pathlib import Path

from seldzoo.core.errors import UserError
from seldzoo.core.progress import log
from seldzoo.events.classes import canonical
from seldzoo.events.dialects import DIALECTS, SUBMISSIONS
from seldzoo.io.audio_files import find_audio
from seldzoo.io.channel_files import one_for_each_take, take_of
from seldzoo.io.files import name_of, write_text
from seldzoo.io.outputs import Output
from seldzoo.io.splits import CLASSES_FILE, listed_classes
from seldzoo.scoring import EDITIONS


def audio_files(sources: Sequence[Path], are_written: bool, is_mono: bool) -> list[Path]:
    """The files that `sources` are or hold. If results are written, no two share a name.

    Of a take with a file for each channel it gives one, unless each is a mono recording.
    """
    audio = []
    for source in sources:
        found = find_audio(source) if source.is_dir() else [source]
        if not found:
            raise UserError(f"{source}: it holds no audio files. Check the path.")
        audio += found
    audio = [*dict.fromkeys(audio)] if is_mono else one_for_each_take(audio)
    owners = dict[str, Path]()
    for path in audio if are_written else ():
        take = path if is_mono else take_of(path)
        if (owner := owners.setdefault(name_of(take), path)) != path:
            raise UserError(
                f"{path} and {owner} would both be written as {take.stem}. "
                "Rename one, or give each its own --out."
            )
    return audio


def number_classes(
    classes: Sequence[str], format: str, out: Path, overwrite: bool
) -> Sequence[str]:
    """The classes in the order that a DCASE format is to number them.

    That is the challenge's order if they are its classes. Any others are listed in `classes.txt`.
    """
    if format not in (*SUBMISSIONS, *DIALECTS) or all(map(str.isdecimal, classes)):
        return ()  # classes that were numbers in the training labels keep those numbers
    official = EDITIONS[format[:4]].classes if format in SUBMISSIONS else ()
    if format in ("2020", "2021", "2022", "2023"):
        log.warning(
            "This is the form of a submission. For the official scoring script, which skips such "
            "rows, use --format %s-baseline.",
            format,
        )
    own = [*map(canonical, classes)]
    if own == [*map(canonical, official)] and listed_classes(out) is None:
        return classes
    if sorted(own) == sorted(map(canonical, official)):
        classes = official
    else:
        log.warning(
            "Classes are numbered as in %s%s: %s.",
            out / CLASSES_FILE,
            f", not as in DCASE {format[:4]}" if official else "",
            ", ".join(f"{number} {name}" for number, name in enumerate(classes)),
        )
    if listed_classes(out) != list(classes):
        # Other classes would give another meaning to the files that are there already.
        with Output(out / CLASSES_FILE, " ".join(classes), overwrite).writing() as path:
            write_text(path, "".join(f"{name}\n" for name in classes))
    return classes
