"""Stage 6's models on disk."""

import numpy as np

from fishervoice.backend.scoring import Cosine, NormalizationOptions, Scorer
from fishervoice.backend.subspace import Subspace
from fishervoice.io.tables import read_table, read_vectors, write_table
from fishervoice.model_io.inspection import iterate_named_arrays
from fishervoice.model_io.kaldi_models import read_plda
from fishervoice.utils.arrays import Array, encode_labels, has_speech
from fishervoice.utils.errors import require, warn_about
from fishervoice.utils.streams import PathLike
from fishervoice.workflow.identity import require_one_model


def read_training_vectors(rspecifier: str, utt2spk: dict[str, str]) -> tuple[Array, Array]:
    """Return the vectors of utt2spk's utterances that have speech, and their speaker indices."""
    require_one_model(rspecifier)
    keys, vectors = read_vectors(rspecifier, sorted(utt2spk))
    has_speech_mask = has_speech(vectors)
    require(has_speech_mask.any(), f"{rspecifier}: no utterance has speech; check the audio and the VAD")
    if not has_speech_mask.all():
        warn_about(np.array(keys)[~has_speech_mask], "utterance", "have no speech and were not trained on")
        vectors = vectors[has_speech_mask]
    return vectors, encode_labels(np.array([utt2spk[key] for key in keys])[has_speech_mask])


def read_scorer(plda: PathLike | None, cohort: PathLike | None, options: NormalizationOptions) -> Scorer:
    """Return the PLDA scorer or else the cosine scorer. The cohort is a table of vectors, or holds one matrix."""
    cohort_vectors = (
        np.vstack([rows for _, rows in iterate_named_arrays(str(cohort))], dtype=np.float32) if cohort else None
    )
    return Scorer(read_plda(plda) if plda else Cosine(), cohort_vectors, options)


def write_subspace(name: PathLike, subspace: Subspace, compression_method: int | None = None) -> None:
    with write_table(f"ark:{name}", compression_method) as write:
        write("mean", subspace.mean[None])
        write("nuisance" if subspace.is_nuisance else "basis", subspace.basis)


def read_subspace(name: PathLike) -> Subspace:
    parts = dict(read_table(f"ark:{name}", "matrix"))
    require(parts.keys() in ({"mean", "basis"}, {"mean", "nuisance"}), f"{name} is no subspace; rerun stage 6")
    mean = parts["mean"].ravel()
    basis = parts["nuisance" if "nuisance" in parts else "basis"]
    require(basis.shape[1] == len(mean), f"{name}: the mean and the basis differ in size; rerun stage 6")
    return Subspace(mean.astype(np.float32), basis.astype(np.float32), "nuisance" in parts)
