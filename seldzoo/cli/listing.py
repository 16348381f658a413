"""List the installed models, data, arrays and other parts."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from seldzoo.cli.parsing import add_overwrite
from seldzoo.core import registry
from seldzoo.core.errors import UserError, suggest


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("kind", nargs="?", metavar="KIND", help=", ".join(registry.KINDS))
    parser.add_argument("--json", action="store_true", help="print one object")
    parser.add_argument("--plot", metavar="A", help="instead, draw this array to A.png")
    add_overwrite(parser)


def run(arguments: Namespace) -> None:
    if arguments.plot:
        return _plot(arguments.plot, arguments.overwrite)
    kind = arguments.kind
    if kind and kind not in registry.KINDS:
        raise UserError(f"There is no kind {kind!r}. {suggest(kind, registry.KINDS)}")
    listed = {
        name: registry.KINDS[name].describe() for name in ([kind] if kind else registry.KINDS)
    }
    if arguments.json:
        return print(json.dumps(listed))
    for name, entries in listed.items():
        print(name)
        for entry in entries:
            print(f"  {entry['name']:<20} {entry['package']:<9} {entry['summary']}")
    return None


def _plot(spec: str, overwrite: bool) -> None:
    from seldzoo.arrays import load_array
    from seldzoo.io.outputs import Output
    from seldzoo.reports.plots import plot_array, save

    array = load_array(spec)
    with Output(Path(f"{Path(spec).stem}.png"), spec, overwrite).writing() as path:
        save(plot_array(array), path)
    print(f"Wrote {path}")
