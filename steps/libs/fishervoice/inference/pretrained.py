"""Models that are a pretrained network: `neural`, which is CAM++ with a calibration, and a user's own file."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fishervoice.backend.scoring import Cosine, Scorer
from fishervoice.calibration.qmf import QmfCalibration
from fishervoice.clustering.clusterer import Clusterer, RefinementOptions
from fishervoice.inference.extractors import NetworkExtractor
from fishervoice.inference.model import Model
from fishervoice.model_io.hub import BUILTIN_VAD_PATH, NETWORKS, SHIPPED_MODELS_DIRECTORY, find_network
from fishervoice.model_io.kaldi_models import read_array
from fishervoice.model_io.networks import read_speaker_network, read_vad
from fishervoice.options import read_options
from fishervoice.utils.arrays import Array
from fishervoice.utils.checksums import compute_sha256
from fishervoice.utils.errors import require
from fishervoice.vectors.network import NetworkInputConfig, SpeakerNetwork

_CAMPP = "campp-zh-en-advanced"


def compute_fingerprint(network: SpeakerNetwork) -> Array:
    """Return four projections of the network's output for a fixed input, which identify its weights in any export."""
    frames, bins = np.ogrid[:100, : network.fbank_options.num_mel_bins]
    vector = network.run((3 * np.sin(frames * 0.21 + bins * bins * 0.013)).astype(np.float32)[None]).ravel()
    return np.cos(np.outer(np.arange(1, 5), np.arange(len(vector)))) @ vector / np.sqrt(len(vector))


def load_network_file(path: Path) -> Model:
    """Return a model that embeds but has no calibration. A conf file beside it may supply missing metadata."""
    conf = path.with_suffix(".conf")
    network = read_speaker_network(
        path, read_options(NetworkInputConfig, conf) if conf.exists() else NetworkInputConfig(), conf
    )
    digest = compute_sha256(path)
    expected = read_array(SHIPPED_MODELS_DIRECTORY / "neural" / "fingerprint.vec", 1)
    is_campp = network.input_config == NetworkInputConfig("3d-speaker", 16000) and (
        digest == NETWORKS["speaker"].sha256 or np.allclose(compute_fingerprint(network), expected, atol=2e-3)
    )
    alias = f"{digest[:16]}-{network.input_config.framework}"
    identity = _CAMPP if is_campp else f"{alias}+{alias}-{network.input_config.network_rate}"
    return Model(
        str(path),
        identity,
        NetworkExtractor(network, floors_empty_bands=True),
        Scorer(Cosine()),
        Clusterer(refinement=RefinementOptions(refine=True)),
        accepts_narrowband=True,
    )


def load_campp(*, force_retry: bool = True) -> Model:
    """Return the model `neural` without its calibration."""
    path = find_network("speaker", force_retry=force_retry)
    model = load_network_file(path)
    require(
        model.identity == _CAMPP,
        f"{path} is not CAM++, which the calibration is for; move it out of that directory and name it with --model",
    )
    assert isinstance(model.extractor, NetworkExtractor)
    return replace(model, name="neural", extractor=replace(model.extractor, vad=read_vad(BUILTIN_VAD_PATH)))


def load_neural(*, force_retry: bool = True) -> Model:
    calibration = QmfCalibration(read_array(SHIPPED_MODELS_DIRECTORY / "neural" / "calibration.mat", 2))
    return replace(load_campp(force_retry=force_retry), clusterer=None, calibration=calibration)
