"""Protocol G: `fishervoice diarize` with each set of networks beside sherpa-onnx, on one thread.

It also diarizes long spliced conversations.

example: . ./path.sh; python3 tests/benchmarks/diarization.py --peer="PYTHON sherpa_diarize.py" networks ami voxconverse
"""

import shlex
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import soundfile
from timing import ROOT, print_heading, print_row, time_command

from fishervoice.audio.reader import read_audio_info
from fishervoice.corpora.files import find_files
from fishervoice.data.rttm import read_rttm, write_rttm
from fishervoice.evaluation.diarization import DerOptions, score_recordings, sum_errors
from fishervoice.workflow.program import run

sys.path.append(str(ROOT / "tests"))
from conversations import splice_conversation

TIERS = {"networks": ("speaker", "segmentation"), "segmentation": ("segmentation",), "offline": ()}


def write_spliced(speakers, out, count):
    """Write conversations of up to ten minutes, among two to five speakers, each from their longest chapter."""
    rng = np.random.default_rng(0)
    longest = {speaker.name: max(map(find_files, speaker.iterdir()), key=len) for speaker in speakers}
    out.mkdir()
    for number in range(count):
        chosen = rng.choice(sorted(longest), 2 + number % 4, replace=False)
        samples, reference = splice_conversation({name: longest[name] for name in chosen}, 600, rng)
        soundfile.write(out / f"conversation{number}.wav", samples, 16000)
        turns = [(*span, label) for span, _, label in reference.itertracks(yield_label=True)]
        write_rttm(out / f"conversation{number}.rttm", {f"conversation{number}": turns})
    return out


def benchmark_system(name, corpus, command, out):
    audio = find_files(corpus)
    reference = read_rttm(find_files(corpus, [".rttm"]))
    seconds = time_command(f"{command} {shlex.join(map(str, audio))}").seconds
    hypothesis = read_rttm(find_files(out, [".rttm"]))
    errors = sum_errors(score_recordings(reference, hypothesis, None, DerOptions()).values()).to_percentages()
    counts = [
        [len({turn.speaker for turn in turns.get(key, ())}) for turns in (reference, hypothesis)] for key in reference
    ]
    correct_count = sum(a == b for a, b in counts)
    speed = sum(read_audio_info(path).seconds for path in audio) / seconds
    print_row(
        corpus.name, name, *(f"{error:.1f}" for error in errors), f"{correct_count} of {len(counts)}", f"{speed:.1f}"
    )


def main(
    networks: Annotated[Path, "from `fishervoice download`"],
    corpora: Annotated[list[Path], "directories of 16 kHz audio with RTTMs"],
    *,
    peer: Annotated[str, "a command that takes SEGMENTATION.onnx SPEAKER.onnx OUT WAV... and writes RTTMs"] = "",
    test_clean: Annotated[Path | None, "that subset of LibriSpeech, to splice conversations from"] = None,
    tiers: Annotated[str, "which to run"] = ",".join(TIERS),
):
    print_heading(
        "Corpus", "System", "DER", "Missed", "False alarm", "Confusion", "JER", "Count right", "Times real time"
    )
    with tempfile.TemporaryDirectory() as scratch:
        corpora += [write_spliced(sorted(test_clean.iterdir()), Path(scratch, "spliced"), 4)] if test_clean else []
        for number, corpus in enumerate(corpora):
            for tier in tiers.split(","):
                networks_directory = Path(scratch, f"{tier}{number}")
                networks_directory.mkdir()
                for name in TIERS[tier]:
                    (networks_directory / f"{name}.onnx").symlink_to((networks / f"{name}.onnx").resolve())
                settings = f"FISHERVOICE_MODELS={networks_directory} HF_HOME={networks_directory} HF_HUB_OFFLINE=1"
                benchmark_system(
                    tier,
                    corpus,
                    f"{settings} fishervoice diarize --nj 1 --out {networks_directory}/out",
                    networks_directory / "out",
                )
            if peer and corpus.name != "spliced":
                files = shlex.join(str(networks / f"{name}.onnx") for name in ("segmentation", "speaker"))
                benchmark_system(
                    "sherpa-onnx", corpus, f"{peer} {files} {scratch}/peer{number}", Path(scratch, f"peer{number}")
                )


if __name__ == "__main__":
    run(main)
