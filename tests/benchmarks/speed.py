"""Time our binaries beside Kaldi, SciPy and fastcluster, and check that both sides computed the same.

Whole processes, one thread each, on speechocean762's training set. It needs Kaldi and GNU time on PATH.

example: . ./path.sh; python3 tests/benchmarks/speed.py /corpora/speechocean762 /tmp/speed
"""

import os
import re
import shlex
import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated

import numpy as np
import soundfile
from timing import ROOT, measure_median_timings, print_heading, print_row, time_command

from fishervoice.audio.reader import to_int16, write_wav
from fishervoice.data.data_directory import DataDir, Segment
from fishervoice.data.utterances import AudioOptions, read_utterances
from fishervoice.gmm.align import Aligner
from fishervoice.io.tables import read_table, write_entries
from fishervoice.model_io.kaldi_models import read_accs, read_gmm
from fishervoice.utils.arrays import renumber_by_first_appearance
from fishervoice.workflow.program import run

BASELINE_COMMIT = "36928eb"
DELTAS = "compute-mfcc-feats --dither=0 scp:data/train/wav.scp ark:- | add-deltas ark:- ark,scp:deltas,deltas.scp"
PEER_WARD = """python3 -c '
import numpy as np, {module} as m
from scipy.cluster.hierarchy import fcluster
np.savetxt("expected", fcluster(m.linkage(np.load("points.npy"), "ward"), 500, "maxclust"), "%d")'"""
PEER_VECTORS = """"$PEER_PYTHON" -c '
import sys, sherpa_onnx as s, soundfile
extractor = s.SpeakerEmbeddingExtractor(s.SpeakerEmbeddingExtractorConfig(model=sys.argv[1], num_threads=1))
for path in sys.argv[2:]:
    stream = extractor.create_stream()
    stream.accept_waveform(16000, soundfile.read(path, dtype="float32")[0])
    stream.input_finished()
    extractor.compute(stream)' "$FISHERVOICE_MODELS/speaker.onnx\""""


def compare_commands(work, peer, peer_command, our_command, check, repeats):
    peer_time, our_time = measure_median_timings([peer_command, our_command], repeats)
    sides = (f"{side.seconds:.2f} s, {side.megabytes:.0f} MB" for side in (peer_time, our_time))
    print_row(work, peer, *sides, f"**{peer_time.seconds / our_time.seconds:.2f}x**", check())


def read_table_pairs():
    return zip(read_table("ark:actual", "raw"), read_table("ark:expected", "raw"), strict=True)


def check_features():
    # Kaldi's PLP is NaN on digital silence.
    gaps = np.concatenate([np.abs(a - b).max(1)[np.isfinite(b).all(1)] for (_, a), (_, b) in read_table_pairs()])
    assert np.quantile(gaps, 0.999) < 0.01
    return f"99.9% of frames within {np.quantile(gaps, 0.999):.0e}"


def check_stats():
    actual, expected = (read_accs(name).to_matrix() for name in ("actual", "expected"))
    gap = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
    assert gap < 1e-4
    return f"relative difference {gap:.0e}"


def check_likelihood():
    frames = np.concatenate([feats for _, feats in read_table("ark:deltas", "matrix")])
    actual, expected = (
        Aligner(read_gmm(name)).compute_log_likelihoods(frames).mean(dtype=float) for name in ("actual", "expected")
    )
    assert actual >= expected
    return f"log-likelihood {actual:.2f} against {expected:.2f}"


def check_tokens():
    agreement = []
    for number in range(1, 16):
        lines = (
            time_command(f"copy-gselect ark:expected.{number} ark,t:- 2>/dev/null").output.replace(";", "").splitlines()
        )
        expected = np.concatenate([np.array(line.split()[1:], int) for line in lines])
        agreement.append(
            np.mean(np.concatenate([t for _, t in read_table(f"ark:actual.{number}", "integers")]) == expected)
        )
    assert min(agreement) > 0.9999
    return f"{100 * np.mean(agreement):.4f}% of tokens equal"


def check_clusters():
    actual = np.loadtxt("actual", int, usecols=1)
    expected = np.loadtxt("expected", int)
    assert np.array_equal(renumber_by_first_appearance(actual), renumber_by_first_appearance(expected))
    return "same clusters"


def compare_accuracies():
    time_command("copy-feats.py ark:kaldi/test.lda.ark ark,scp:kaldi/test/vectors.ark,kaldi/test/vectors.scp")
    time_command(
        "07_cluster.sh --counts 100 data/test kaldi/test; "
        "07_cluster.sh --counts 100 --refine true data/test exp/best/test"
    )
    report = time_command("08_report.sh data/test . kaldi/test exp/best/test").output
    expected, actual = (re.search(rf"^{name} +(\S+)", report, re.MULTILINE)[1] for name in ("kaldi", "best"))
    return f"accuracy {actual} against {expected}"


def benchmark_features(repeats):
    for kind, options in ("plp", ""), ("mfcc", ""), ("fbank", ""), ("fbank", "--num-mel-bins=80"):
        commands = (
            f"rm -f {out}; compute-{kind}-feats{end} {options} --dither=0 scp:data/train/wav.scp ark:{out}"
            for end, out in (("", "expected"), (".py", "actual"))
        )
        compare_commands(f"{kind.upper()} {options}", f"`compute-{kind}-feats`", *commands, check_features, repeats)


def benchmark_gmm(repeats):
    time_command(DELTAS)
    sides = ("", "expected"), (".py", "actual")
    for size in (384, 512):
        options = f"--num-gauss={size} --num-iters=10 --num-frames=200000 --num-threads=1"
        commands = (f"gmm-global-init-from-feats{end} {options} ark:deltas {out}" for end, out in sides)
        compare_commands(
            f"UBM, {size}, 10 passes of 200 k frames",
            "`gmm-global-init-from-feats`",
            *commands,
            check_likelihood,
            repeats,
        )
        time_command("cp actual ubm")
        commands = (f"gmm-global-acc-stats{end} ubm ark:deltas {out}" for end, out in sides)
        compare_commands(f"GMM statistics, {size} x 39", "`gmm-global-acc-stats`", *commands, check_stats, repeats)


def benchmark_tokens(repeats):
    time_command(DELTAS)
    train = (
        "gmm-global-init-from-feats.py --num-gauss=128 --num-iters=2 --num-frames=20000 --srand=$n ark:deltas $n.dubm"
    )
    adapt = 'gmm-global-acc-stats.py ubm "scp:sed -n $n~99p deltas.scp |" - | gmm-global-adapt-map.py ubm - $n.dubm'
    peer_command = "for n in {1..15}; do gmm-gselect --n=1 $n.dubm ark:deltas ark:expected.$n; done"
    our_command = "gmm-tokenize.py {1..15}.dubm ark:deltas ark:actual.%d"
    for kind, make in ("trained apart", train), ("adapted from one", adapt):
        time_command(f"for n in {{1..15}}; do {make}; done; cp 1.dubm ubm")
        compare_commands(
            f"15 tokenizers of 128, {kind}",
            "15 x `gmm-gselect --n=1`",
            peer_command,
            our_command,
            check_tokens,
            repeats,
        )


def benchmark_ward(repeats):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(10_000, 200))
    for name, points in ("500 speakers", noise + rng.normal(size=(500, 200)).repeat(20, 0)), ("pure noise", noise):
        np.save("points.npy", points.astype("f"))
        write_entries("ark:points", ((f"u{number}", row) for number, row in enumerate(points.astype("f"))))
        for peer, module in ("fastcluster", "fastcluster"), ("SciPy", "scipy.cluster.hierarchy"):
            our_command = "cluster-vectors.py --num-clusters=500 ark:points actual"
            compare_commands(
                f"Ward, 10,000 x 200, {name}",
                peer,
                PEER_WARD.format(module=module),
                our_command,
                check_clusters,
                repeats,
            )


def benchmark_jobs(repeats):
    commands = (f"01_make_feats.sh --nj {count} data/train feats" for count in (1, 2))
    compare_commands("Stage 1, two jobs against one", "ourselves", *commands, lambda: "", repeats)


def benchmark_command(repeats):
    """The default model, on protocol A's test set and on twelve recordings of five minutes."""
    speech = np.concatenate(
        [audio for _, audio in islice(read_utterances("scp:data/test/wav.scp", 16000, AudioOptions()), 1100)]
    )
    for number, audio in enumerate(speech[: 3600 * 16000].reshape(12, -1)):
        write_wav(f"conversations/{number}.wav", audio, 16000)
    for job in ("embed data/test", "cluster data/test", "diarize conversations"):
        commands = (f"rm -rf out; fishervoice {job} --out out --nj {count}" for count in (1, 2))
        compare_commands(f"`fishervoice {job}`, two jobs against one", "ourselves", *commands, lambda: "", repeats)


def benchmark_network(repeats):
    """It needs sherpa-onnx and soundfile under $PEER_PYTHON, and $FISHERVOICE_MODELS."""
    utterances = [audio for _, audio in islice(read_utterances("scp:data/test/wav.scp", 16000, AudioOptions()), 400)]
    files = {"4 s": utterances[:200], "10 minutes": np.concatenate(utterances)[: 1200 * 16000].reshape(2, -1)}
    for number, (name, audio) in enumerate(files.items()):
        for row, samples in enumerate(audio):
            write_wav(f"audio{number}/{row}.wav", samples, 16000)
        our_command = f"rm -rf out; fishervoice embed audio{number} --out out --nj 1 --model neural"
        compare_commands(
            f"Network vectors, files of {name}",
            "sherpa-onnx",
            f"{PEER_VECTORS} audio{number}/*",
            our_command,
            lambda: "",
            repeats,
        )


def benchmark_formats(repeats):
    """One hour, stored in different ways, through stage 1 with one job."""
    utterances = islice(read_utterances("scp:data/train/wav.scp", 16000, AudioOptions()), 1500)
    segments = to_int16(np.concatenate([samples for _, samples in utterances])[: 3600 * 16000]).reshape(-1, 32000)
    for form, suffix in ("WAV", "wav"), ("FLAC", "flac"), ("NIST", "sph"):
        short = DataDir()
        long = DataDir({"all": f"all.{suffix}"})
        os.makedirs("clips", exist_ok=True)
        soundfile.write(f"all.{suffix}", segments.ravel(), 16000, format=form)
        for number, segment in enumerate(segments):
            key = f"s{number % 7}-{number}"
            short.wav[key] = f"clips/{key}.{suffix}"
            long.segments[key] = Segment("all", 2 * number, 2 * number + 2)
            short.utt2spk[key] = long.utt2spk[key] = key[:2]
            soundfile.write(short.wav[key], segment, 16000, format=form)
        piped = replace(long, wav={"all": f"cat all.{suffix} |"})
        for name, data in {"short": short, "long": long, "piped": piped}.items():
            data.write(Path(name))
        timings = measure_median_timings(
            [f"01_make_feats.sh --nj 1 {name} feats" for name in ("short", "long", "piped")], repeats
        )
        print(
            f"{suffix}: 1,800 files, 1,800 segments of a file, and of a pipe:", *(f"{t.seconds:.1f} s" for t in timings)
        )


def benchmark_recipe(repeats):
    peer_command = f"CMN=false {shlex.quote(str(ROOT))}/tests/benchmarks/kaldi_ivectors.sh kaldi data/train data/test"
    our_command = (
        f"{shlex.quote(str(ROOT))}/egs/speechocean762/run.sh --work-dir . --systems best --stage 1 --stop-stage 6"
    )
    compare_commands(
        "Protocol A, audio to vectors, `best`, two jobs",
        "Kaldi i-vectors",
        peer_command,
        f"{our_command} --nj 2",
        compare_accuracies,
        repeats,
    )
    compare_commands(
        "The same, two jobs against one",
        "ourselves",
        f"{our_command} --nj 1",
        f"{our_command} --nj 2",
        lambda: "",
        repeats,
    )


def benchmark_quickstart(repeats):
    """It needs the git history. Both sides run on this Python's packages."""
    python = f"FISHERVOICE_PYTHON_DIR={shlex.quote(os.path.dirname(sys.executable))}"
    time_command(f"mkdir -p first; git -C {shlex.quote(str(ROOT))} archive {BASELINE_COMMIT} | tar x -C first")
    time_command("python3 -m compileall -q first/steps/libs")
    commands = (
        f"rm -rf out; {python} {shlex.quote(str(root))}/egs/quickstart/run.sh --work-dir out"
        for root in ("first", ROOT)
    )
    compare_commands("`egs/quickstart/run.sh`, two jobs", f"commit {BASELINE_COMMIT}", *commands, lambda: "", repeats)


def main(
    corpus: Annotated[Path, "speechocean762"],
    work_dir: Annotated[Path, "for the files that are made"],
    *,
    repeats: Annotated[int, "runs of each command; the median counts"] = 3,
    recipe_repeats: Annotated[int, "the same for the whole recipe"] = 1,
    rows: Annotated[
        str, "which groups of rows; also network, quickstart"
    ] = "features,gmm,tokens,ward,recipe,jobs,command,formats",
):
    time_command(shlex.join(["prepare_speechocean762.py", f"--corpus={corpus}", str(work_dir / "data")]))
    os.chdir(work_dir)
    print_heading("Work", "Peer", "Peer's time", "Ours", "Ratio", "Check")
    for group in (
        benchmark_features,
        benchmark_gmm,
        benchmark_tokens,
        benchmark_ward,
        benchmark_recipe,
        benchmark_jobs,
        benchmark_command,
        benchmark_network,
        benchmark_formats,
        benchmark_quickstart,
    ):
        if group.__name__.removeprefix("benchmark_") in rows.split(","):
            group(recipe_repeats if group is benchmark_recipe else repeats)


if __name__ == "__main__":
    run(main)
