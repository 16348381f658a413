"""Write labelled scenes for any array."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from seldzoo.core.errors import UserError

TREES = ("scene",)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--array", metavar="A", help="a name, an array file or a SOFA file")
    add("--out", type=Path, metavar="DIR", help="a new or empty folder")
    add("--sounds", type=Path, metavar="DIR", help="DIR/<class>/*; default: the embedded bank")
    add("--noise", type=Path, metavar="DIR", help="ambiences; default: the embedded ones")
    add("--minutes", type=float, default=10, metavar="N", help="audio in all; default: 10")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--layout", choices=["plain", "dcase"], default="plain", help="of the folder")
    add("--sample-rate", type=int, metavar="HZ", help="default: the sounds' own, up to 24000")


def run(arguments: Namespace) -> None:
    if not (arguments.array and arguments.out):
        raise UserError("Name the array and the folder: seldzoo simulate --array A --out DIR.")
    if not 0 < arguments.minutes <= 100_000 or arguments.seed < 0:
        raise UserError("--minutes must be above 0 and at most 100000, and --seed at least 0.")
    from seldzoo.arrays import load_array
    from seldzoo.core import config
    from seldzoo.scenes import SceneSettings, Simulator, SoundBank
    from seldzoo.scenes.writing import write_scenes

    dcase = arguments.layout == "dcase"
    scene = {
        "duration_s": min(30, max(2, 20 * arguments.minutes))
    } | arguments.scene  # three splits
    simulator = Simulator(
        load_array(arguments.array),
        SoundBank(arguments.sounds, arguments.noise),
        SceneSettings(**config.resolve(SceneSettings, scene, "scene")),
        arguments.sample_rate or (24000 if dcase else None),
        arguments.seed,
    )
    count = write_scenes(simulator, arguments.out, arguments.minutes, dcase)
    print(f"Wrote {count} scenes of {simulator.settings.duration_s:g} s to {arguments.out}")
