"""Exports torch modules to ONNX, so that a forward pass is written once and is served without torch."""

import logging
import warnings
from collections.abc import Sequence

import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from rumorwatch.models.semantic.network import SemanticGraph, ServedBlock
from rumorwatch.models.semantic.served import OUTPUTS


def export(module: nn.Module, inputs: dict[str, tuple[Tensor, dict[int, str] | None]], outputs: Sequence[str]) -> bytes:
    """Returns the module as an ONNX graph. `inputs` gives each input's example and the names of its varying axes."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.cpu().eval(),
            tuple(example for example, _ in inputs.values()),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_shapes=tuple(varying for _, varying in inputs.values()),
            verbose=False,
        )
    assert program
    ClearMetadataAndDocStringPass()(program.model)  # the metadata has stack traces with local paths
    return bytes(program.model_proto.SerializeToString())


def export_network(graph: SemanticGraph) -> bytes:
    width, summary_width = graph.widths
    inputs = {
        "posts": (torch.ones(5, width), {0: "posts"}),
        "summary": (torch.ones(1, summary_width), None),
        "rows": (torch.arange(3), {0: "rows"}),
        "so_far": (torch.ones(1, width), None),
    }
    return export(ServedBlock(graph), inputs, OUTPUTS)
