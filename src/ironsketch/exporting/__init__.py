"""Linear models as C headers and ONNX graphs."""
