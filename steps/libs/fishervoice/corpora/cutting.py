"""Utterance durations, and cutting utterances into fixed-length segments."""

import math
import os

from fishervoice.audio.reader import read_audio_info
from fishervoice.data.data_directory import DataDir, Segment
from fishervoice.utils.errors import error_context
from fishervoice.utils.progress import track_progress


def measure_durations(data: DataDir) -> dict[str, float]:
    """Return each utterance's seconds, from utt2dur, segments or the audio, and store them in the data's utt2dur."""
    listed_durations = data.extras.get("utt2dur", {})
    durations = {}
    for key in track_progress(data.utt2spk, len(data.utt2spk), "durations"):
        recording, start, end, _ = data.get_segment(key)
        with error_context(f"recording {recording}"):
            durations[key] = (
                float(listed_durations[key])
                if key in listed_durations
                else (end or read_audio_info(data.wav[recording]).seconds) - start
            )
        data.set_entry("utt2dur", key, round(durations[key], 7))
    return durations


def measure_available_durations(data: DataDir) -> dict[str, float]:
    """Return what measure_durations does; or nothing, if that would run a pipe or open a missing file."""
    unmeasured = [
        key for key in data.utt2spk if key not in data.extras.get("utt2dur", {}) and not data.get_segment(key).end
    ]
    is_available = all(os.path.isfile(data.wav.get(data.get_segment(key).recording, "")) for key in unmeasured)
    return measure_durations(data) if is_available else {}


def make_closed_segments(data: DataDir) -> dict[str, Segment]:
    """Return a segment with an explicit end for each utterance, as Kaldi's validator requires."""
    segments = {key: data.get_segment(key) for key in data.utt2spk}
    open_ended = data.subset(key for key, segment in segments.items() if segment.end is None and data.has_audio(key))
    for key, seconds in measure_durations(open_ended).items():
        segments[key] = segments[key]._replace(end=segments[key].start + max(seconds, 0.001))
    return segments


def cut_utterances(
    data: DataDir, seconds: float, *, longest: float = 0, first_only: bool = False, keep_rest: bool = False
) -> DataDir:
    """Return the utterances cut into consecutive segments of `seconds`, extended up to `longest` to use a remainder.

    With `keep_rest`, the segments are about `seconds` long and cover all the audio.
    """
    extras = {name: data.extras.get(name, {}) for name in ("spk2gender", "reco2file_and_channel")}
    segmented = DataDir(data.wav, extras=extras)
    for key, duration in measure_durations(data).items():
        count = max(1, round(duration / seconds)) if keep_rest else int(duration / seconds + 1e-9)
        length = min(duration / max(count, 1), math.inf if keep_rest else longest or seconds)
        if first_only:
            count = min(count, 1)
        elif duration <= 0:
            count = 0
        source = data.get_segment(key)
        for index in range(count):
            segment_key = key if first_only else f"{key}-{index:03d}"
            start = source.start + index * length
            segmented.segments[segment_key] = Segment(source.recording, start, start + length, source.channel)
            segmented.utt2spk[segment_key] = data.utt2spk[key]
            if session := data.extras.get("utt2session", {}).get(key):
                segmented.set_entry("utt2session", segment_key, session)
    return segmented.subset(segmented.utt2spk)
