"""The scripts that train the shipped models and a network on open corpora, each on small corpora."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest

import fishervoice
import protocols
from fishervoice.corpora.files import find_files
from fishervoice.model_io.kaldi_models import read_array
from fishervoice.model_io.networks import read_vad
from helpers import (
    ROOT,
    run_command,
    run_line,
    write_audio,
    write_file,
)


def write_small_corpora(samples):
    """In the layouts of speechocean762, LibriSpeech and Common Voice, with six training speakers each."""
    speaker_files = [
        find_files(directory)[:3] for directory in sorted((samples / "librispeech_sample/train").iterdir())
    ]
    for number, paths in enumerate(speaker_files[:8]):
        for subset, path in product(["some"] if number < 6 else ["test-clean", "dev-clean"], paths):
            write_file(Path("LibriSpeech", subset, path.name), path.read_bytes())
    gender_lines = [f"{paths[0].name.split('-')[0]} | F\n" for paths in speaker_files[:8]]
    write_file(Path("LibriSpeech/SPEAKERS.TXT"), "".join(gender_lines))
    for part, speakers in ("train", speaker_files[8:14]), ("test", speaker_files[14:16]):
        keys = {path.stem: path for paths in speakers for path in paths}
        write_file(Path("so", part, "wav.scp"), "".join(f"{key} {path}\n" for key, path in keys.items()))
        write_file(Path("so", part, "utt2spk"), "".join(f"{key} {key.split('-')[0]}\n" for key in keys))
    for language, speakers in ("aa", speaker_files[16:22]), ("bb", speaker_files[22:24]):
        paths = [
            write_file(Path("cv", language, "clips", path.name), path.read_bytes())
            for paths in speakers
            for path in paths
        ]
        rows = "".join(f"id{path.name.split('-')[0]}\t{path.name}\n" for path in paths)
        write_file(Path("cv", language, "validated.tsv"), "client_id\tpath\n" + rows)
    return speaker_files[24:26]


@pytest.mark.long
def test_train_shipped_models_runs_on_small_corpora(test_data, campp):
    first, second = write_small_corpora(test_data / "corpora")
    write_audio(Path("noises/a.wav"), protocols.make_ring_tone() / 32768)
    corpora = "--speechocean", "so", "--librispeech", "LibriSpeech", "--librispeech-sets", "some", "--commonvoice", "cv"
    sizes = "--noises", "noises", "--num-panels", "3,3,3"
    run_command("train_shipped_models.sh", *corpora, *sizes, "--systems", "wideband,neural", "work")
    same, other = fishervoice.verify(first[0], [first[1], second[0]], model=Path("work/models/wideband")).verdicts
    assert same.llr > other.llr
    assert read_array("work/models/neural/calibration.mat", 2).shape == (9, 7)


def write_common_voice_clips(samples):
    """Write labeled speakers in other/{train,dev}, and the later clips of the training speakers in unlabeled/."""
    for index, directory in enumerate(sorted((samples / "librispeech_sample/train").iterdir())[26:33]):
        speaker_directory = Path("other", "train" if index < 4 else "dev", f"other{index}")
        for take, path in enumerate(find_files(directory)[:5]):
            destination = Path("unlabeled") if index < 4 and take > 2 else speaker_directory
            write_file(destination / f"common_voice_en_{1000 * index + take}.opus", path.read_bytes())


@pytest.mark.long
def test_train_open_network_runs_on_small_corpora(test_data):
    first, second = write_small_corpora(test_data / "corpora")
    write_common_voice_clips(test_data / "corpora")
    long_chapter = next(Path("LibriSpeech/dev-clean").iterdir())  # Stage 0 needs a chapter of 60 s.
    write_audio(long_chapter, np.resize(protocols.read_samples_16k(long_chapter), 60 * 16000) / 32768, format="FLAC")
    small_network = "--stem-channels=4\n--channels=16\n--num-steps=4\n--batch-size=8\n"
    settings = (ROOT / "conf/open_network.conf").read_text()
    write_file(Path("small.conf"), f"{settings}\n[03_train_network]\n{small_network}")
    corpora = "--speechocean so --librispeech LibriSpeech --librispeech-sets some --commonvoice cv --speakers other"
    sizes = "--num-scenes 32 --num-sounds 4 --num-trial-sets 2 --settings small.conf"
    run_line(f"train_open_network.sh {corpora} --unlabeled unlabeled {sizes} work")
    assert len(read_vad(Path("work/detector.ark")).layers) == 7
    assert "data/train_and_clips" in Path("work/exp/network/log/03_train_network/train.1.log").read_text()
    assert fishervoice.embed([first[0], second[0]], model=Path("work/model")).vectors.shape == (2, 192)
