"""Models on disk: Kaldi's objects, ONNX networks, the hub, and the exported model."""
