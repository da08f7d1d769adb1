"""From a wav.scp to a feature table: the body of the compute-*-feats binaries."""

from dataclasses import dataclass
from typing import Annotated

from fishervoice.data.utterances import AudioOptions, read_utterances
from fishervoice.features.cepstra import Features
from fishervoice.io.tables import write_table
from fishervoice.options import UnrecordedOptions
from fishervoice.utils.arrays import batch_by_size
from fishervoice.utils.errors import require

_SAMPLES_PER_BATCH = 1 << 22


@dataclass(frozen=True)
class Compression(UnrecordedOptions):
    compress: Annotated[bool, "write compressed matrices, a quarter of the size"] = False
    compression_method: Annotated[int, "Kaldi's number for the method, 1 to 7"] = 1

    def __post_init__(self) -> None:
        require(
            1 <= self.compression_method <= 7,
            f"--compression-method takes a number from 1 to 7, got {self.compression_method}",
        )

    @property
    def method(self) -> int | None:
        return self.compression_method if self.compress else None


def write_features(
    extractor: Features, wav_rspecifier: str, wspecifier: str, audio: AudioOptions, compression: Compression
) -> None:
    utterances = read_utterances(wav_rspecifier, extractor.options.sample_frequency, audio)
    with write_table(wspecifier, compression.method) as write:
        # Reading, computing and writing alternate by batches, which keeps each one's code in the CPU cache.
        for batch in batch_by_size(utterances, lambda entry: len(entry[1]), _SAMPLES_PER_BATCH):
            for key, feats in list(extractor.extract_all(batch)):
                write(key, feats)
