"""The result of `embed`, and the inputs that the API accepts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fishervoice.api.model_choice import Skipped
from fishervoice.api.sources import Inputs
from fishervoice.backend.embedding_batch import EmbeddingBatch
from fishervoice.data.utterances import Utterance
from fishervoice.inference.model import Model
from fishervoice.utils.arrays import Array


@dataclass(frozen=True)
class Embeddings:
    """A row for each source that had speech."""

    model: Model
    sources: list[Utterance]
    vectors: Array
    quality: Array  # (rows, 4): seconds of speech, bandwidth in Hz, and signal-to-noise ratio and decay in dB.
    skipped: list[Skipped]

    @property
    def names(self) -> list[str]:
        return [source.name for source in self.sources]

    @property
    def speech_seconds(self) -> Array:
        return self.batch.seconds

    @property
    def batch(self) -> EmbeddingBatch:
        return EmbeddingBatch.from_recordings(self.vectors, self.quality)


def concatenate_embeddings(parts: Sequence[Embeddings]) -> Embeddings:
    """Return the rows of all parts, which one model made, in order."""
    batch = EmbeddingBatch.concatenate(part.batch for part in parts)
    sources = [source for part in parts for source in part.sources]
    skipped = [entry for part in parts for entry in part.skipped]
    return Embeddings(parts[0].model, sources, batch.vectors, batch.quality, skipped)


class SeparateInputs(list[Path]):
    """The values of a repeated --known. Each is read as if it were the only one, so a loose file stays a speaker."""


Recordings = Inputs | Embeddings
"""Audio, what `embed` returned, or the directory that it wrote."""
