"""Embedding extraction for many utterances, on all cores and in constant memory."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fishervoice.audio.reader import require_rate
from fishervoice.backend.embedding_batch import EmbeddingBatch, pool_quality
from fishervoice.data.utterances import Utterance, UtteranceChunk, read_utterance_chunks
from fishervoice.inference.model import Model
from fishervoice.inference.recording import CHUNK_SECONDS, Recording, pool_chunks
from fishervoice.utils.arrays import Array, batch_by_size
from fishervoice.utils.errors import TOO_LARGE, InputError, WorkerExitError
from fishervoice.utils.parallel import parallel_map, run_in_subprocess
from fishervoice.vad.segmentation import Segmentation

NO_SPEECH_REASON = "no speech found"
_BYTES_PER_TASK = 1 << 20
_SAMPLES_PER_TASK = 1 << 20
_SAMPLES_PER_BATCH = 1 << 22
_MIN_BYTES = 1 << 14


class ChunkEmbedding(NamedTuple):
    """The result for one chunk. Without a vector, the chunk has no speech, or `error` says why it failed."""

    row: int
    vector: Array | None = None
    quality: Array | None = None
    error: InputError | None = None


class Task(NamedTuple):
    rows: range  # Utterance indices that cover entire recordings, which the worker decodes.
    chunks: Sequence[UtteranceChunk] = ()  # Or else decoded chunks of one large recording.


def estimate_audio_bytes(audio: Path | str | bytes) -> int:
    """Return the size of the audio, as a measure of work; for a pipe or an archive entry, a fixed estimate."""
    with suppress(OSError, ValueError):
        return max(len(audio) if isinstance(audio, bytes) else os.path.getsize(audio), _MIN_BYTES)
    return 8 * _MIN_BYTES


def _find_large_recordings(sizes: Sequence[int]) -> list[bool]:
    """Return a mask of the recordings to split among workers.

    It determines the batches, so it must not depend on nj.
    """
    threshold = max(_BYTES_PER_TASK, sum(sizes) / 16)
    return [size > threshold for size in sizes]


@dataclass(frozen=True)
class _EmbeddingJob:
    model: Model
    segmentation: Segmentation | None
    utterances: Sequence[Utterance]

    def _read_chunks(self, rows: range) -> Iterator[UtteranceChunk]:
        model = self.model
        utterances = self.utterances[rows.start : rows.stop]
        chunks = read_utterance_chunks(
            utterances, model.rate, lambda decoder: require_rate(decoder.samplerate, model.min_rate), CHUNK_SECONDS
        )
        return (chunk._replace(row=rows.start + chunk.row) for chunk in chunks)

    def iterate_tasks(self) -> Iterator[Task]:
        """Yield the tasks. They depend only on the audio, so that rounding is the same for any number of jobs."""
        audio_sources = (utterance.audio for utterance in self.utterances)
        utterance_counts = [(audio, sum(1 for _ in group)) for audio, group in groupby(audio_sources)]
        sizes = [max(estimate_audio_bytes(audio), (count - 1) * 4 * _MIN_BYTES) for audio, count in utterance_counts]
        start = stop = buffered_bytes = 0
        for (_, count), size, is_large in zip(utterance_counts, sizes, _find_large_recordings(sizes), strict=True):
            rows = range(stop, stop + count)
            if buffered_bytes and buffered_bytes + size > _BYTES_PER_TASK:
                yield Task(range(start, stop))
                start = stop
                buffered_bytes = 0
            stop = rows.stop
            buffered_bytes += size
            if is_large:
                yield from (
                    Task(rows, batch)
                    for batch in batch_by_size(self._read_chunks(rows), _estimate_cost, _SAMPLES_PER_TASK)
                )
                start = stop
                buffered_bytes = 0
        if buffered_bytes:
            yield Task(range(start, stop))

    def _compute_features(self, chunk: UtteranceChunk) -> Recording | None:
        """Return the chunk's features, or None if it could not be decoded."""
        if isinstance(chunk.samples, InputError):
            return None
        samples = self.model.requantize_samples(chunk.samples)
        return Recording.from_samples(samples, self.model.extractor.pipelines, self.segmentation)

    def _embed_chunks(self, chunks: Iterable[UtteranceChunk]) -> Iterator[ChunkEmbedding]:
        for batch in batch_by_size(chunks, _estimate_cost, _SAMPLES_PER_BATCH):
            recordings = list(map(self._compute_features, batch))
            speech_recordings = [recording for recording in recordings if recording and recording.has_speech]
            vectors = iter(self.model.extractor(speech_recordings) if speech_recordings else ())
            for chunk, recording in zip(batch, recordings, strict=True):
                if isinstance(chunk.samples, InputError):
                    yield ChunkEmbedding(chunk.row, error=chunk.samples)
                elif recording and recording.has_speech:
                    yield ChunkEmbedding(chunk.row, next(vectors), recording.quality)
                else:
                    yield ChunkEmbedding(chunk.row)

    def __call__(self, task: Task) -> list[ChunkEmbedding]:
        try:
            return list(self._embed_chunks(task.chunks or self._read_chunks(task.rows)))
        except MemoryError:
            return _report_failure(task, TOO_LARGE)

    def recover_task(self, task: Task, error: WorkerExitError) -> list[ChunkEmbedding]:
        """Return the results of a task whose process died. Each utterance is retried alone, so only the cause fails."""
        if task.chunks or len(task.rows) == 1:
            return _report_failure(task, str(error))
        results = []
        for row in task.rows:
            single_task = Task(range(row, row + 1))
            try:
                results += run_in_subprocess(self, single_task)
            except WorkerExitError as repeated_error:
                results += _report_failure(single_task, str(repeated_error))
        return results


def _estimate_cost(chunk: UtteranceChunk) -> int:
    """Return the cost of a chunk in samples, with a fixed overhead."""
    return (0 if isinstance(chunk.samples, InputError) else len(chunk.samples)) + 16000


def _report_failure(task: Task, reason: str) -> list[ChunkEmbedding]:
    rows = [chunk.row for chunk in task.chunks] or task.rows
    return [ChunkEmbedding(row, error=InputError(reason)) for row in rows]


def embed_utterances(
    model: Model, segmentation: Segmentation | None, utterances: Sequence[Utterance], nj: int | None
) -> Iterator[EmbeddingBatch | InputError]:
    """Yield, for each utterance in order, a batch of one row or the error that explains why it has no embedding."""
    job = _EmbeddingJob(model, segmentation, utterances)
    all_results = chain.from_iterable(parallel_map(job, job.iterate_tasks(), nj, job.recover_task))
    for _, group in groupby(all_results, key=lambda result: result.row):
        results = list(group)
        errors = [result.error for result in results if result.error]
        speech_results = [result for result in results if result.vector is not None]
        if errors or not speech_results:
            yield errors[0] if errors else InputError(NO_SPEECH_REASON)
            continue
        vectors = np.array([result.vector for result in speech_results])
        chunks = EmbeddingBatch.from_recordings(vectors, np.array([result.quality for result in speech_results]))
        vector = pool_chunks(chunks.vectors, chunks.seconds)
        yield EmbeddingBatch.from_recordings(vector[None], pool_quality(chunks.quality)[None])
