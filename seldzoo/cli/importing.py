"""Turn weights trained by the official DCASE baseline into a checkpoint."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from seldzoo.cli.parsing import add_overwrite, count_or_names


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("weights", type=Path, metavar="WEIGHTS", help="its .h5 or .pth file")
    add("--array", required=True, metavar="A", help="foa, tetra or stereo")
    add(
        "--statistics-from",
        type=Path,
        metavar="DIR",
        help="the audio that its scaler was fitted on",
    )
    add("--out", type=Path, required=True, metavar="FILE", help="the checkpoint to write")
    add("--classes", type=count_or_names, metavar="N", help="or names as a,b,c; default: STARSS's")
    add_overwrite(parser)


def run(arguments: Namespace) -> None:
    from seldzoo.arrays import load_array
    from seldzoo.convert.official import import_weights
    from seldzoo.io.outputs import Output
    from seldzoo.models.saving import save
    from seldzoo.scoring import EDITIONS
    from seldzoo.scoring.implied import class_names

    classes = class_names(set(), set(), arguments.classes, EDITIONS["2024"])
    array = load_array(arguments.array)
    source = f"{arguments.weights.resolve()} {arguments.statistics_from} {array.key} {classes}"
    with Output(arguments.out, source, arguments.overwrite).writing() as path:
        save(import_weights(arguments.weights, array, arguments.statistics_from, classes), path)
    print(f"Wrote {arguments.out}")
