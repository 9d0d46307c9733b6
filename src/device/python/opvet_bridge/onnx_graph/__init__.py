"""Runs and traces ONNX models. It needs the onnx package, and no framework or runtime."""
