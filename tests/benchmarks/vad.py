"""A VAD's frame AUC on meetings, the clips in which it finds no speech, and the other sounds that it accepts.

example: . ./path.sh; python3 tests/benchmarks/vad.py "$(find-network.py detector)" ami_excerpts data/dev music
"""

import sys
from pathlib import Path
from typing import Annotated

import numpy as np
from sklearn.metrics import roc_auc_score
from timing import ROOT, print_heading, print_row

from fishervoice.corpora.files import find_files
from fishervoice.data.data_directory import DataDir
from fishervoice.data.utterances import list_utterances, read_utterance_samples
from fishervoice.model_io.networks import read_vad
from fishervoice.workflow.program import run

sys.path.append(str(ROOT / "tests"))
import protocols

RATE = protocols.RATE
HUM_DB = 15  # Above the clip's power.


def benchmark_meetings(vad, directory):
    recordings = protocols.read_meetings(directory)
    is_speech = np.concatenate([mask for _, mask in recordings])
    log_odds = np.concatenate([vad.compute_log_odds(samples, RATE) for samples, _ in recordings])
    is_accepted = np.concatenate([vad(samples, RATE) for samples, _ in recordings])
    print_row("Meetings: AUC on 10 ms frames", f"{roc_auc_score(is_speech, log_odds):.3f}")
    print_row("Meetings: speech frames missed (%)", f"{100 * np.mean(~is_accepted[is_speech]):.1f}")
    print_row("Meetings: other frames accepted (%)", f"{100 * np.mean(is_accepted[~is_speech]):.1f}")


def benchmark_clips(vad, data_dir):
    utterances = list_utterances(DataDir.read(data_dir))
    has_speech = [
        (vad(samples, RATE).any(), vad(protocols.add_hum(samples, HUM_DB), RATE).any())
        for samples in read_utterance_samples(utterances, RATE)
    ]
    for name, count in zip(("Clips", "Clips with hum"), np.sum(~np.array(has_speech), 0), strict=True):
        print_row(f"{name} without speech", f"{count} of {len(utterances)}")


def benchmark_sounds(vad, music_directory):
    rng = np.random.default_rng(0)
    sounds = {
        "Beeps": [protocols.make_tone(seconds, hertz) for seconds in (0.2, 0.5, 2) for hertz in (425, 1000, 1400)],
        "Ring tone": [protocols.make_ring_tone()],
        "Synthetic music": [protocols.make_plucked_music(10, rng) for _ in range(5)],
        "Recorded music": [protocols.read_samples_16k(path)[: 60 * RATE] for path in find_files(music_directory)],
    }
    for name, recordings in sounds.items():
        is_accepted = np.concatenate([vad(samples, RATE) for samples in recordings])
        print_row(f"{name}: frames accepted (%)", f"{100 * is_accepted.mean():.1f}")


def main(
    detector: Annotated[Path, "from train-speech-detector.py"],
    meetings: Annotated[Path, "recordings, and their reference.rttm"],
    data_dir: Annotated[Path, "clips that all have speech"],
    music: Annotated[Path, "recordings of instrumental music"],
):
    vad = read_vad(detector)
    print_heading("Measure", "Value")
    benchmark_meetings(vad, meetings)
    benchmark_sounds(vad, music)
    benchmark_clips(vad, data_dir)


if __name__ == "__main__":
    run(main)
