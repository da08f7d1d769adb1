"""Small ONNX files of our own, in the shapes that speaker networks have."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WESPEAKER = {"framework": "wespeaker", "sample_rate": "16000"}


def make_weights(bins=40, seed=0):
    return np.random.default_rng(seed).normal(size=(bins, 24)).astype("f")


def write_tiny_network(path, metadata=WESPEAKER, bins=40, seed=0):
    """Write a network whose embedding is the mean square of each mel bin, times a random matrix."""
    nodes = [
        helper.make_node("Mul", ["feats", "feats"], ["squares"]),
        helper.make_node("ReduceMean", ["squares"], ["pooled"], axes=[1], keepdims=0),
        helper.make_node("MatMul", ["pooled", "weights"], ["embs"]),
    ]
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)]
        for name, shape in (("feats", ["batch", "frames", bins]), ("embs", ["batch", 24]))
    ]
    graph = helper.make_graph(nodes, "tiny", *ends, [numpy_helper.from_array(make_weights(bins, seed), "weights")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, metadata)
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)
    return path


def write_non_speaker_network(path):
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 3])] for name in "xy"]
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "other", *ends)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
    return path
