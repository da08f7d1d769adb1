"""Stage 1's --vad."""

from pathlib import Path

import numpy as np
import pytest

import protocols
from fishervoice.corpora.files import find_files
from helpers import (
    assert_model_reproduces_recipe,
    load_table,
    run_failing_line,
    run_line,
    run_quickstart,
    write_audio,
    write_file,
)


@pytest.fixture
def speech_after_tone(test_data):
    """The data directory `data`, with one recording: two seconds of a tone, then speech."""
    speech = protocols.read_samples_16k(find_files(test_data / "corpora/librispeech_sample/test")[0])
    write_audio(Path("a.wav"), np.append(protocols.make_tone(2, 440, 480), speech) / 32768)
    write_file(Path("data/wav.scp"), "a a.wav\n")


@pytest.mark.parametrize("model_set", ["segmentation"], indirect=True)
@pytest.mark.parametrize(("vad", "accepted_tone_fraction"), [("energy", 1), ("detector", 0), ("segmentation", 0)])
def test_only_energy_vad_accepts_tone(model_set, speech_after_tone, vad, accepted_tone_fraction):
    run_line(f"01_make_feats.sh --vad {vad} data out")
    is_speech = load_table("scp:out/vad.scp")["a"]
    assert is_speech[:180].mean() == accepted_tone_fraction
    assert is_speech[200:].mean() > 0.5


def test_acc_stats_rejects_features_with_other_vad(speech_after_tone):
    for vad in ("energy", "detector"):
        run_line(f"01_make_feats.sh --vad {vad} data {vad}")
    run_line("02_add_deltas.sh deltas")
    run_line("03_train_ubm.sh --num-gauss 2 deltas detector ubm")
    assert "--vad" in run_failing_line("04_acc_stats.sh ubm energy stats")


def test_make_feats_rejects_unknown_vad(speech_after_tone):
    assert "expected energy, detector" in run_failing_line("01_make_feats.sh --vad other data out")


def test_exported_model_keeps_its_vad(synthetic_corpus):
    run_quickstart("work", f"--corpus {synthetic_corpus} --systems original --set 1.vad=detector --export-dir model")
    assert_model_reproduces_recipe("model", "work/runs/01.vad=detector", "original")
