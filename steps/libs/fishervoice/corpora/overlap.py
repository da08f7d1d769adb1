"""Checks that the training and test sets share no speaker and no audio."""

import math
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import TypeVar

from fishervoice.audio.reader import AudioDecoder, open_audio, read_samples
from fishervoice.data.data_directory import DataDir, Segment
from fishervoice.data.utterances import list_utterances
from fishervoice.utils.arrays import Array, batched
from fishervoice.utils.errors import InputError, require, summarize_keys
from fishervoice.utils.parallel import parallel_map
from fishervoice.utils.progress import track_progress
from fishervoice.utils.streams import is_pipe

Key = TypeVar("Key")
_EXCERPT_SECONDS = 0.25


def find_overlapping_pairs(spans: Iterable[tuple[Segment, Key]]) -> Iterator[tuple[Key, Key]]:
    """Yield the key pairs of segments in one channel of one recording that overlap by half of the shorter or more."""
    open_spans: list[tuple[Segment, Key]] = []
    for span, key in sorted(spans, key=lambda entry: entry[0][:2]):
        open_spans = [
            (other, other_key)
            for other, other_key in open_spans
            if other.recording == span.recording and (other.end or math.inf) > span.start
        ]
        for other, other_key in open_spans:
            ends = span.end or math.inf, other.end or math.inf
            is_overlap_large = 2 * (min(ends) - span.start) >= min(ends[0] - span.start, ends[1] - other.start)
            if is_overlap_large and (span.channel == other.channel or None in (span.channel, other.channel)):
                yield other_key, key
        open_spans.append((span, key))


def _read_excerpt(decoder: AudioDecoder, start: float) -> Array:
    return read_samples(decoder, decoder.samplerate, None, start, start + _EXCERPT_SECONDS)


def _hash_audio_start(audio: str) -> int:
    """Return a checksum of the start of the audio, which is equal for lossless copies; 0 for a
    pipe, which is not run.
    """
    if not is_pipe(audio):
        with suppress(InputError), open_audio(audio) as decoder:
            return zlib.crc32(_read_excerpt(decoder, 0).tobytes())
    return 0


def _fingerprint_audio(audio: str) -> str:
    """Return a fingerprint from the length and a central excerpt. Silent files and pipes get their names instead."""
    if is_pipe(audio):
        return audio
    with suppress(InputError), open_audio(audio) as decoder:
        excerpt = _read_excerpt(decoder, decoder.frames / decoder.samplerate / 2)
        if len(excerpt) >= _EXCERPT_SECONDS * decoder.samplerate / 2 and excerpt.min() < excerpt.max():
            return f"{decoder.frames} {zlib.crc32(excerpt.tobytes())}"
    return os.path.realpath(audio)


def _map_files(function: Callable[[str], Key], files: list[str], nj: int) -> dict[str, Key]:
    batch_results = parallel_map(lambda batch: list(map(function, batch)), batched(files, 128), nj)
    return dict(
        zip(files, track_progress(chain.from_iterable(batch_results), len(files), "comparing audio"), strict=True)
    )


def _fingerprint_candidates(first: set[str], second: set[str], nj: int) -> dict[str, str]:
    """Return the fingerprints of the files whose start equals that of a file in the other set."""
    start_checksums = _map_files(_hash_audio_start, sorted(first | second), nj)
    shared_checksums = {start_checksums[audio] for audio in first} & {start_checksums[audio] for audio in second}
    return _map_files(
        _fingerprint_audio, [audio for audio, checksum in start_checksums.items() if checksum in shared_checksums], nj
    )


def require_disjoint(train: DataDir, test: DataDir, names: str, nj: int) -> None:
    """Raise InputError if the sets share a speaker or audio. `names` names both sets in the message."""
    shared_speakers = set(train.utt2spk.values()) & set(test.utt2spk.values())
    require(
        not shared_speakers,
        f"{summarize_keys(shared_speakers, 'speaker')} are in both {names}, which would bias every metric; "
        "keep each in one set, or rename them if they are different people",
    )
    utterance_sets = [list_utterances(data) if data.wav else [] for data in (train, test)]
    train_audio, test_audio = ({str(utterance.audio) for utterance in utterances} for utterances in utterance_sets)
    identities = _fingerprint_candidates(train_audio, test_audio, nj)
    spans = (
        (utterance.segment._replace(recording=identities[str(utterance.audio)]), (set_index, utterance.name))
        for set_index, utterances in enumerate(utterance_sets)
        for utterance in utterances
        if str(utterance.audio) in identities
    )
    duplicate_pairs = {
        f"{min(pair)[1]} = {max(pair)[1]}" for pair in find_overlapping_pairs(spans) if pair[0][0] != pair[1][0]
    }
    require(
        not duplicate_pairs,
        f"the same audio is in both {names}: {summarize_keys(duplicate_pairs, 'pair')}. That would bias every metric; "
        "keep each recording in one set",
    )
