"""Train and test on each of six folds, and pool the results."""

from argparse import Namespace

from seldzoo.cli.fit import TREES, add_arguments, read_settings
from seldzoo.cli.output import show_scores

__all__ = ["TREES", "add_arguments", "run"]


def run(arguments: Namespace) -> None:
    from seldzoo.core.progress import log
    from seldzoo.training.crossval import crossval
    from seldzoo.training.folder import is_first_process
    from seldzoo.training.outlets import Outlets

    outlets = Outlets(arguments.wandb)
    folder, scores = crossval(read_settings(arguments), arguments.out, arguments.resume, outlets)
    if is_first_process():
        show_scores(scores, arguments.json)
        log.info("The folds are in %s", folder)
