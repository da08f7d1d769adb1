"""Our binaries beside Kaldi's own."""

import re
from pathlib import Path

import numpy as np
import pytest

from fishervoice.audio.reader import open_audio, read_samples, write_wav
from fishervoice.data.data_directory import group_by_value
from fishervoice.model_io.kaldi_models import read_accs, read_gmm, read_plda, write_gmm
from fishervoice.utils.text import write_groups
from helpers import (
    load_table,
    run_command,
    sample_gmm,
    sample_speaker_vectors,
    save_table,
    synthesize_samples,
    write_audio,
    write_file,
)

pytestmark = pytest.mark.usefixtures("kaldi")


def run_both_implementations(program, *arguments):
    """Run Kaldi's program and this package's. OUT in an argument becomes `expected` and `actual`, respectively."""
    for name, out in (program, "expected"), (f"{program}.py", "actual"):
        run_command(name, *(str(argument).replace("OUT", out) for argument in arguments))


def assert_same_tables(**tolerance):
    actual = load_table("ark:actual")
    expected = load_table("ark:expected")
    assert list(actual) == list(expected)
    for key in actual:
        np.testing.assert_allclose(actual[key], expected[key], **tolerance)


@pytest.fixture
def audio(tmp_path):
    write_file(
        tmp_path / "wav.scp",
        "".join(f"u{n} {write_audio(tmp_path / f'{n}.wav', synthesize_samples(n, 0, 3 + n))}\n" for n in range(3)),
    )
    return "scp:wav.scp"


@pytest.fixture
def feats(audio):
    run_command("compute-mfcc-feats", "--dither=0", audio, "ark:feats")
    return "ark:feats"


@pytest.mark.parametrize("kind", ["mfcc", "plp"])
@pytest.mark.parametrize(
    "options",
    [
        "",
        "--window-type=hamming --use-energy=false --num-mel-bins=40 --low-freq=100 --high-freq=-400",
        "--snip-edges=false --raw-energy=false --frame-length=20 --frame-shift=7 --window-type=blackman",
        "--remove-dc-offset=false --preemphasis-coefficient=0 --cepstral-lifter=0 --round-to-power-of-two=false",
        "--energy-floor=1e7 --num-ceps=9 --window-type=hanning",
    ],
)
def test_cepstral_features_equal_kaldi(audio, kind, options):
    run_both_implementations(f"compute-{kind}-feats", "--dither=0", *options.split(), audio, "ark:OUT")
    assert_same_tables(atol=2e-3)


@pytest.mark.parametrize(
    "options",
    ["", "--num-mel-bins=80 --window-type=hamming", "--use-energy=true --snip-edges=false", "--use-power=false"],
)
def test_log_filter_banks_equal_kaldi(audio, options):
    run_both_implementations("compute-fbank-feats", "--dither=0", *options.split(), audio, "ark:OUT")
    assert_same_tables(atol=5e-3)


def test_linear_filter_banks_equal_kaldi(audio):
    run_both_implementations("compute-fbank-feats", "--dither=0", "--use-log-fbank=false", audio, "ark:OUT")
    assert_same_tables(rtol=5e-3)


@pytest.mark.parametrize("kind", ["mfcc", "plp"])
def test_cepstral_features_of_real_speech_equal_kaldi(test_data, tmp_path, kind):
    with open_audio(min((test_data / "corpora/ami_excerpts").glob("*.flac"))) as decoder:
        write_wav("a.wav", read_samples(decoder, 16000), 16000)
    write_file(tmp_path / "wav.scp", "a a.wav\n")
    run_both_implementations(f"compute-{kind}-feats", "--dither=0", "scp:wav.scp", "ark:OUT")
    assert_same_tables(atol=5e-3)


@pytest.mark.parametrize(
    "options", ["", "--vad-energy-threshold=9 --vad-frames-context=2 --vad-proportion-threshold=0.4"]
)
def test_compute_vad_equals_kaldi(feats, options):
    run_both_implementations("compute-vad", *options.split(), "--vad-energy-mean-scale=0.6", feats, "ark:OUT")
    assert_same_tables(atol=0)
    assert 0 < load_table("ark:actual")["u0"].mean() < 1


@pytest.mark.parametrize(
    ("settings", "program"),
    [
        ("--delta-order=2\n--delta-window=3", "add-deltas --delta-window=3"),
        ("--splice=4", "splice-feats"),
        ("--cmn=sliding", "apply-cmvn-sliding --center=true --cmn-window=300"),
    ],
)
def test_apply_frontend_equals_kaldi(feats, tmp_path, settings, program):
    run_command(
        "apply-frontend.py", "--frontend", write_file(tmp_path / "frontend.conf", settings), feats, "ark:actual"
    )
    run_command(*program.split(), feats, "ark:expected")
    assert_same_tables(atol=1e-4)


@pytest.mark.parametrize("binary", ["true", "false"])
def test_gmm_statistics_and_update_interoperate_with_kaldi(feats, binary):
    run_both_implementations(
        "gmm-global-init-from-feats", "--num-gauss=4", "--num-iters=5", f"--binary={binary}", feats, "OUT.0"
    )
    for model in ("actual.0", "expected.0"):
        run_both_implementations("gmm-global-acc-stats", f"--binary={binary}", model, feats, "OUT.acc")
        np.testing.assert_allclose(
            read_accs("actual.acc").to_matrix(), read_accs("expected.acc").to_matrix(), rtol=1e-3, atol=0.05
        )
        for accs in ("actual.acc", "expected.acc"):
            run_both_implementations("gmm-global-est", model, accs, "OUT.1")
            for actual, expected in zip(
                vars(read_gmm("actual.1")).values(), vars(read_gmm("expected.1")).values(), strict=True
            ):
                np.testing.assert_allclose(actual, expected, rtol=1e-4)


@pytest.mark.parametrize("form", ["ark", "ark,t", *range(1, 8)])
def test_copy_feats_interoperates_with_kaldi(tmp_path, rng, form):
    table = save_table(tmp_path / "a", a=rng.random((20, 3)).astype("f"), short=rng.random((2, 3)))
    options = [f"{form}:OUT"] if isinstance(form, str) else ["ark:OUT"]
    compression = [] if isinstance(form, str) else ["--compress=true", f"--compression-method={form}"]
    run_both_implementations("copy-feats", *compression, table, *options)
    assert_same_tables(atol=1e-2)
    for name in ("actual", "expected"):
        run_command("copy-feats", f"ark:{name}", "ark:plain")
        for key, value in load_table("ark:plain").items():
            np.testing.assert_allclose(load_table(f"ark:{name}")[key], value, atol=1e-6)


@pytest.mark.parametrize("compress", ["true", "false"])
def test_empty_matrices_interoperate_with_kaldi(tmp_path, compress):
    run_both_implementations(
        "copy-feats",
        f"--compress={compress}",
        save_table(tmp_path / "a", a=np.zeros((0, 3), "f"), b=np.eye(2)),
        "ark:OUT",
    )
    assert_same_tables(atol=1e-4)
    run_command("copy-feats", "ark:actual", "ark:/dev/null")


@pytest.mark.parametrize("form", ["ark", "ark,t"])
def test_gmm_tokenize_equals_kaldi_gselect(tmp_path, rng, form):
    write_gmm("model", sample_gmm(rng))
    feats = save_table(tmp_path / "a", a=rng.normal(0, 2, (300, 4)).astype("f"))
    run_command("gmm-tokenize.py", "model", feats, f"{form}:tokens")
    expected = run_command("gmm-gselect", "--n=1", "model", feats, "ark,t:-").stdout.replace(";", "").split()
    assert run_command("copy-int-vector", "ark:tokens", "ark,t:-").stdout.split() == expected


def test_plda_training_and_scoring_equal_kaldi(tmp_path, rng):
    vectors, speakers = sample_speaker_vectors(rng, speakers=40, each=4)
    table = save_table(tmp_path / "v", **{f"u{number}": vector for number, vector in enumerate(vectors)})
    write_groups("spk2utt", group_by_value({f"u{number}": str(s) for number, s in enumerate(speakers) if number % 7}))
    run_both_implementations("ivector-compute-plda", "--num-em-iters=50", "ark:spk2utt", table, "OUT.plda")
    np.testing.assert_allclose(read_plda("actual.plda").psi, read_plda("expected.plda").psi, rtol=1e-3)
    run_command("ivector-mean", "ark:spk2utt", table, "ark:means", "ark,t:counts")
    write_file(
        tmp_path / "trials", "".join(f"{model} u{test}\n" for model in range(5) for test in (0, 7, 14, *range(20, 40)))
    )
    for model in ("actual.plda", "expected.plda"):
        run_both_implementations(
            "ivector-plda-scoring", "--num-utts=ark:counts", model, "ark:means", table, "trials", "OUT"
        )
        run_command("score-vectors.py", "--plda", model, "spk2utt", table, "trials", "staged")
        for name in ("actual", "staged"):
            np.testing.assert_allclose(
                np.loadtxt(name, usecols=2), np.loadtxt("expected", usecols=2), rtol=1e-4, atol=1e-4
            )


def test_plda_scoring_equals_kaldi_for_adapted_model_and_binary_counts(tmp_path, rng):
    vectors, speakers = sample_speaker_vectors(rng, speakers=8, each=30, dim=20)
    table = save_table(tmp_path / "v", **{f"u{number}": vector for number, vector in enumerate(vectors)})
    write_groups("spk2utt", group_by_value({f"u{number}": str(s) for number, s in enumerate(speakers)}))
    run_command("ivector-compute-plda", "ark:spk2utt", table, "plda")
    run_command("ivector-adapt-plda", "--binary=false", "plda", table, "adapted")
    # Whether rounding falls below zero depends on the processor.
    write_file(tmp_path / "adapted", re.sub(r"\S+ \]\s+</Plda>", "-1e-15 ]\n</Plda>", Path("adapted").read_text()))
    run_command("ivector-mean", "ark:spk2utt", table, "ark:means", "ark:counts")
    write_file(tmp_path / "trials", "".join(f"{model} u{test}\n" for model in range(5) for test in range(0, 200, 20)))
    run_both_implementations(
        "ivector-plda-scoring", "--num-utts=ark:counts", "adapted", "ark:means", table, "trials", "OUT"
    )
    np.testing.assert_allclose(np.loadtxt("actual", usecols=2), np.loadtxt("expected", usecols=2), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("method", [4, 6, 7])
def test_compression_clamps_as_kaldi_does(tmp_path, method):
    table = save_table(tmp_path / "a", a=np.array([[-4e4, -3, 0], [1, 300, 4e4]], "f"))
    run_both_implementations("copy-feats", "--compress=true", f"--compression-method={method}", table, "ark:OUT")
    assert_same_tables(atol=1e-2)


def test_acc_stats_with_all_update_flags_equals_kaldi(feats):
    run_command("gmm-global-init-from-feats", "--num-gauss=2", "--num-iters=2", feats, "model")
    run_both_implementations("gmm-global-acc-stats", "--update-flags=a", "model", feats, "OUT")
    np.testing.assert_allclose(read_accs("actual").squares, read_accs("expected").squares, rtol=1e-3)


def test_copy_feats_from_archive_offset_equals_kaldi(feats):
    run_both_implementations("copy-feats", "feats:3", "OUT")
    assert Path("actual").read_bytes() == Path("expected").read_bytes()


def test_conf_comment_without_space_is_parsed_as_in_kaldi(audio, tmp_path):
    run_both_implementations(
        "compute-mfcc-feats",
        "--dither=0",
        f"--config={write_file(tmp_path / 'conf', '--num-ceps=20#note')}",
        audio,
        "ark:OUT",
    )
    assert_same_tables(atol=2e-3)


@pytest.mark.parametrize("source", ["scp:waves.scp", "ark:waves.ark", "ark:wav-copy scp:wav.scp ark:- |"])
def test_features_from_wave_archive_equal_kaldi(audio, source):
    run_command("wav-copy", audio, "ark,scp:waves.ark,waves.scp")
    run_both_implementations("compute-mfcc-feats", "--dither=0", source, "ark:OUT")
    assert_same_tables(atol=2e-3)


def test_compute_eer_equals_kaldi(tmp_path, rng):
    write_file(
        tmp_path / "scores", "".join(f"{rng.normal(n % 2)} {'target' if n % 2 else 'nontarget'}\n" for n in range(4000))
    )
    actual, expected = (float(run_command(name, "scores").stdout) for name in ("compute-eer.py", "compute-eer"))
    assert actual == pytest.approx(expected, abs=0.1)
