"""From a torch function to an ONNX graph."""

import contextlib
import io
import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from seldzoo.batches.recipe import evaluating
from seldzoo.core.errors import UserError, import_extra

OPSET = 18


class _Call(nn.Module):
    def __init__(self, module: nn.Module, function: Callable[..., Sequence[Tensor]]) -> None:
        super().__init__()
        self.module, self.function = module, function

    def forward(self, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        return tuple(self.function(inputs))


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """The exporter and the quantiser talk of their own workings."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)


def _tidy(model: Any) -> None:
    """The exporter's own optimiser would drop the tiny numbers that guard against silence."""
    from onnx_ir.passes import common as passes
    from onnxscript import optimizer, rewriter
    from onnxscript.rewriter.rules.common import fuse_batchnorm_into_conv_rule

    optimizer.inline(model)
    for _ in range(2):
        # A large table that is quickly worked out is not to be stored.
        optimizer.fold_constants(
            model, onnx_shape_inference=True, input_size_limit=2**31, output_size_limit=4096
        )
        passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(model)
        rewriter.rewrite(model, [fuse_batchnorm_into_conv_rule])
    passes.DeduplicateInitializersPass()(model)
    passes.CommonSubexpressionEliminationPass()(model)
    passes.RemoveUnusedNodesPass()(model)
    passes.OutputFixPass()(model)
    passes.NameFixPass()(model)


def traced(
    module: nn.Module,
    function: Callable[..., Sequence[Tensor]],
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    varying: Mapping[str, Mapping[int, Any]] | None = None,
) -> Any:
    """An `onnx.ModelProto` of a function that uses the weights of `module`.

    Args:
        inputs: Examples of its keyword arguments.
        outputs: Names for what it gives.
        varying: By input and axis, the sizes that may differ from the examples'.
    """
    import_extra("onnxscript", "onnx")
    shapes: Any = varying and ([varying.get(name) for name in inputs],)
    call = _Call(module, lambda values: function(**dict(zip(inputs, values, strict=True))))
    with evaluating(call), quietly():
        try:
            program = torch.onnx.export(
                call,
                ([*inputs.values()],),
                input_names=[*inputs],
                output_names=outputs,
                dynamic_shapes=shapes,
                opset_version=OPSET,
                verbose=False,
                optimize=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise UserError(f"This model does not export. {cause}") from error
        assert program
        _tidy(program.model)
    graph = program.model_proto
    # Notes on where each node came from would name this machine's files.
    own = graph.graph
    for part in (own, *own.node, *own.input, *own.output, *own.value_info, *own.initializer):
        part.ClearField("metadata_props")
    return graph
