"""From an ONNX model to a cases file."""
