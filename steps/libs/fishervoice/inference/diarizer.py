"""The diarization pipeline on a model and on chunks of audio. The recipe's binaries and the command both call it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from fishervoice.audio.blocks import iterate_chunks
from fishervoice.audio.reader import (
    get_stated_seconds,
    open_audio,
    read_blocks,
    require_rate,
    warn_about_omitted_tracks,
)
from fishervoice.backend.embedding_batch import EmbeddingBatch
from fishervoice.clustering.stopping import SpeakerCountRange
from fishervoice.data.recordings import DiarizationInput
from fishervoice.data.utterances import require_within_recording
from fishervoice.diarization.activities import CHUNK_FRAMES, OVERLAP_FRAMES, Segmenter, Window, select_speaker_frames
from fishervoice.diarization.labels import label_by_matching, label_by_vbx
from fishervoice.diarization.turns import Turn, find_turns, renumber_speakers
from fishervoice.inference.model import Model
from fishervoice.inference.recording import Recording
from fishervoice.utils.arrays import Array
from fishervoice.utils.parallel import parallel_map
from fishervoice.utils.progress import track_progress
from fishervoice.vad.detector import VAD_SHIFT_SECONDS, compute_frame_times

Method = Literal["matching", "vbx"]


class RecordingChunk(NamedTuple):
    start: int  # In VAD frames.
    samples: Array
    rate: int

    @property
    def is_last(self) -> bool:
        """Whether this is the last chunk, which also has the windows that begin in its overlap."""
        return len(self.samples) < round((CHUNK_FRAMES + OVERLAP_FRAMES) * VAD_SHIFT_SECONDS * self.rate)


class DiarizedRecording(NamedTuple):
    turns: list[Turn]
    speakers: EmbeddingBatch  # Row 0 is speaker 1.
    seconds: float


def read_chunks(recording_input: DiarizationInput, rate: int, min_rate: int = 0) -> Iterator[RecordingChunk]:
    """Yield the recording's overlapping chunks at `rate` Hz. Audio below `min_rate` Hz is rejected."""
    with open_audio(recording_input.audio, recording_input.track) as decoder:
        require_rate(decoder.samplerate, min_rate)
        warn_about_omitted_tracks(decoder, recording_input.name)
        hop_samples = round(CHUNK_FRAMES * VAD_SHIFT_SECONDS * rate)
        chunk_samples = round((CHUNK_FRAMES + OVERLAP_FRAMES) * VAD_SHIFT_SECONDS * rate)
        chunks = iterate_chunks(read_blocks(decoder, rate, recording_input.channel), hop_samples, chunk_samples)
        chunk_count = int(get_stated_seconds(decoder) / VAD_SHIFT_SECONDS - OVERLAP_FRAMES) // CHUNK_FRAMES + 1
        for index, samples in enumerate(track_progress(chunks, max(chunk_count, 1), "minutes")):
            yield RecordingChunk(index * CHUNK_FRAMES, samples, rate)
        if recording_input.speech is not None:
            last_time = recording_input.speech[np.isfinite(recording_input.speech)].max(initial=0)
            require_within_recording("a segment", last_time, decoder.frames / decoder.samplerate)


def find_windows(chunk: RecordingChunk, segmenter: Segmenter, oracle_regions: Array | None) -> list[Window]:
    """Return the windows that begin in the chunk. `oracle_regions` has a row of (start, end) seconds per region."""
    oracle_mask = None
    if oracle_regions is not None:
        times = chunk.start * VAD_SHIFT_SECONDS + compute_frame_times(len(chunk.samples), chunk.rate)
        starts, ends = np.sort(oracle_regions, axis=0).T
        oracle_mask = np.searchsorted(starts, times) > np.searchsorted(ends, times)
    return list(segmenter(chunk.samples, chunk.rate, chunk.start, oracle_mask))


def embed_segments(chunk: RecordingChunk, model: Model, segments: Iterable[Array]) -> EmbeddingBatch:
    """Return a row per segment, which is an array of the recording's VAD frames. One that is too short gets zeros."""
    spans = (frames - chunk.start for frames in segments)
    recordings = list(Recording.from_spans(model.requantize_samples(chunk.samples), model.extractor.pipelines, spans))
    return EmbeddingBatch.from_recordings(
        model.extractor(recordings), np.array([recording.quality for recording in recordings])
    )


def label_speakers(
    windows: Sequence[Window], embeddings: EmbeddingBatch, model: Model, method: Method, bounds: SpeakerCountRange
) -> Array:
    """Return the speaker index, or -1, of each local speaker."""
    if not embeddings.seconds.any():
        return np.zeros(len(embeddings.counts), int)
    label_windows = label_by_vbx if method == "vbx" else label_by_matching
    return label_windows(windows, embeddings, model.compute_llr_factors, bounds, model.require_back_end().llr_bias)


def get_default_max_pause(method: Method) -> float:
    """Return the longest pause within a turn, in seconds. The VAD misses more of a turn than the network does."""
    return 1.0 if method == "vbx" else 0.5


def diarize_recording(
    recording_input: DiarizationInput, model: Model, segmenter: Segmenter, bounds: SpeakerCountRange, nj: int | None = 1
) -> DiarizedRecording:
    """Return the recording's turns and speakers, from one pass over the audio, which is never in memory at once."""

    def process_chunk(chunk: RecordingChunk) -> tuple[list[Window], list[EmbeddingBatch], float]:
        chunk_windows = find_windows(chunk, segmenter, recording_input.speech)
        segments = [frames for window in chunk_windows for frames in select_speaker_frames(window)]
        end_seconds = chunk.start * VAD_SHIFT_SECONDS + len(chunk.samples) / chunk.rate
        return chunk_windows, [embed_segments(chunk, model, segments)] if segments else [], end_seconds

    windows = list[Window]()
    batches = list[EmbeddingBatch]()
    duration = 0.0
    chunks = read_chunks(recording_input, model.rate, model.min_rate)
    for chunk_windows, chunk_batches, end_seconds in parallel_map(process_chunk, chunks, nj):
        windows += chunk_windows
        batches += chunk_batches
        duration = end_seconds
    if not batches:
        return DiarizedRecording([], EmbeddingBatch.concatenate([]), duration)
    embeddings = EmbeddingBatch.concatenate(batches)
    del batches  # Frees a copy of all embeddings.

    method: Method = "matching" if segmenter.network else "vbx"
    labels = label_speakers(windows, embeddings, model, method, bounds)
    max_pause = get_default_max_pause(method) if recording_input.speech is None else 0
    turns, speaker_labels = renumber_speakers(find_turns(windows, labels, max_pause))
    if not turns:
        return DiarizedRecording([], EmbeddingBatch.concatenate([]), duration)
    speakers = embeddings.pool_groups(np.flatnonzero(labels == label) for label in speaker_labels)
    # Windows overlap, so a speaker's pooled duration is capped at that of the turns.
    turn_seconds = np.bincount([turn.speaker - 1 for turn in turns], [turn.end - turn.start for turn in turns])
    np.minimum(speakers.seconds, turn_seconds, out=speakers.seconds)
    return DiarizedRecording(turns, speakers, duration)
