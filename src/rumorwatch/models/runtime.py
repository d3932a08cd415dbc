"""Opens exported networks with ONNX Runtime."""

import os
from typing import Any


def open_network(graph: bytes) -> Any:
    # ONNX Runtime's official builds report their use to Microsoft, unless this is set before the import.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # More threads would spin between the short calls of a stream.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
