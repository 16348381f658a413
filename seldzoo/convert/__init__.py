"""Models to and from other forms: ONNX, and the official baseline's weights."""
