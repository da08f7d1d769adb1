"""Pretrained networks as a stage, the systems on them, and --adapt."""

import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import soundfile

import fishervoice
from fishervoice.data.data_directory import DataDir
from helpers import (
    assert_model_reproduces_recipe,
    load_table,
    read_results,
    run_command,
    run_failing_line,
    run_line,
    run_quickstart,
    run_recipe,
    synthesize_samples,
    write_audio,
    write_file,
)
from onnx_networks import make_weights, write_tiny_network


def write_data_directory(name, **recordings):
    write_file(
        Path(name, "wav.scp"),
        "".join(f"{key} {write_audio(Path(f'{key}.wav'), value)}\n" for key, value in recordings.items()),
    )
    return name


def compute_kaldi_fbank(*options):
    run_command("compute-fbank-feats", "--dither=0", *options, "scp:data/wav.scp", "ark:fbank.ark")
    return {key: feats - feats.mean(0) for key, feats in load_table("ark:fbank.ark").items()}


def compute_cosine(one, other):
    return one @ other / np.linalg.norm(one) / np.linalg.norm(other)


def test_network_vectors_equal_kaldi_fbank_through_onnx_runtime(kaldi, test_data):
    paths = sorted((test_data / "corpora/an4_sample").rglob("*.flac"))[::40][:3]
    sounds = [soundfile.read(path, dtype="int16")[0] for path in paths]
    data = write_data_directory(
        "data", a=sounds[0], quiet=sounds[1] // 30, padded=np.pad(sounds[2], 8000), silent=sounds[0] * 0
    )
    network = test_data / "networks/speaker.onnx"
    assert "1 utterance(s) (silent) have no speech" in run_command("05_network_vectors.sh", network, data, "out").stderr
    session = onnxruntime.InferenceSession(network)
    stage_vectors = load_table("scp:out/vectors.scp")
    actual = fishervoice.embed(data, model=network)
    assert not stage_vectors.pop("silent").any()
    assert actual.names == list(stage_vectors)
    feats = compute_kaldi_fbank("--num-mel-bins=80")
    for (key, vector), embedded in zip(stage_vectors.items(), actual.vectors, strict=True):
        expected = session.run(None, {"x": feats[key][None]})[0][0]
        assert min(compute_cosine(vector, expected), compute_cosine(embedded, expected)) > 0.9999


@pytest.mark.parametrize(
    ("metadata", "options", "message"),
    [
        ({}, "", "give --framework"),
        ({}, "--framework=wespeaker", "give --network-rate"),
        ({}, "--framework=fishervoice --network-rate=16000", "is not from 03_train_network.sh"),
        ({"framework": "wespeaker", "sample_rate": "16000"}, "--framework=3d-speaker", "say --framework=wespeaker"),
    ],
)
def test_network_stage_rejects_missing_or_contradictory_input_config(metadata, options, message):
    write_data_directory("data", a=synthesize_samples())
    write_tiny_network(Path("tiny.onnx"), metadata)
    assert message in run_failing_line(f"05_network_vectors.sh {options} tiny.onnx data out")


@pytest.mark.parametrize(
    ("metadata", "options", "window"),
    [
        ({"framework": "wespeaker", "sample_rate": "16000"}, "", "hamming"),
        ({}, "--framework=3d-speaker --network-rate=16000", "povey"),
    ],
)
def test_network_input_config_comes_from_metadata_or_options(kaldi, metadata, options, window):
    write_data_directory("data", a=synthesize_samples())
    write_tiny_network(Path("tiny.onnx"), metadata)
    run_line(f"05_network_vectors.sh {options} tiny.onnx data out")
    fbank = compute_kaldi_fbank("--num-mel-bins=40", f"--window-type={window}")["a"]
    expected = np.square(fbank).mean(0) @ make_weights()
    np.testing.assert_allclose(load_table("scp:out/vectors.scp")["a"], expected / np.linalg.norm(expected), atol=1e-4)


def test_network_vector_of_long_audio_is_pooled_by_speech(tmp_path):
    first, second = (np.resize(synthesize_samples(speaker), 160 * 16000) for speaker in (0, 1))
    data = write_data_directory("data", first=first, second=second, whole=np.concatenate([first, first * 0, second]))
    network = write_tiny_network(tmp_path / "tiny.onnx")
    run_command("05_network_vectors.sh", network, data, "out")
    vectors = load_table("scp:out/vectors.scp")
    speech = {key: value.sum() for key, value in load_table("scp:out/vad.scp").items()}
    assert speech["whole"] == pytest.approx(speech["first"] + speech["second"], rel=0.02)
    expected = speech["first"] * vectors["first"] + speech["second"] * vectors["second"]
    assert 1 - compute_cosine(vectors["whole"], expected) < (1 - compute_cosine(vectors["first"], expected)) / 10
    np.testing.assert_allclose(fishervoice.embed("whole.wav", model=network).vectors[0], vectors["whole"], atol=1e-5)


@pytest.fixture(scope="module")
def neural_work_directory(test_data, tmp_path_factory):
    """Quickstart with CAM++, on a little real speech."""
    work = tmp_path_factory.mktemp("neural")
    for side, count in ("train", 15), ("test", 8):
        for directory in sorted((test_data / "corpora/speechocean_sample" / side).iterdir())[::3][:count]:
            (work / "corpus" / side / directory.name).mkdir(parents=True)
            for path in sorted(directory.iterdir())[:6]:
                shutil.copy(path, work / "corpus" / side / directory.name)
    options = "--network", test_data / "networks/speaker.onnx", "--export-dir", work / "model"
    run_recipe("quickstart", work, "--corpus", work / "corpus", "--systems", "network,neural,neural_auto", *options)
    return work


def test_neural_recipe_reaches_expected_accuracy(neural_work_directory):
    actual = read_results(neural_work_directory)
    assert min(actual[system, "8", "accuracy"] for system in ("network", "neural", "neural_auto")) > 90
    assert actual["neural", "all", "eer"] < 4
    assert actual["neural", "all", "cllr"] < 0.3


def test_exported_neural_reproduces_recipe(neural_work_directory):
    assert_model_reproduces_recipe(neural_work_directory / "model", neural_work_directory, "neural", tolerance=1e-3)


def test_adapt_rejects_too_few_utterances(work_directory_copy):
    write_data_directory("few", a=synthesize_samples())
    message = run_quickstart(work_directory_copy, "--adapt few --systems original", ok=False).stderr
    assert "needs 20 utterances" in message


@pytest.mark.long
def test_adapt_reaches_expected_accuracy_on_one_microphone(neural_work_directory, test_data):
    work = shutil.copytree(neural_work_directory, "work", symlinks=True)
    directories = sorted(filter(Path.is_dir, (test_data / "corpora/an4_sample").iterdir()))
    for name, value in ("unlabelled", directories[::2]), ("others", directories[1::2]):
        paths = {
            f"{directory.name}-{path.stem}": path for directory in value for path in sorted(directory.iterdir())[:5]
        }
        DataDir({key: str(path) for key, path in paths.items()}, {key: key.split("-")[0] for key in paths}).write(name)
    Path("unlabelled/utt2spk").unlink()
    before = read_results(work)
    run_recipe("quickstart", work, "--adapt", "unlabelled", "--apply", "others", "--export-dir", "model")
    actual = read_results(work, "exp/adapt/unlabelled/others/results.tsv")
    assert actual["neural_adapted", "all", "eer"] < 6
    assert actual["neural_adapted", "12", "accuracy"] > 90
    clusters = dict(map(str.split, Path("work/exp/neural_adapted/clusters").read_text().splitlines()))
    assert len({(key.split("-")[0], value) for key, value in clusters.items()}) == len(set(clusters.values())) < 45
    assert_model_reproduces_recipe("model", work, "neural_adapted", tolerance=1e-3)
    assert read_results(work) == before


@pytest.mark.long
def test_user_network_on_telephone_audio_trains_exports_and_adapts(synthetic_corpus, tmp_path):
    options = (
        "--network",
        write_tiny_network(tmp_path / "tiny.onnx"),
        "--sample-frequency",
        8000,
        "--export-dir",
        "model",
    )
    run_recipe("quickstart", "work", "--corpus", synthetic_corpus, "--systems", "neural", *options)
    assert not Path("work/exp/best").exists()
    assert fishervoice.load_model("model").rate == 8000
    assert_model_reproduces_recipe("model", "work", "neural", tolerance=1e-3)
    run_recipe("quickstart", "work", "--adapt", "work/data/train", *options)
    assert_model_reproduces_recipe("model", "work", "neural_adapted", tolerance=1e-3)


def test_recipe_stops_early_if_network_is_unavailable(synthetic_corpus):
    message = run_recipe("quickstart", "work", "--corpus", synthetic_corpus, "--systems", "neural", ok=False).stderr
    assert "fishervoice download DIR" in message
    assert not list(Path("work").rglob("feats.scp"))


@pytest.mark.long
def test_commonvoice_recipe_runs_on_mock_corpus(test_data):
    directories = iter(sorted((test_data / "corpora/speechocean_sample/train").iterdir()))
    for language, count in ("aa", 7), ("bb", 3), ("cc", 7), ("dd", 3):
        rows = ["client_id\tpath\tsentence\tgender", "gone\tgone.mp3\t\t"]
        for directory in [next(directories) for _ in range(count)]:
            client = "shared" if len(rows) == 2 and language < "cc" else directory.name
            for path in sorted(directory.iterdir())[:5]:
                write_audio(Path("cv", language, "clips", f"{directory.name}_{path.stem}.mp3"), soundfile.read(path)[0])
                rows.append(f'{client}\t{directory.name}_{path.stem}.mp3\t"a\tmale')
        write_file(Path("cv", language, "validated.tsv"), "\r\n".join(rows))
    shown = run_recipe("commonvoice", "work", "--corpus", "cv").stdout
    assert "65 utterances of 13 speakers" in shown
    assert "132 trials, 36 of them targets" in shown
    assert read_results("work")["best", "all", "eer"] < 20


def test_hold_out_error_names_neural_system(synthetic_corpus):
    write_tiny_network(Path("tiny.onnx"))
    options = f"--corpus {synthetic_corpus}/test --systems neural --network tiny.onnx"
    message = run_quickstart("work", options, ok=False).stderr
    assert "which has 3; add speakers, or leave neural out of --systems" in message
