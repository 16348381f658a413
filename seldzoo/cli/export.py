"""Write a model as one ONNX file, from waveform to detections."""

import hashlib
from argparse import ArgumentParser, Namespace
from pathlib import Path

from seldzoo.cli.parsing import add_overwrite
from seldzoo.cli.saved import TREES, add_model_arguments, load_model
from seldzoo.core.errors import UserError

__all__ = ["TREES", "add_arguments", "run"]


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser, default=None)
    parser.add_argument("--out", type=Path, metavar="FILE.onnx")
    add_overwrite(parser)


def run(arguments: Namespace) -> None:
    if not arguments.out or arguments.out.suffix.lower() != ".onnx":
        raise UserError("Name the file to write: --out FILE.onnx.")
    from seldzoo.convert.onnx import export
    from seldzoo.io.files import digest
    from seldzoo.io.outputs import Output
    from seldzoo.models.running import runner_of

    model = load_model(arguments).cpu()
    array = runner_of(model).recorder(arguments.array)
    weights = [
        hashlib.sha256(each.numpy().tobytes()).hexdigest() for each in model.state_dict().values()
    ]
    with Output(arguments.out, digest(weights, array.key), arguments.overwrite).writing() as path:
        export(model, path, array)
    print(f"Wrote {arguments.out}")
