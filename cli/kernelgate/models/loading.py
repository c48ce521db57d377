"""Opens an ONNX file, and keeps of its weights only their shapes."""

import math
from pathlib import Path

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError

from kernelgate.models.errors import ModelError

MOST_FOLDED_ELEMENTS = 4096
"""Tensors that hold sizes and axes are far smaller than this."""

_PROTOBUF_LIMIT = 2**31


def load_model(path: Path) -> onnx.ModelProto:
    """Weights in other files are never opened."""
    try:
        if path.stat().st_size >= _PROTOBUF_LIMIT:
            raise ModelError(f"{path} is past the 2 GiB of an ONNX file: name the model, and not its weights")
        model = onnx.load_model_from_string(path.read_bytes())
    except OSError as error:
        raise ModelError(f"cannot read {path} ({error.strerror}): name an ONNX file") from error
    except DecodeError:
        model = onnx.ModelProto()
    if not (model.graph.node and model.opset_import):
        raise ModelError(f"{path} is not an ONNX model, or is cut short: export or download it again")
    for weights in model.graph.initializer:
        if math.prod(weights.dims) > MOST_FOLDED_ELEMENTS:
            weights.ClearField("raw_data")
    try:
        return onnx.inliner.inline_local_functions(model) if model.functions else model
    except (RuntimeError, onnx.checker.ValidationError) as error:
        raise ModelError(f"the functions of {path} cannot be expanded ({error}): export it again") from error
