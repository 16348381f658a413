"""Mend an array's channel order, polarity, gains and size, from takes of ordinary sounds."""

import math
from argparse import ArgumentParser, Namespace
from pathlib import Path

from seldzoo.cli.parsing import add_overwrite
from seldzoo.core.errors import UserError


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("audio", nargs="+", type=Path, metavar="AUDIO", help="files or folders, from several sides")
    add("--array", metavar="A", help="as far as it is known; by default an array.yaml beside them")
    add("--out", type=Path, required=True, metavar="FILE.yaml", help="the array file to write")
    add(
        "--known",
        nargs=2,
        action="append",
        default=[],
        metavar=("FILE", "AZIMUTH"),
        help="a take of one source, and its degrees to the left of the front; may be repeated",
    )
    add_overwrite(parser)


def _degrees(text: str) -> float:
    from seldzoo.events.sheet import to_number

    if not math.isfinite(angle := to_number(text)):
        raise UserError(f"--known takes a file and then its azimuth in degrees, not {text!r}.")
    return angle


def run(arguments: Namespace) -> None:
    if arguments.out.suffix.lower() not in (".yaml", ".yml"):
        raise UserError("Name the file to write: --out FILE.yaml.")
    from seldzoo.arrays.calibration import calibrate
    from seldzoo.arrays.loading import array_file_text, array_of
    from seldzoo.cli.jobs import audio_files
    from seldzoo.io.channel_files import open_recording
    from seldzoo.io.files import digest, write_text
    from seldzoo.io.outputs import Output

    azimuths = {at: _degrees(angle) for at, (_, angle) in enumerate(arguments.known)}
    takes = [open_recording(file) for file, _ in arguments.known]
    others = map(open_recording, audio_files(arguments.audio, are_written=False, is_mono=False))
    known = {each.path.resolve() for each in takes}
    takes += [each for each in others if each.path.resolve() not in known]
    if not (array := array_of(takes[0], arguments.array)):
        raise UserError("Give --array a name from `seldzoo list arrays`, or an array file.")
    source = digest(sorted(each.fingerprint for each in takes))
    with Output(arguments.out, source, arguments.overwrite).writing() as path:
        found = calibrate(takes, array, azimuths)
        write_text(path, array_file_text(found.array))
    print(*found.changes or ["The array fits as it is stated."], sep="\n")
    if found.fit_after > found.fit_before + 0.005:
        print(
            f"Its fit to the direct sound rises from {found.fit_before:.2f} to "
            f"{found.fit_after:.2f} of 1."
        )
    if found.unknown:
        print(
            "", "What these takes cannot tell:", *(f"- {each}" for each in found.unknown), sep="\n"
        )
    print(f"\nWrote {path}")
