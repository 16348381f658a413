"""Score a saved model on a dataset's test split."""

from argparse import ArgumentParser, Namespace

from seldzoo.cli.output import show_scores
from seldzoo.cli.parsing import add_trust_array
from seldzoo.cli.saved import load_model

TREES = ("model", "data", "trainer")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--checkpoint", metavar="C", help="a pretrained name, file or run folder")
    parser.add_argument("--data", metavar="NAME", help="from `seldzoo list data`")
    parser.add_argument("--intervals", action="store_true", help="add 95%% jackknife intervals")
    add_trust_array(parser)
    parser.add_argument("--json", action="store_true", help="print the scores as one object")


def run(arguments: Namespace) -> None:
    model = load_model(arguments)
    from seldzoo.core import config, registry
    from seldzoo.models.running import card_of
    from seldzoo.training.evaluation import evaluate
    from seldzoo.training.folder import is_first_process
    from seldzoo.training.trainer import trainer_options

    data = registry.data.create(config.with_data_name(arguments.data, None))
    if arguments.intervals:
        data.metric = config.merge(
            data.metric_for(card_of(model).task) or "frames", {"intervals": True}
        )
    scores = evaluate(model, data, trainer_options(arguments.trainer)).scores
    if is_first_process():
        show_scores(scores, arguments.json)
