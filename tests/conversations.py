"""Conversations spliced from single-speaker recordings, and their diarization error by pyannote.metrics."""

import numpy as np
from pyannote.core import Annotation, Timeline
from pyannote.core import Segment as Span
from pyannote.metrics.diarization import DiarizationErrorRate

from fishervoice.audio.reader import open_audio, read_samples
from fishervoice.utils.text import read_rows


def _read_trimmed(path):
    """Return the samples without leading and trailing 10 ms frames that are over 30 dB below the loudest."""
    with open_audio(path) as decoder:
        samples = read_samples(decoder, 16000)
    frames = samples[: len(samples) // 160 * 160].reshape(-1, 160).std(1)
    loud = np.flatnonzero(frames > frames.max() / 10**1.5)
    return samples[160 * loud[0] : 160 * (loud[-1] + 1)]


def splice_conversation(recordings_by_speaker, seconds, rng):
    """Return samples and a reference: turns of 2 to 15 s in random order, with gaps of up to 0.6 s and no repeats."""
    remaining_paths = {speaker: list(rng.permutation(paths)) for speaker, paths in recordings_by_speaker.items()}
    parts = []
    reference = Annotation()
    now = 0
    last = None
    while now < seconds and (
        choices := [speaker for speaker, paths in remaining_paths.items() if paths and speaker != last]
    ):
        last = choices[rng.integers(len(choices))]
        turn = _read_trimmed(remaining_paths[last].pop())[: int(16000 * rng.uniform(2, 15))]
        reference[Span(now, now + len(turn) / 16000)] = last
        parts += [turn, rng.normal(0, 3, rng.integers(9600)).astype("f")]
        now += (len(turn) + len(parts[-1])) / 16000
    return np.concatenate(parts) / 32768, reference


def read_rttm(path):
    annotations = {}
    for number, (_, fields) in enumerate(read_rows(path)):
        start, length = map(float, fields[3:5])
        annotations.setdefault(fields[1], Annotation())[Span(start, start + length), number] = fields[7]
    return annotations


class DerAccumulator:
    """Accumulates DER, with a collar of 0.25 s on each side of a boundary and with overlapping speech scored."""

    def __init__(self):
        self.metric = DiarizationErrorRate(collar=0.5)

    def add(self, reference, turns, seconds):
        hypothesis = Annotation()
        for start, end, speaker in turns:
            hypothesis[Span(start, end)] = speaker
        return 100 * self.metric(reference, hypothesis, uem=Timeline([Span(0, seconds)]))

    def to_percentages(self, part=None):
        return 100 * (self.metric[part] / self.metric["total"] if part else abs(self.metric))
