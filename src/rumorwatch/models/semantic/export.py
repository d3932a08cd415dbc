"""From torch to ONNX, so that a forward pass is written once and served without torch."""

import logging
import warnings
from collections.abc import Sequence

import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from rumorwatch.models.semantic.network import Block, SemanticGraph
from rumorwatch.models.semantic.served import OUTPUTS


def export(module: nn.Module, inputs: dict[str, tuple[Tensor, dict[int, str] | None]], outputs: Sequence[str]) -> bytes:
    """Each input has an example, and the names of the dimensions that vary."""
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
    ClearMetadataAndDocStringPass()(program.model)  # it has stack traces, with this machine's paths
    return bytes(program.model_proto.SerializeToString())


def export_network(graph: SemanticGraph) -> bytes:
    width, summary_width = graph.widths
    inputs = {
        "posts": (torch.ones(5, width), {0: "posts"}),
        "summary": (torch.ones(1, summary_width), None),
        "rows": (torch.arange(3), {0: "rows"}),
        "so_far": (torch.ones(1, width), None),
    }
    return export(Block(graph), inputs, OUTPUTS)
