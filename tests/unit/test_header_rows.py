"""A row of column names is skipped, and a data row that resembles one is not."""

from pathlib import Path

import pytest

from fishervoice.data.data_directory import DataDir
from fishervoice.data.trials import read_no_speech, read_trials
from fishervoice.utils.text import read_mapping
from helpers import write_file


@pytest.mark.parametrize(
    "header", ["utt spk", "Utterance_ID\tspeaker", "#utt speaker", "file label", "# Speakers\n\nutt spk"]
)
def test_data_dir_skips_header_rows(header):
    write_file(Path("data/wav.scp"), "utt path\na a.wav\n")
    write_file(Path("data/utt2spk"), f"{header}\na ann\n")
    assert DataDir.read("data").utt2spk == {"a": "ann"}


@pytest.mark.parametrize("key", ["test", "utt", "audio", "recording"])
def test_data_dir_keeps_first_row_whose_key_has_audio(key):
    write_file(Path("data/wav.scp"), f"{key} first.wav\nz z.wav\n")
    write_file(Path("data/utt2spk"), f"{key} speaker\nz ann\n")
    assert DataDir.read("data").utt2spk == {key: "speaker", "z": "ann"}


def test_read_mapping_keeps_test_speaker_without_other_tables():
    assert read_mapping(write_file(Path("labels"), "test speaker\nz ann\n")) == {"test": "speaker", "z": "ann"}


def test_read_trials_keeps_first_row_whose_model_recurs():
    assert len(read_trials(write_file(Path("trials"), "model test target\nmodel other nontarget\n"))) == 2


def test_read_trials_skips_header_row():
    assert len(read_trials(write_file(Path("trials"), "model test target\nann a target\nann b nontarget\n"))) == 2


def test_read_no_speech_keeps_first_row():
    write_file(Path("scores.no_speech"), "utterance test\n")
    assert read_no_speech("scores") == ([], ["test"])
