"""Network training as a stage and as the system `xvector`, and the VoxCeleb recipe on a mock of its corpora."""

import csv
import os
import re
import shlex
import signal
import subprocess
import time
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import soundfile

import fishervoice
from fishervoice.data.data_directory import DataDir
from fishervoice.io.tables import read_table
from helpers import (
    add_formatting_noise,
    assert_model_reproduces_recipe,
    read_results,
    run_command,
    run_failing_line,
    run_line,
    write_file,
)
from media import Track, encode_container
from onnx_networks import write_tiny_network

SMALL_NETWORK = {"stem-channels": 4, "channels": 32, "num-blocks": 1, "embedding-dim": 32, "batch-size": 16}
# So few steps need an easier task than the default one.
EASY_TASK = {"min-frames": 60, "max-frames": 60, "loss-scale": 10, "num-speeds": 1, "mean-normalization": "level"}
STAGE_OPTIONS = " ".join(f"--{name}={value}" for name, value in (SMALL_NETWORK | EASY_TASK).items())


def make_recipe_copy(name, directory, step_count):
    """Return the run.sh of a recipe copy that trains the small network."""
    run_command("fishervoice", "new", name, directory)
    settings = SMALL_NETWORK | EASY_TASK | {"num-steps": step_count, "learning-rate": 0.01}
    with open(directory / "conf/xvector.conf", "a") as conf:
        conf.write("\n[03_train_network]\n" + "".join(f"--{name}={value}\n" for name, value in settings.items()))
    return directory / "run.sh"


def read_curve(directory):
    with open(Path(directory, "training.tsv")) as file:
        return list(csv.DictReader(file, delimiter="\t"))


@pytest.fixture(scope="module")
def xvector_work_directory(tmp_path_factory):
    """Quickstart with the system xvector, on 30 synthetic training voices, and its exported model."""
    directory = tmp_path_factory.mktemp("xvector")
    run_line(
        "synthesize_voices.py --train-speakers=30 --test-speakers=8 --sessions=2 --utterances=2 corpus", cwd=directory
    )
    script = make_recipe_copy("quickstart", directory / "work", step_count=400)
    run_line(f"{script} --corpus corpus --systems xvector --export-dir work/model", cwd=directory)
    return directory / "work"


@pytest.fixture
def training_inputs(xvector_work_directory):
    """The data directory and the features of that training, as the stage's first two arguments."""
    return f"{xvector_work_directory}/data/xvector_train {xvector_work_directory}/exp/xvector_fbank/train"


def test_small_network_learns_synthetic_voices(xvector_work_directory):
    first_point, *_, last_point = read_curve(xvector_work_directory / "exp/xvector_network")
    assert float(last_point["dev_eer"]) < 0.7 * float(first_point["dev_eer"])
    assert read_results(xvector_work_directory)["xvector", "all", "eer"] < 15


def test_exported_xvector_reproduces_recipe(xvector_work_directory):
    assert_model_reproduces_recipe(xvector_work_directory / "model", xvector_work_directory, "xvector", tolerance=1e-3)


def test_command_takes_trained_network(xvector_work_directory):
    network = xvector_work_directory / "exp/xvector_network/final.onnx"
    assert fishervoice.embed(xvector_work_directory / "data/test", model=network).vectors.shape == (32, 32)


def test_report_shows_learning_curves(xvector_work_directory):
    _, section = (xvector_work_directory / "exp/report/index.html").read_text().split("<h2>Training</h2>")
    assert section.count("data:image/png") == 2


def kill_after_checkpoint(command_line, output_directory):
    """Run the command, and kill all of its processes once it has written a checkpoint."""
    with subprocess.Popen(shlex.split(command_line), start_new_session=True) as process:
        while process.poll() is None and not list(Path(output_directory).glob("checkpoint.*.pt")):
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.long
def test_killed_training_resumes_to_same_network(training_inputs):
    command_line = f"03_train_network.sh {STAGE_OPTIONS} --num-steps=100 {training_inputs}"
    kill_after_checkpoint(f"{command_line} resumed", "resumed")
    for directory in ("resumed", "uninterrupted"):
        run_line(f"{command_line} {directory}")
    assert re.search(r"resuming after step \d+", Path("resumed/log/03_train_network/train.1.log").read_text())
    assert Path("resumed/final.onnx").read_bytes() == Path("uninterrupted/final.onnx").read_bytes()
    assert not list(Path("resumed").glob("checkpoint*"))


@pytest.mark.long
def test_two_processes_share_the_epochs(training_inputs, xvector_work_directory):
    run_line(f"03_train_network.sh {STAGE_OPTIONS} --num-epochs=3 --num-processes=2 {training_inputs} out")
    vad = read_table(f"scp:{xvector_work_directory}/exp/xvector_fbank/train/vad.scp", "vector")
    expected_step_count = np.ceil(3 * sum(mask.sum() for _, mask in vad) / (2 * 16 * 60))
    first_point, second_point, *_, last_point = read_curve("out")
    assert int(last_point["step"]) == expected_step_count
    assert float(second_point["loss"]) < float(first_point["loss"])
    assert "training for" in Path("out/log/03_train_network/train.2.log").read_text()


def test_fine_tuning_adapts_trained_network_to_new_speakers(xvector_work_directory):
    initial_network = xvector_work_directory / "exp/xvector_network/final.onnx"
    data = xvector_work_directory / "data/xvector_dev"
    inputs = f"{data} {xvector_work_directory}/exp/xvector_fbank/dev"
    run_line(f"03_train_network.sh --init {initial_network} --num-steps=20 --batch-size=16 {inputs} out")
    before = fishervoice.embed(data, model=initial_network).vectors
    after = fishervoice.embed(data, model="out/final.onnx").vectors
    assert 0.5 < np.vecdot(before, after).mean() < 0.9999


def test_fine_tuning_rejects_features_of_other_front_end(xvector_work_directory):
    data = xvector_work_directory / "data/xvector_dev"
    run_line(f"01_make_feats.sh --type fbank {data} feats")
    initial_network = xvector_work_directory / "exp/xvector_network/final.onnx"
    message = run_failing_line(f"03_train_network.sh --init {initial_network} {data} feats out")
    assert "takes features with --num-mel-bins=80, got 40" in message


def test_fine_tuning_rejects_network_of_other_toolkit(training_inputs):
    write_tiny_network(Path("other.onnx"))
    assert "cannot be fine-tuned" in run_failing_line(f"03_train_network.sh --init other.onnx {training_inputs} out")


def test_training_rejects_too_few_speakers(xvector_work_directory):
    run_line(f"subset_data_dir.sh --first {xvector_work_directory}/data/xvector_fit 12 few")
    message = run_failing_line(f"03_train_network.sh few {xvector_work_directory}/exp/xvector_fbank/train out")
    assert "few has 3 speaker(s) with speech, and a network needs at least 4" in message


def test_training_rejects_cepstra(xvector_work_directory):
    data = xvector_work_directory / "data/xvector_dev"
    run_line(f"01_make_feats.sh --type mfcc {data} feats")
    assert "is not from 01_make_feats.sh --type fbank" in run_failing_line(f"03_train_network.sh {data} feats out")


@pytest.mark.long
def test_xvector_trains_and_applies_on_telephone_audio(synthetic_corpus, tmp_path):
    script = make_recipe_copy("quickstart", tmp_path / "work", step_count=300)
    run_line(f"{script} --corpus {synthetic_corpus} --systems xvector --sample-frequency 8000 --export-dir model")
    assert fishervoice.load_model("model").rate == 8000
    run_line(f"{script} --apply work/data/test --sample-frequency 8000")
    (applied_results,) = Path("work/exp/apply").glob("*/results.tsv")
    assert read_results(".", applied_results) == pytest.approx(read_results("work"), abs=1e-3)


def write_voxceleb_speaker(source, destination, suffix):
    """Copy a synthetic speaker's sessions as videos, and return the files' paths from the speaker on."""
    relative_paths = []
    for number, path in enumerate(sorted(source.rglob("*.wav")), 1):
        relative_paths.append(f"{destination.name}/-a_{path.parent.name}/{number:05}.{suffix}")
        content = path.read_bytes()
        if suffix == "m4a":
            content = encode_container("mp4", Track(soundfile.read(path, dtype="int16")[0], "aac"))
        write_file(destination.parent / relative_paths[-1], content)
    return relative_paths


def write_trial_list(path, audio_paths):
    pairs = combinations(audio_paths, 2)
    lines = [f"{int(first[:7] == second[:7])} {first} {second}" for first, second in pairs]
    write_file(path, add_formatting_noise("\n".join(lines)))


@pytest.fixture(scope="module")
def voxceleb(synthetic_corpus, tmp_path_factory):
    """Eight training speakers and a test speaker of VoxCeleb 2, and six speakers of VoxCeleb 1, of whom 2 are in O."""
    root = tmp_path_factory.mktemp("voxceleb")
    for number, source in enumerate(sorted((synthetic_corpus / "train").iterdir())):
        write_voxceleb_speaker(source, root / "vox2" / ("dev" if number else "test") / f"aac/id0{number:04}", "m4a")
    paths_by_speaker = [
        write_voxceleb_speaker(source, root / "vox1" / ("test" if number < 2 else "dev") / f"wav/id1{number:04}", "wav")
        for number, source in enumerate(sorted((synthetic_corpus / "test").iterdir()))
    ]
    write_trial_list(root / "vox1/meta/veri_test2.txt", np.ravel(paths_by_speaker[:2]))
    write_trial_list(root / "vox1/meta/list_test_all2.txt", np.ravel(paths_by_speaker))
    write_trial_list(root / "vox1/meta/list_test_hard2.txt", np.ravel(paths_by_speaker[3:]))
    return root


def test_prepare_voxceleb_trains_on_development_set_of_voxceleb_2(voxceleb):
    run_line(f"prepare_voxceleb.py {voxceleb}/vox1,{voxceleb}/vox2 data")
    assert list(DataDir.read("data/train").spk2utt) == [f"id0{number:04}" for number in range(1, 9)]


def test_prepare_voxceleb_names_missing_part_of_voxceleb_1(voxceleb):
    message = run_failing_line(f"prepare_voxceleb.py {voxceleb}/vox1/test,{voxceleb}/vox1/meta,{voxceleb}/vox2 data")
    assert re.search(r"lacks 24 utterance\(s\) .* of list_test_all2\.txt; unpack both", message)


def test_prepare_voxceleb_names_missing_list(voxceleb):
    assert "has no veri_test2.txt" in run_failing_line(f"prepare_voxceleb.py {voxceleb}/vox2 data")


@pytest.mark.long
def test_voxceleb_recipe_scores_three_lists(voxceleb, tmp_path):
    script = make_recipe_copy("voxceleb", tmp_path / "work", step_count=300)
    run_line(f"{script} --corpus {voxceleb}")
    for name, utterance_count in ("test", 12), ("voxceleb1_e", 36), ("voxceleb1_h", 18):
        scores = Path("work/exp/xvector", name, "scores").read_text().splitlines()
        assert len(scores) == utterance_count * (utterance_count - 1) // 2
    for directory in ("exp", "exp/voxceleb1_e", "exp/voxceleb1_h"):
        assert ("xvector", "all", "min_dcf") in read_results("work", f"{directory}/results.tsv")
