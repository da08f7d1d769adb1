"""Speaker networks as ONNX files, whose metadata give the front end and the architecture."""

import json
import logging
import warnings
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

import onnx
import torch
from google.protobuf.message import DecodeError

from fishervoice.features.options import FbankOptions
from fishervoice.nnet.architectures import SpeakerEncoder, build_encoder
from fishervoice.nnet.options import ArchitectureOptions
from fishervoice.utils.errors import InputError, error_context, require
from fishervoice.utils.streams import open_input, open_output


class TrainedNetwork(NamedTuple):
    encoder: SpeakerEncoder
    fbank_options: FbankOptions


def write_network(path: Path, network: TrainedNetwork) -> None:
    """Write the ONNX file. Its weights keep their torch names and are not folded, so `read_network` restores them."""
    encoder = deepcopy(network.encoder).to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    for logger_name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(logger_name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            encoder,
            (torch.zeros(2, 200, encoder.bin_count),),
            input_names=["fbank"],
            output_names=["embedding"],
            dynamic_shapes=[{0: "batch", 1: "frames"}],
            opset_version=18,
            optimize=False,
            verbose=False,
        )
    assert program
    model = program.model_proto
    graph = model.graph
    for annotated in (graph, *graph.node, *graph.initializer, *graph.input, *graph.output, *graph.value_info):
        annotated.ClearField("metadata_props")  # These hold stack traces, with the paths of the training machine.
    metadata = {
        "framework": "fishervoice",
        "sample_rate": f"{network.fbank_options.sample_frequency:g}",
        "fbank_options": json.dumps(vars(network.fbank_options)),
        "architecture_options": json.dumps(vars(encoder.options)),
    }
    onnx.helper.set_model_props(model, metadata)
    with open_output(path) as stream:
        stream.write(model.SerializeToString())


def read_network(path: Path) -> TrainedNetwork:
    """Return the trainable network of a file from `write_network`."""
    with open_input(path) as stream:
        try:
            model = onnx.load_model_from_string(stream.read())
        except DecodeError:
            raise InputError(f"{path} is corrupt, or not an ONNX network; name a final.onnx") from None
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    require(
        "architecture_options" in metadata,
        f"{path} was not trained by 03_train_network.sh, so it cannot be fine-tuned; name a final.onnx",
    )
    with error_context(path):
        fbank_options = FbankOptions(**json.loads(metadata["fbank_options"]))
        architecture = ArchitectureOptions(**json.loads(metadata["architecture_options"]))
        encoder = build_encoder(architecture, fbank_options.num_mel_bins)
    stored_weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    for name, weights in encoder.state_dict().items():
        if weights.is_floating_point():  # The others are batch counters, which inference does not use.
            is_stored = name in stored_weights and stored_weights[name].shape == weights.shape
            require(
                is_stored, f"{path} lacks the weights {name} of {architecture.architecture}; was that class edited?"
            )
            weights.copy_(torch.tensor(stored_weights[name]))
    return TrainedNetwork(encoder, fbank_options)
