"""Protocols E and F: trials in matched conditions, and speaker counting. See docs/accuracy.md.

The tones, music, room, noise and codecs here are generated differently from those that the models are trained on.
"""

from itertools import product
from pathlib import Path

import numpy as np
from scipy import signal

import fishervoice
from fishervoice.corpora.files import find_files
from fishervoice.corpora.simulation.channels import RATE, apply_codec
from fishervoice.data.utterances import Utterance, read_utterance_samples
from fishervoice.evaluation.clustering import Contingency
from fishervoice.utils.arrays import encode_labels
from fishervoice.vad.detector import compute_frame_times

SIDE_SECONDS = 6


def read_samples_16k(path):
    return next(read_utterance_samples([Utterance(str(path), Path(path))], RATE))


def make_tone(seconds, *hertz):
    return 8000 * np.mean(np.sin(2 * np.pi * np.outer(hertz, np.arange(int(seconds * RATE)) / RATE)), axis=0)


def make_ring_tone():
    return np.tile(np.concatenate([make_tone(1, 440, 480), np.zeros(RATE // 2)]), 2)


def add_hum(samples, decibels):
    """Return the samples plus mains hum of 60 Hz and two harmonics, whose power is that much above theirs."""
    hum = make_tone(len(samples) / RATE + 1, 60, 60, 60, 120, 180)[: len(samples)]
    return (samples + hum * samples.std() / hum.std() * 10 ** (decibels / 20)).astype(np.float32)


def read_meetings(directory):
    """Return each recording's samples, and a mask of its 10 ms frames that reference.rttm marks as speech."""
    turns = [line.split() for line in (directory / "reference.rttm").read_text().splitlines()]
    recordings = []
    for path in find_files(directory):
        samples = read_samples_16k(path)
        times = compute_frame_times(len(samples), RATE)
        spans = [(float(turn[3]), float(turn[3]) + float(turn[4])) for turn in turns if turn[1] == path.stem]
        recordings.append((samples, np.any([(times >= start) & (times < end) for start, end in spans], axis=0)))
    return recordings


def make_plucked_music(seconds, rng):
    """Return plucked strings, by Karplus and Strong's method, over a sustained bass."""
    music = np.zeros(int((seconds + 1) * RATE))
    for start in range(0, int(seconds * RATE), RATE // 4):
        period = round(RATE / 220 / 2 ** (rng.choice([0, 3, 5, 7, 10, 12, 15]) / 12))
        burst = np.pad(rng.uniform(-1, 1, period), (0, RATE - period))
        music[start : start + RATE] += signal.lfilter([1], np.r_[1, np.zeros(period - 1), -0.498, -0.498], burst)
    return 3000 * music[: int(seconds * RATE)] / music.std() + make_tone(seconds, 110, 165, 220) / 3


def make_room_response(size=(6, 4.5, 2.8), mouth=(2, 3, 1.5), microphone=(3.6, 1.7, 1.1), reflection=0.88):
    """Return an impulse response by Allen and Berkley's image method, with a reverberation time of about 0.6 s."""
    orders = np.arange(-30, 31)
    axes = []
    for length, source, sink in zip(size, mouth, microphone, strict=True):
        axes.append(orders * length + np.where(orders % 2, length - source, source) - sink)
    distances = np.sqrt(sum(np.square(np.ix_(*axes)[axis]) for axis in range(3))).ravel()
    strengths = reflection ** sum(np.abs(np.ix_(orders, orders, orders)[axis]) for axis in range(3)).ravel() / distances
    response = np.bincount(np.rint((distances - distances.min()) / 343 * RATE).astype(int), strengths)[: RATE * 7 // 10]
    response = signal.sosfilt(signal.butter(2, 100, "high", fs=RATE, output="sos"), response)
    return response / np.linalg.norm(response)


def make_conditions(music=None, noise=None):
    """Return, by name, functions from samples to (samples, rate). Without recordings, music and noise are synthetic."""
    rng = np.random.default_rng(0)
    room = make_room_response()
    music = make_plucked_music(3, rng) if music is None else music
    noise = signal.lfilter([1], [1, -0.9], rng.normal(size=60 * RATE)) if noise is None else noise
    lowpass = signal.firwin(201, 6000, fs=RATE)

    def add_noise(samples):
        part = noise[rng.integers(len(noise) - len(samples)) :][: len(samples)]
        return samples + part * samples.std() / part.std() / 10**0.5

    changes = {
        "clean": lambda x: x,
        "beep first": lambda x: np.append(make_tone(0.5, 1000), x),
        "ring tone first": lambda x: np.append(make_ring_tone(), x),
        "music first": lambda x: np.append(music, x),
        "MP3, 24 kb/s": lambda x: apply_codec(x, RATE, format="MP3", compression_level=0.88, bitrate_mode="CONSTANT"),
        "limited to 6 kHz": lambda x: signal.convolve(x, lowpass, "same"),
        "reverberant room": lambda x: signal.fftconvolve(x, room)[: len(x)] / 2,
        "noise at 10 dB": add_noise,
    }
    condition_functions = {
        name: lambda x, change=change: (np.rint(change(x)) / 32768, RATE) for name, change in changes.items()
    }
    condition_functions["8 kHz mu-law"] = lambda x: (
        apply_codec(x, 8000, format="WAV", subtype="ULAW")[::2] / 32768,
        8000,
    )
    return condition_functions


def _read_excerpt(paths):
    parts = []
    while paths and sum(map(len, parts)) < SIDE_SECONDS * RATE:
        parts.append(read_samples_16k(paths.pop(0)))
    return np.concatenate(parts)[: SIDE_SECONDS * RATE]


def read_trial_pair(speaker, rng):
    """Return enrollment and test samples from a speaker's directory, from different chapters if it has two."""
    chapters = [list(rng.permutation(find_files(chapter))) for chapter in rng.permutation(sorted(speaker.iterdir()))]
    return _read_excerpt(chapters[0]), _read_excerpt(chapters[min(1, len(chapters) - 1)])


def compute_rates(llrs, is_target):
    """Return, in percent: false accepts at 0, non-targets over 4.6, and misses at 0.

    A pair without an LLR is a miss.
    """
    nontarget_llrs = llrs[~is_target]
    return 100 * np.mean(nontarget_llrs > 0), 100 * np.mean(nontarget_llrs > 4.6), 100 * np.mean(~(llrs[is_target] > 0))


def evaluate_matched_conditions(speakers, changes, seed=0):
    """Yield each condition's name and rates, with every speaker's enrollment against every test."""
    rng = np.random.default_rng(seed)
    is_target = np.eye(len(speakers), dtype=bool)
    sides = list(zip(*(read_trial_pair(speaker, rng) for speaker in speakers), strict=True))
    embeddings = {}
    for name, side in product(changes, (0, 1)):
        embeddings[name, side] = fishervoice.embed(map(changes[name], sides[side]))
        assert not embeddings[name, side].skipped, name
    for name in changes:
        yield name, compute_rates(fishervoice.compare(embeddings[name, 0], embeddings[name, 1]), is_target)
    for name in list(changes)[1:]:
        yield (
            f"{name}, against clean",
            compute_rates(fishervoice.compare(embeddings[name, 0], embeddings["clean", 1]), is_target),
        )


def evaluate_all_pairs(paths):
    """Return the rates of all pairs of files, which lie in their speakers' directories."""
    result = fishervoice.embed(paths)
    owners = encode_labels([Path(name).parent for name in result.names])
    llrs = fishervoice.compare(result, result)
    pairs = np.triu(~np.isnan(llrs), 1)
    return compute_rates(llrs[pairs], (owners == owners[:, None])[pairs])


def make_counting_sets(speakers, max_files, seed=0):
    """Return, by name, lists of (speaker, file)."""
    rng = np.random.default_rng(seed)
    files = [[(directory.name, path) for path in rng.permutation(find_files(directory))] for directory in speakers]
    files = [files[row] for row in rng.permutation(len(files))]
    file_counts = np.geomspace(1, max_files, len(files)).round().astype(int)
    unequal = [
        file
        for speaker_files, file_count in zip(sorted(files, key=len), file_counts, strict=True)
        for file in speaker_files[:file_count]
    ]
    sets = {
        f"{count} strangers": [speaker_files[0] for speaker_files in files[:count]] for count in (2, 10, len(files))
    }
    return sets | {"unequal shares": unequal, "each file twice": unequal * 2, "one speaker": files[0][:max_files]}


def evaluate_counting(files, *counts):
    """Yield the accuracy in percent and the number of clusters for each count; None is unknown.

    A skipped file is an error.
    """
    result = fishervoice.embed([(read_samples_16k(path) / 32768, RATE) for _, path in files])
    for count in counts:
        labels = fishervoice.cluster(result, count).labels
        clusters = np.array([labels.get(f"array{number + 1}", -1) for number in range(len(files))])
        yield Contingency(np.array([speaker for speaker, _ in files]), clusters).compute_metrics()[0], clusters.max()


def compute_accuracy(result, num_files):
    """Return the accuracy, in percent, of a clustering of files in their speakers' directories."""
    speakers = np.array([source.speaker for source in result.sources])
    return Contingency(speakers, result.clusters).compute_metrics()[0] * len(speakers) / num_files
