"""Score a saved model on a dataset's test split."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from seldzoo.cli.output import show_scores
from seldzoo.cli.parsing import add_overwrite, add_trust_array
from seldzoo.cli.saved import CHECKPOINT_HELP, add_naming_arguments, check_checkpoint, load_named
from seldzoo.core.errors import UserError

TREES = ("model", "tagger", "data", "trainer")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--checkpoint", metavar="C", action="append", help=CHECKPOINT_HELP)
    parser.add_argument("--data", metavar="NAME", help="from `seldzoo list data`")
    parser.add_argument("--intervals", action="store_true", help="add 95%% jackknife intervals")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write report.html and metrics.json"
    )
    add_overwrite(parser)
    add_naming_arguments(parser)
    add_trust_array(parser)
    parser.add_argument("--json", action="store_true", help="print the scores as one object")


def _narrowed(model: Any, labels: Sequence[str], keeps_threshold: bool) -> Any:
    """With the data's classes alone, as `--classes` would. Labels that it lacks are `other`."""
    from seldzoo.core.progress import log
    from seldzoo.events.classes import OTHER, canonical

    namer = model.namer()
    known = {*map(canonical, [*namer.tagger.classes, *namer.tagger.groups])} - {OTHER}
    shared = [label for label in labels if canonical(label) in known]
    if not shared:
        return model
    model, rest = model.naming(classes=shared), ", or `other`"
    # Nothing else sounds in this data. But labelled recordings also teach what is no source.
    if len(shared) == len(labels) and not (keeps_threshold or namer.tagger.trained_on):
        model.namer().tagger.threshold, rest = 0, ""
    log.info("Names are chosen among the data's classes: %s%s.", ", ".join(shared), rest)
    return model


def run(arguments: Namespace) -> None:
    check_checkpoint(arguments)
    from seldzoo.core import config, registry
    from seldzoo.io.files import digest
    from seldzoo.io.outputs import Output
    from seldzoo.io.runs import JACKKNIFE_FILE, METRICS_FILE, REPORT_FILE
    from seldzoo.models.running import card_of
    from seldzoo.training.evaluation import evaluate
    from seldzoo.training.folder import is_first_process
    from seldzoo.training.trainer import trainer_options

    data = registry.data.create(config.with_data_name(arguments.data, None))
    model, _ = load_named(arguments, data.array)
    if arguments.classes and not hasattr(model, "naming"):
        raise UserError("--classes narrows a tagger, and this model has none. Leave it out.")
    if hasattr(model, "naming") and not arguments.classes:
        keeps_threshold = "threshold" in arguments.tagger or "name_threshold" in arguments.model
        model = _narrowed(model, data.classes, keeps_threshold)
    if arguments.intervals:
        data.metric = config.merge(
            data.metric_for(card_of(model).task) or "frames", {"intervals": True}
        )
    settings = {"checkpoint": arguments.checkpoint, "data": data.spec}
    settings |= {"model": card_of(model).spec, "classes": [*card_of(model).task.classes]}
    if arguments.tagger or arguments.examples:
        settings |= config.storable(
            {"tagger": arguments.tagger, "examples": str(arguments.examples or "")}
        )
    names = (
        (REPORT_FILE, METRICS_FILE, JACKKNIFE_FILE) if arguments.out and is_first_process() else ()
    )
    outputs = [
        Output(arguments.out / name, digest(settings), arguments.overwrite) for name in names
    ]
    for output in outputs:
        output.check()
    result = evaluate(model, data, trainer_options(arguments.trainer))
    if is_first_process():
        show_scores(result.scores, arguments.json)
    if outputs:
        _write_report(model, data, result, settings, *outputs)


def _write_report(
    model: Any,
    data: Any,
    result: Any,
    settings: dict[str, Any],
    report: Any,
    metrics: Any,
    jackknife: Any,
) -> None:
    import yaml

    from seldzoo.reports.page import write_page
    from seldzoo.reports.summary import Summary
    from seldzoo.training.folder import write_jackknife, write_metrics

    with metrics.writing() as path:
        write_metrics(path.parent, result.summary())
    with jackknife.writing() as path:
        write_jackknife(path.parent, result.left_out())
    summary = Summary.of_run(
        model, result.scores, [], data.recordings("test"), (), result.confusion
    )
    where = Path(data.spec.get("root") or data.spec["name"]).resolve().name
    text = yaml.safe_dump(settings, sort_keys=False, default_flow_style=None, allow_unicode=True)
    with report.writing() as path:
        write_page(
            path,
            f"{' + '.join(Path(each).name for each in settings['checkpoint'])} on {where}",
            summary,
            text,
        )
