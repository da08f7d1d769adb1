"""Get the embeddings of a call's inputs with one model: extracted from audio, or read from where they were stored."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from fishervoice.api.channels import AudioSelection, Channel, select_audio
from fishervoice.api.embeddings import Embeddings, Recordings, SeparateInputs
from fishervoice.api.model_choice import ModelChoice, Skipped, choose_model, find_segmentation, require_usable_audio
from fishervoice.api.sources import find_sources
from fishervoice.api.stored import find_stored_embeddings, read_embeddings
from fishervoice.backend.embedding_batch import EmbeddingBatch
from fishervoice.data.utterances import Utterance
from fishervoice.inference.embedding import embed_utterances
from fishervoice.inference.loading import load_model
from fishervoice.model_io.networks import is_gpu_in_use
from fishervoice.utils.errors import InputError, require, require_positive_integer
from fishervoice.utils.progress import track_progress
from fishervoice.vad.segmentation import Segmentation
from fishervoice.workflow.identity import is_same_identity
from fishervoice.workflow.manifest import StageRecord


def find_precomputed(inputs: object) -> Embeddings | StageRecord | None:
    """Return the embeddings that `inputs` are, or the record of those that they name; None for audio."""
    item = inputs[0] if isinstance(inputs, list) and len(inputs) == 1 else inputs
    return item if isinstance(item, Embeddings) else find_stored_embeddings(item)


def _find_input_model(inputs: Sequence[object]) -> ModelChoice:
    """Return the model of the first precomputed embeddings among `inputs`, or None."""
    for item in inputs:
        precomputed = find_precomputed(item)
        if precomputed:
            return precomputed.model if isinstance(precomputed, Embeddings) else precomputed.model_name
        if isinstance(item, SeparateInputs) and (model := _find_input_model(item)):
            return model
    return None


class Embedder:
    """Uses one model for all recordings of a call: the named one, or else that of any precomputed embeddings."""

    def __init__(self, choice: ModelChoice, nj: int | None, *inputs: Recordings | None) -> None:
        require_positive_integer("--nj", nj)
        self._choice = _find_input_model(inputs) if choice is None else choice
        self._nj = nj
        self.model = choose_model(self._choice)

    @cached_property
    def segmentation(self) -> Segmentation | None:
        return find_segmentation(self._choice, self.model)

    @property
    def nj(self) -> int | None:
        return 1 if is_gpu_in_use() else self._nj  # A GPU context does not survive a fork.

    def get_embeddings(
        self, inputs: Recordings, selection: AudioSelection, description: str = "the audio"
    ) -> Embeddings:
        """Return the embeddings of `inputs`. If none is usable, raise an InputError that calls them `description`."""
        precomputed = find_precomputed(inputs)
        if precomputed:
            return self.load_embeddings(precomputed, selection)
        assert not isinstance(inputs, Embeddings)
        embeddings = self.extract_embeddings(select_audio(find_sources(inputs), selection, self.nj))
        require_usable_audio(embeddings.sources, embeddings.skipped, description)
        return embeddings

    def load_embeddings(self, precomputed: Embeddings | StageRecord, selection: AudioSelection) -> Embeddings:
        """Return precomputed embeddings, after checking that this model made them and that no channel is selected."""
        require(
            selection == AudioSelection(),
            "--channel and --track need audio, but the input is stored vectors; give those options to embed",
        )
        if isinstance(precomputed, Embeddings):
            self._require_identity(precomputed.model.identity, precomputed.model.name, "some vectors")
            return replace(precomputed, skipped=list(precomputed.skipped))
        self._require_identity(precomputed.settings["--identity"], precomputed.model_name, precomputed.directory)
        return read_embeddings(precomputed.directory, self.model)

    def extract_embeddings(self, sources: Sequence[Utterance]) -> Embeddings:
        """Return a row for each source that has speech, which may be none."""
        usable_sources = []
        rows = []
        skipped = []
        results = embed_utterances(self.model, self.segmentation, sources, self.nj)
        for result, source in zip(track_progress(results, len(sources), self.model.name), sources, strict=True):
            if isinstance(result, InputError):
                skipped.append(Skipped(source.name, str(result)))
            else:
                usable_sources.append(source)
                rows.append(result)
        batch = EmbeddingBatch.concatenate(rows)
        return Embeddings(self.model, usable_sources, batch.vectors, batch.quality, skipped)

    def _require_identity(self, identity: str, model_name: str, location: object) -> None:
        is_alias = identity != self.model.identity and self.model.identity.startswith(f"{identity}+")
        if is_alias and model_name != self.model.name:
            with suppress(InputError):  # An alias omits the options, but the named model may still exist.
                named_identity = load_model(model_name).identity
                if is_same_identity(identity, named_identity):
                    identity = named_identity
        remedy = (
            "embed the audio again" if model_name == self.model.name else "name that model, or embed the audio again"
        )
        require(
            is_same_identity(identity, self.model.identity),
            f"{location} came from another model ({model_name}) than this one; {remedy}",
        )


def embed(
    audio: Recordings,
    *,
    channel: Channel = None,
    track: int | None = None,
    model: ModelChoice = None,
    nj: int | None = None,
) -> Embeddings:
    """Return one embedding per recording that has speech. Those of a shipped model have unit length."""
    return Embedder(model, nj, audio).get_embeddings(audio, AudioSelection.parse(channel, track))
