"""Score a saved model on a dataset's test split."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any

from seldzoo.cli.output import show_scores
from seldzoo.cli.parsing import add_trust_array
from seldzoo.cli.saved import add_naming_arguments, load_named
from seldzoo.core.errors import UserError

TREES = ("model", "tagger", "data", "trainer")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--checkpoint", metavar="C", help="a pretrained name, file or run folder")
    parser.add_argument("--data", metavar="NAME", help="from `seldzoo list data`")
    parser.add_argument("--intervals", action="store_true", help="add 95%% jackknife intervals")
    add_naming_arguments(parser)
    add_trust_array(parser)
    parser.add_argument("--json", action="store_true", help="print the scores as one object")


def _narrowed(model: Any, labels: Sequence[str]) -> Any:
    """With the data's classes alone, as `--classes` would. Labels that it lacks are `other`."""
    from seldzoo.core.progress import log
    from seldzoo.events.classes import OTHER, canonical

    namer = model.namer()
    known = {*map(canonical, [*namer.tagger.classes, *namer.tagger.groups])} - {OTHER}
    shared = [label for label in labels if canonical(label) in known]
    if not shared:
        return model
    log.info("Names are chosen among the data's classes: %s.", ", ".join(shared))
    return model.naming(classes=shared)


def run(arguments: Namespace) -> None:
    model, _ = load_named(arguments)
    from seldzoo.core import config, registry
    from seldzoo.models.running import card_of
    from seldzoo.training.evaluation import evaluate
    from seldzoo.training.folder import is_first_process
    from seldzoo.training.trainer import trainer_options

    data = registry.data.create(config.with_data_name(arguments.data, None))
    if arguments.classes and not hasattr(model, "naming"):
        raise UserError("--classes narrows a tagger, and this model has none. Leave it out.")
    if hasattr(model, "naming") and not arguments.classes:
        model = _narrowed(model, data.classes)
    if arguments.intervals:
        data.metric = config.merge(
            data.metric_for(card_of(model).task) or "frames", {"intervals": True}
        )
    scores = evaluate(model, data, trainer_options(arguments.trainer)).scores
    if is_first_process():
        show_scores(scores, arguments.json)
