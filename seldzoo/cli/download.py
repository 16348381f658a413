"""Fetch, verify and unpack a public dataset, or YAMNet."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from seldzoo.core.errors import UserError, suggest
from seldzoo.downloads.releases import RELEASES
from seldzoo.downloads.weights import GOOGLE, download_yamnet


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET", help=", ".join([*RELEASES, "yamnet"]))
    parser.add_argument("folder", nargs="?", type=Path, metavar="DIR", help="becomes --data.root")
    parser.add_argument(
        "--only", nargs="+", default=[], metavar="WORD", help="archives named so, such as foa_dev"
    )
    parser.add_argument(
        "--server", metavar="URL", help="a mirror of Zenodo, or for YAMNet of Google"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace files that differ")


def run(arguments: Namespace) -> None:
    from seldzoo.downloads.fetching import ZENODO, download

    name = arguments.dataset.lower()
    if name == "yamnet":
        path = download_yamnet(arguments.folder, arguments.server or GOOGLE, arguments.overwrite)
        return print("Ready: --tagger yamnet" + f" --tagger.path {path}" * bool(arguments.folder))
    if name not in RELEASES:
        sets = [each for each in RELEASES if each.startswith(name)]
        raise UserError(
            f"There is no download {name!r}. {suggest('' if sets else name, sets or RELEASES)}"
        )
    if not arguments.folder:
        raise UserError(f"Name a folder for it: seldzoo download {name} DIR.")
    server = arguments.server or ZENODO
    download(RELEASES[name], arguments.folder, arguments.only, server, arguments.overwrite)
    is_extra = name.startswith("synthetic")
    flags = "--data.extra" if is_extra else f"--data {name.partition('-')[0]} --data.root"
    return print(f"Ready: {flags} {arguments.folder}")
