"""Networks on disk: ONNX files, which ONNX Runtime runs, and the built-in VAD's layers."""

import json
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fishervoice.features.options import FbankOptions
from fishervoice.io.tables import read_table
from fishervoice.model_io.hub import require_runtime
from fishervoice.options import parse_settings
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import InputError, error_context, require
from fishervoice.vad.detector import NUM_INPUTS, TdnnVad, VoiceActivityDetector
from fishervoice.vad.segmentation import NUM_CLASSES, Segmentation
from fishervoice.vad.tdnn import compute_layer_shapes
from fishervoice.vectors.network import NetworkInputConfig, SpeakerNetwork, make_fbank_options

_CUDA = "CUDAExecutionProvider"
_WINDOWS_PER_BATCH = 4  # The segmentation network then takes a quarter less time.


def is_gpu_in_use() -> bool:
    """Return whether onnxruntime-gpu is installed and a network has been opened."""
    return "onnxruntime" in sys.modules and _CUDA in sys.modules["onnxruntime"].get_available_providers()


def open_session(path: Path) -> Any:
    """Return an inference session with one thread, because parallel jobs use the cores better than its threads do."""
    require_runtime()
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # The caller may have imported it before we set the opt-out variable.
    require(path.is_file(), f"{path} is missing; check the path")
    options = onnxruntime.SessionOptions()
    providers = [_CUDA] if is_gpu_in_use() else []
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(path.read_bytes(), options, providers=[*providers, "CPUExecutionProvider"])
    except Exception as error:  # Its errors share no other base.
        raise InputError(f"{path} is corrupt, or not an ONNX network ({str(error)[:120]}); get it again") from None


def _make_run_function(session: Any, path: Path) -> Callable[[Array], Array]:
    def run(values: Array) -> Array:
        try:
            return np.asarray(session.run([session.get_outputs()[-1].name], {session.get_inputs()[0].name: values})[0])
        except Exception as error:
            raise InputError(f"{path} cannot run ({str(error)[:120]}); get it again") from None

    return run


def _resolve_input_config(metadata: dict[str, str], given: NetworkInputConfig, conf: Path | None) -> NetworkInputConfig:
    """Return the input configuration from the network's metadata and the given options, which must agree.

    No value is guessed, because a wrong one would give poor embeddings without any error.
    """
    keys_by_flag = {"--framework": "framework", "--network-rate": "sample_rate"}
    settings = {flag: metadata[key] for flag, key in keys_by_flag.items() if key in metadata}
    config = parse_settings(NetworkInputConfig, settings)
    location = f" in {conf}" if conf else ""
    for name, given_value in vars(given).items():
        flag = "--" + name.replace("_", "-")
        stated_value = getattr(config, name)
        require(given_value or stated_value, f"its metadata do not say how it takes its input; give {flag}{location}")
        require(
            not given_value or not stated_value or given_value == stated_value,
            f"its metadata say {flag}={stated_value}, not {given_value}; omit that option",
        )
        config = replace(config, **{name: stated_value or given_value})
    return config


def _resolve_fbank_options(metadata: dict[str, str], config: NetworkInputConfig, num_mel_bins: int) -> FbankOptions:
    """Return the front end that our trainer stored in the metadata, or that of the network's toolkit."""
    if config.framework != "fishervoice":
        return make_fbank_options(config, num_mel_bins)
    require("fbank_options" in metadata, "it is not from 03_train_network.sh; give its own --framework")
    return FbankOptions(**json.loads(metadata["fbank_options"]))


def read_speaker_network(path: Path, given: NetworkInputConfig, conf: Path | None = None) -> SpeakerNetwork:
    session = open_session(path)
    inputs = session.get_inputs()
    outputs = session.get_outputs()
    shape = inputs[0].shape if len(inputs) == 1 else []
    takes_fbank = len(shape) == 3 and isinstance(shape[2], int) and not isinstance(shape[1], int)
    require(
        takes_fbank and len(outputs[-1].shape) == 2,
        f"{path} is no speaker network, which maps (batch, frames, mel bins) to (batch, dimensions); name one",
    )
    run = _make_run_function(session, path)
    metadata = session.get_modelmeta().custom_metadata_map
    with error_context(path):
        input_config = _resolve_input_config(metadata, given, conf)
        fbank_options = _resolve_fbank_options(metadata, input_config, shape[2])
    dim = outputs[-1].shape[1]
    dim = dim if isinstance(dim, int) else run(np.zeros((1, 100, shape[2]), np.float32)).size
    return SpeakerNetwork(run, input_config, replace(fbank_options, use_energy=True, dither=0), dim)


def read_segmentation(path: Path) -> Segmentation:
    session = open_session(path)
    shapes = [tensor.shape for tensor in (*session.get_inputs(), session.get_outputs()[-1])]
    has_valid_shapes = list(map(len, shapes)) == [3, 3] and shapes[1][2] == NUM_CLASSES
    require(has_valid_shapes, f"{path} is not pyannote's segmentation 3.0; get that with `fishervoice download`")
    return Segmentation(_make_run_function(session, path), 1 if shapes[0][0] == 1 else _WINDOWS_PER_BATCH)


def read_vad(path: Path) -> VoiceActivityDetector:
    """Return the segmentation network, or the TDNN in an archive from train-speech-detector.py."""
    if path.suffix.lower() == ".onnx":
        return read_segmentation(path)
    layers = [layer.astype(np.float32) for _, layer in read_table(f"ark:{path}", "matrix")]
    expected_shapes = compute_layer_shapes(NUM_INPUTS, layers[0].shape[1], len(layers) - 1)
    require(
        [layer.shape for layer in layers] == expected_shapes,
        f"{path} is no speech detector; make one with train-speech-detector.py",
    )
    return TdnnVad(layers)
