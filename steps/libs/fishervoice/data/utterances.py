"""The audio reader of all interfaces: from utterances, in a wav.scp or elsewhere, to samples."""

import logging
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np

from fishervoice.audio.blocks import iterate_chunks
from fishervoice.audio.reader import (
    AudioDecoder,
    open_audio,
    read_blocks,
    read_samples,
    warn_about_omitted_tracks,
)
from fishervoice.audio.wave_archives import read_wave_archive
from fishervoice.data.data_directory import DataDir, Segment, read_segments
from fishervoice.features.augmentation import augment_samples
from fishervoice.io.locations import read_locations
from fishervoice.io.specifiers import parse_rspecifier
from fishervoice.options import UnrecordedOptions
from fishervoice.utils.arrays import Array, make_keyed_rng
from fishervoice.utils.errors import TOO_LARGE, InputError, require, require_keys, warn_about
from fishervoice.utils.progress import track_progress
from fishervoice.utils.text import read_mapping

MAX_OVERSHOOT_SECONDS = 0.5  # The default of --max-overshoot in Kaldi's extract-segments.
_ROUNDING_SECONDS = 0.011  # Times are usually rounded to 10 ms.


class Utterance(NamedTuple):
    name: str
    audio: Path | str | bytes  # A str is a line of a wav.scp, and may be a pipe; bytes are a file's contents.
    segment: Segment = Segment("")
    speaker: str = ""  # From utt2spk or a directory's name; empty if unknown.
    track: int | None = None  # The audio track of a container, where the user chose one.


def list_utterances(data: DataDir) -> list[Utterance]:
    """Return the utterances sorted by recording and time, with any channel from reco2file_and_channel."""
    require_keys(data.wav, (segment.recording for segment in data.segments.values()), "wav.scp", "recording")
    utterances = []
    channels = data.channels
    for key in data.sort_by_recording(data.segments or data.wav):
        segment = data.get_segment(key).with_default_channel(channels.get(data.get_segment(key).recording))
        utterances.append(Utterance(key, data.wav[segment.recording], segment, data.utt2spk.get(key, "")))
    return utterances


class UtteranceChunk(NamedTuple):
    row: int  # The utterance's index in the caller's list.
    utterance: Utterance
    samples: Array | InputError


def require_within_recording(segment_name: str, end: float, recording_seconds: float) -> None:
    """Raise InputError if a segment reaches more than MAX_OVERSHOOT_SECONDS past the end of its recording."""
    require(
        end <= recording_seconds + MAX_OVERSHOOT_SECONDS,
        f"{segment_name} reaches {end:g} s, but the audio ends at {recording_seconds:.2f} s and the tolerance is "
        f"{MAX_OVERSHOOT_SECONDS} s; correct the file segments, whose times are in seconds",
    )


def _read_chunks(
    decoder: AudioDecoder, utterance: Utterance, rate: float, max_seconds: float
) -> Iterator[Array | InputError]:
    """Yield the utterance's samples in chunks of up to `max_seconds`.

    If the segment overshoots the recording, an error replaces the last chunk, and other segments remain readable.
    """
    _, start, end, channel = utterance.segment
    chunk_length = max_seconds * rate
    chunks: Iterable[Array]
    if math.isinf(max_seconds):
        chunks = [read_samples(decoder, rate, channel, start, end)]
    else:
        chunk_length = round(chunk_length)
        chunks = iterate_chunks(read_blocks(decoder, rate, channel, start, end), chunk_length, chunk_length)
    sample_count = 0
    for samples in chunks:
        sample_count += len(samples)
        is_last_chunk = len(samples) < chunk_length
        # The length of compressed audio costs a full decode, so it is needed only after a short read.
        if is_last_chunk and (not sample_count or start + sample_count / rate < (end or 0) - _ROUNDING_SECONDS):
            try:
                require_within_recording(f"segment {utterance.name}", end or start, decoder.frames / decoder.samplerate)
            except InputError as error:
                yield error
                return
        if len(samples) or not sample_count:
            yield samples


def read_utterance_chunks(
    utterances: Iterable[Utterance],
    rate: float,
    check: Callable[[AudioDecoder], None] = lambda decoder: None,
    max_seconds: float = math.inf,
) -> Iterator[UtteranceChunk]:
    """Yield each utterance's samples at `rate` Hz in chunks of up to `max_seconds`, or the error that it caused.

    Consecutive utterances of a recording share one decoder, which `check` may reject by raising InputError.
    """
    for (audio, track), group in groupby(enumerate(utterances), key=lambda entry: (entry[1].audio, entry[1].track)):
        pending = deque(UtteranceChunk(row, utterance, np.zeros(0)) for row, utterance in group)
        try:
            with open_audio(audio, track) as decoder:
                check(decoder)
                warn_about_omitted_tracks(decoder, pending[0].utterance.segment.recording or pending[0].utterance.name)
                while pending:
                    utterance = pending[0].utterance
                    for index, samples in enumerate(_read_chunks(decoder, utterance, rate, max_seconds)):
                        is_whole = index == 0 and (isinstance(samples, InputError) or len(samples) < max_seconds * rate)
                        # Augmented copies of a segment are decoded once.
                        while is_whole and len(pending) > 1 and pending[1].utterance.segment == utterance.segment:
                            yield pending.popleft()._replace(samples=samples)
                        yield pending[0]._replace(samples=samples)
                    pending.popleft()
        except (InputError, MemoryError) as cause:
            error = cause if isinstance(cause, InputError) else InputError(TOO_LARGE)
            yield from [chunk._replace(samples=error) for chunk in pending]


def read_utterance_samples(utterances: Iterable[Utterance], rate: float) -> Iterator[Array]:
    """Yield each utterance's samples, and raise InputError for the first that cannot be read."""
    for _, utterance, samples in read_utterance_chunks(utterances, rate):
        if isinstance(samples, InputError):
            raise InputError(f"{utterance.name}: {samples}")
        yield samples


@dataclass(frozen=True)
class AudioOptions(UnrecordedOptions):
    segments: Annotated[str, "a segments file; wav.scp is then keyed by recording"] = ""
    reco2file_and_channel: Annotated[str, "a file that names side A or B of two-channel recordings"] = ""
    utt2degrade: Annotated[str, "lines of `utterance seed`: a seed over 0 simulates another session"] = ""
    channel: Annotated[int, "channel to read, from 0; -1 for the first, or for the mix"] = -1
    track: Annotated[int | None, "audio track of a container, from 0; without it, each track is a channel"] = None
    mix_channels: Annotated[bool, "where no channel is named, average them all"] = False
    allow_downsample: Annotated[bool, "accept audio at a higher rate"] = False
    allow_upsample: Annotated[bool, "accept audio at a lower rate"] = False


def _require_compatible_audio(expected_rate: float, options: AudioOptions, decoder: AudioDecoder) -> None:
    actual_rate = decoder.samplerate
    require(options.channel < decoder.channels, f"no channel {options.channel}; count from 0")
    if actual_rate > expected_rate and not options.allow_downsample:
        raise InputError(
            f"the audio is at {actual_rate} Hz, not {expected_rate:g}; set --sample-frequency or --allow-downsample"
        )
    if actual_rate < expected_rate and not options.allow_upsample:
        raise InputError(
            f"the audio is at {actual_rate} Hz, but the features need {expected_rate:g} and their upper bands would "
            "be empty; "
            f"set --sample-frequency={actual_rate}, or use the telephone settings"
        )


def _list_table_utterances(wav_rspecifier: str, options: AudioOptions) -> tuple[Iterable[Utterance], int]:
    """Return the table's utterances and their number, which is 0 for an archive because it has no index."""
    is_scp, name, _ = parse_rspecifier(wav_rspecifier)
    if not is_scp:
        require(not (options.segments or options.reco2file_and_channel), f"'{wav_rspecifier}' is no list; give an scp")
        return (Utterance(key, wave, Segment(key)) for key, wave in read_wave_archive(name)), 0
    data = DataDir(read_locations(name), segments=read_segments(options.segments) if options.segments else {})
    require(data.segments if options.segments else data.wav, f"{options.segments or name} is empty; list some audio")
    if options.reco2file_and_channel:
        data.extras["reco2file_and_channel"] = read_mapping(options.reco2file_and_channel)
    utterances = list_utterances(data)
    return utterances, len(utterances)


def read_table_chunks(
    wav_rspecifier: str, rate: float, options: AudioOptions, max_seconds: float
) -> Iterator[tuple[str, Array]]:
    """Yield each chunk's key and samples, with the binaries' options applied."""
    listed_utterances, count = _list_table_utterances(wav_rspecifier, options)
    permissive = parse_rspecifier(wav_rspecifier).permissive
    seeds = read_mapping(options.utt2degrade) if options.utt2degrade else {}
    require(all(map(str.isdecimal, seeds.values())), f"{options.utt2degrade} needs lines of `utterance seed`")
    default_channel = None if options.mix_channels else 0
    channel = options.channel if options.channel >= 0 else default_channel
    utterances = (
        utterance._replace(segment=utterance.segment.with_default_channel(channel), track=options.track)
        for utterance in listed_utterances
    )
    missing_seconds: dict[str, float] = {}  # By segment, beyond the end of the audio.
    chunks = read_utterance_chunks(utterances, rate, partial(_require_compatible_audio, rate, options), max_seconds)
    for _, (key, _, segment, *_), samples in track_progress(chunks, count):
        if isinstance(samples, InputError):
            require(permissive, f"recording {segment.recording}: {samples}")
            logging.warning("skipped, as the flag p asks: recording %s: %s", segment.recording, samples)
            continue
        if segment.end or (segment.start and not len(samples)):
            missing_seconds[key] = (
                missing_seconds.get(key, (segment.end or math.inf) - segment.start) - len(samples) / rate
            )
        seed = int(seeds.get(key, 0))
        yield key, augment_samples(samples, rate, make_keyed_rng(key, seed)) if seed else samples
    overruns = [key for key, seconds in missing_seconds.items() if seconds > _ROUNDING_SECONDS]
    warn_about(overruns, "segment", "overrun their recording and were truncated")


def read_utterances(wav_rspecifier: str, rate: float, options: AudioOptions) -> Iterator[tuple[str, Array]]:
    """Yield each utterance's key and all of its samples."""
    return read_table_chunks(wav_rspecifier, rate, options, math.inf)
