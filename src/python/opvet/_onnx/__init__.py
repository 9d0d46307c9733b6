"""The workers' side of `opvet onnx`."""
