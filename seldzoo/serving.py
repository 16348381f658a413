"""`seldzoo.load` and `seldzoo.Stream`, which import torch only for a model that needs it."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, Literal

from seldzoo.arrays import ArraySpec
from seldzoo.core import config
from seldzoo.core.errors import UserError, needing_full_install
from seldzoo.inference import Runner, exported
from seldzoo.inference.stream import RunnerStream
from seldzoo.io.checkpoints import MODEL_FILE
from seldzoo.io.files import PathLike
from seldzoo.io.hubs import locate

Runtime = Literal["torch", "onnx"]


def has_graphs(checkpoint: PathLike, options: config.Tree) -> bool:
    """Whether it names a pretrained model that ONNX Runtime can run with these options."""
    is_pretrained = checkpoint in exported.PRETRAINED and not os.path.isfile(checkpoint)
    is_pretrained &= not os.path.isfile(os.path.join(checkpoint, MODEL_FILE))
    return is_pretrained and {*map(config.option_name, options)} <= {*exported.OPTIONS}


def load(
    checkpoint: PathLike | Sequence[PathLike],
    model: Any = None,
    runtime: Runtime | None = None,
    **options: Any,
) -> Any:
    """A saved model, on the CPU and ready to predict. Loading runs no code from the file.

    Args:
        checkpoint: A pretrained name, a file, a run folder, an exported `.onnx` file,
            `hf://owner/repository` or `wandb://entity/project/artifact:version`. A list of them
            gives an ensemble.
        model: The class or an instance of a model that is not registered.
        runtime: `onnx` runs `any-array` or `locator` without torch, for prediction alone. It is
            the default only where torch is not installed.
        **options: Options to change, such as `threshold=0.3`, and parts that are not registered.
    """
    config.convert(Runtime | None, runtime, "runtime")
    if not isinstance(checkpoint, str | os.PathLike):
        members = [load(each, model, runtime, **options) for each in checkpoint]
        with needing_full_install():
            from seldzoo.models.ensemble import Ensemble

        return Ensemble(members)
    if os.fspath(checkpoint).lower().endswith(".onnx"):
        return exported.read_export(locate(checkpoint), **options)
    if has_graphs(checkpoint, options) and (
        runtime == "onnx" or not (runtime or find_spec("torch"))
    ):
        return exported.pretrained(str(checkpoint), **options)
    if runtime == "onnx":
        raise UserError(f"{checkpoint} has no ONNX graph with these options. Run `seldzoo export`.")
    with needing_full_install():
        from seldzoo.models.saving import load as load_module

    return load_module(checkpoint, model, **options)


def runner_for(model: Any) -> Runner:
    if hasattr(model, "runner"):
        return model.runner()  # type: ignore[no-any-return]
    from seldzoo.models.running import runner_of

    return runner_of(model)


class Stream(RunnerStream):
    __doc__ = RunnerStream.__doc__

    def __init__(
        self,
        model: Any,
        sample_rate: int,
        array: ArraySpec | None = None,
        latency_s: float = 0.5,
        trust_array: bool = False,
        separate: bool = False,
    ) -> None:
        super().__init__(runner_for(model), sample_rate, array, latency_s, trust_array, separate)
