"""Train a model, test it, and write a run folder."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from seldzoo.cli.output import show_scores
from seldzoo.cli.parsing import Once, add_trust_array

if TYPE_CHECKING:
    from seldzoo.training.settings import Settings

TREES = ("model", "data", "task", "trainer")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--model", metavar="NAME", help="from `seldzoo list models`")
    parser.add_argument("--data", metavar="NAME", help="from `seldzoo list data`; default: scenes")
    parser.add_argument("--config", metavar="YAML", help="options, which flags override")
    parser.add_argument("--checkpoint", metavar="C", action=Once, help="start from a saved model")
    parser.add_argument("--seed", type=int, metavar="N", help="default: 0")
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: a new folder in runs/")
    parser.add_argument("--resume", action="store_true", help="go on with the run in --out")
    parser.add_argument("--wandb", metavar="PROJECT", help="also log to Weights & Biases")
    add_trust_array(parser)
    parser.add_argument("--json", action="store_true", help="print the scores as one object")


def read_settings(arguments: Namespace) -> "Settings":
    from seldzoo.core.errors import concerning
    from seldzoo.training.settings import layered, read_config, settings_for

    given = {key: getattr(arguments, key) for key in (*TREES, "checkpoint", "seed")}
    if arguments.config:
        with concerning(arguments.config):
            given = layered(read_config(arguments.config), given)
    return settings_for(given, arguments.out, arguments.resume)


def run(arguments: Namespace) -> None:
    from seldzoo.core.progress import log
    from seldzoo.training.folder import is_first_process
    from seldzoo.training.outlets import Outlets
    from seldzoo.training.run import run_settings

    outlets = Outlets(arguments.wandb)
    done = run_settings(read_settings(arguments), arguments.out, arguments.resume, outlets)
    if is_first_process():
        show_scores(done.scores, arguments.json)
        log.info("The run is in %s", done.folder)
