"""Linear models and scorecards as C headers and ONNX graphs."""
