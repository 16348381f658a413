"""Set runs side by side, or layouts of microphones by how well they locate."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from seldzoo.cli.parsing import add_overwrite
from seldzoo.core.errors import UserError

TREES = ("scene",)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("items", nargs="*", metavar="RUN", help="run folders; or arrays, by name or file")
    add("--json", action="store_true", help="print one object")
    add("--plot", nargs="?", type=Path, const=Path("compare.png"), metavar="PNG", help="draw runs")
    add("--sounds", type=Path, metavar="DIR", help="for arrays; default: the embedded bank")
    add("--noise", type=Path, metavar="DIR", help="for arrays; default: the embedded ambiences")
    add("--minutes", type=float, default=10, metavar="N", help="for each array; default: 10")
    add_overwrite(parser)


def _runs(arguments: Namespace) -> None:
    from seldzoo.io.files import digest
    from seldzoo.io.outputs import Output
    from seldzoo.io.runs import SavedRun
    from seldzoo.reports.comparison import plot_runs, run_grids
    from seldzoo.reports.tables import print_grid
    from seldzoo.scoring.comparison import compare_runs
    from seldzoo.scoring.results import jsonable

    if arguments.scene or arguments.sounds or arguments.noise:
        raise UserError("Scenes are for comparing arrays. Leave their options out for runs.")
    folders = {Path(each).resolve(): Path(each) for each in arguments.items}
    rows = compare_runs([*map(SavedRun.read, folders.values())])
    if arguments.plot:
        with Output(arguments.plot, digest("compare"), arguments.overwrite).writing() as path:
            plot_runs(rows, path)
    if arguments.json:
        print(json.dumps(jsonable({"groups": rows}), default=str))
    for grid in () if arguments.json else run_grids(rows):
        print_grid(grid)


def _layouts(arguments: Namespace) -> None:
    from seldzoo.arrays import load_array
    from seldzoo.core import config
    from seldzoo.inference.layouts import locating_scores
    from seldzoo.reports.comparison import layout_grid
    from seldzoo.reports.tables import print_grid
    from seldzoo.scenes import SceneSettings, SoundBank
    from seldzoo.scoring.results import jsonable

    if arguments.plot or not 0 < arguments.minutes <= 1000:
        raise UserError("Arrays are compared without --plot, on up to 1000 --minutes.")
    arrays = {each: load_array(each) for each in arguments.items}
    scene = config.resolve(SceneSettings, {"layout": "surround"} | arguments.scene, "scene")
    settings, bank = SceneSettings(**scene), SoundBank(arguments.sounds, arguments.noise)
    count = max(1, round(60 * arguments.minutes / settings.duration_s))
    rows = [
        {"array": name} | locating_scores(a, bank, settings, count) for name, a in arrays.items()
    ]
    if arguments.json:
        print(json.dumps(jsonable({"arrays": rows})))
    else:
        print_grid(layout_grid(rows, count * settings.duration_s / 60))


def run(arguments: Namespace) -> None:
    if not arguments.items:
        raise UserError("Name what to compare: seldzoo compare RUN RUN, or A.yaml B.yaml.")
    from seldzoo.core import registry

    first = arguments.items[0]
    is_array = Path(first).is_file() or first.lower() in registry.arrays.names()
    are_runs = not is_array or all(Path(each).is_dir() for each in arguments.items)
    (_runs if are_runs else _layouts)(arguments)
