"""Functions that call the product as its users do, and small inputs for it."""

import csv
import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile

import fishervoice
from fishervoice.audio.reader import to_int16
from fishervoice.corpora.simulation.speech import sample_session, sample_voice, synthesize_speech
from fishervoice.data.data_directory import DataDir
from fishervoice.gmm.model import DiagGmm
from fishervoice.io.tables import read_table, write_entries
from fishervoice.workflow.manifest import require_stage_record

ROOT = Path(__file__).resolve().parent.parent


def run_command(*command, ok=True, **settings):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace", **settings)
    assert "Traceback" not in result.stderr, result.stderr
    assert (result.returncode == 0) == ok, result.stdout + result.stderr
    return result


def run_expecting_failure(*command, **settings):
    """Return the error message of a command that must fail."""
    return run_command(*command, ok=False, **settings).stderr


def run_recipe(name, work_dir, *options, **settings):
    return run_command(ROOT / "egs" / name / "run.sh", "--work-dir", work_dir, *options, **settings)


def run_line(line, **settings):
    """Run a command line, which is split into words as a shell would split it."""
    return run_command(*shlex.split(line), **settings)


def run_failing_line(line, **settings):
    """Return the error message of a command line that must fail."""
    return run_expecting_failure(*shlex.split(line), **settings)


def run_quickstart(work_dir, options="", **settings):
    return run_recipe("quickstart", work_dir, *shlex.split(options), **settings)


def skip_unavailable(reason):
    (pytest.fail if os.environ.get("FISHERVOICE_NO_SKIPS") else pytest.skip)(reason)


def load_table(rspecifier):
    return dict(read_table(rspecifier, "raw"))


def save_table(path, **entries):
    write_entries(f"ark,scp:{path}.ark,{path}.scp", entries.items())
    return f"scp:{path}.scp"


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def read_results(work_dir, name="exp/results.tsv"):
    with open(Path(work_dir, name)) as file:
        rows = csv.DictReader(file, delimiter="\t")
        return {(row["system"], row["condition"], row["metric"]): float(row["value"]) for row in rows}


def read_sweep_results(directory):
    """Return the metrics by (setting's value, system, condition, metric)."""
    _, *rows = (line.split("\t") for line in Path(directory, "results.tsv").read_text().splitlines())
    return {(row[0], *row[2:5]): float(row[5]) for row in rows}


def read_scores(path):
    return {(model, test): float(score) for model, test, score in map(str.split, Path(path).read_text().splitlines())}


def read_all_files(directory):
    """Return the bytes of every file below a directory, to show that nothing there changed."""
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def read_stage_settings(path):
    """Return the resolved options in the manifest beside a file."""
    return require_stage_record(Path(path).resolve()).settings


def synthesize_samples(speaker=0, take=0, seconds=2.0):
    rng = np.random.default_rng([speaker, take])
    return to_int16(synthesize_speech(sample_voice(np.random.default_rng(speaker)), sample_session(rng), seconds, rng))


def write_audio(path, samples, rate=16000, **settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file:
        soundfile.write(file, samples, rate, **{"format": path.suffix[1:].upper(), **settings})
    return path


def sample_gmm(rng, num_gauss=6, dim=4):
    shape = num_gauss, dim
    return DiagGmm(rng.dirichlet(np.full(num_gauss, 5)), rng.normal(0, 2, shape), rng.uniform(0.5, 2, shape))


def sample_speaker_vectors(rng, speakers=12, each=10, dim=8, spread=0.4):
    labels = np.repeat(np.arange(speakers), each)
    return (rng.normal(size=(speakers, dim))[labels] + rng.normal(0, spread, (len(labels), dim))).astype("f"), labels


def add_formatting_noise(text):
    """Return the lines reversed, with a BOM, CRLF, blank lines, tabs and trailing spaces."""
    lines = [line.replace(" ", "\t", 1) + " " for line in reversed(text.splitlines())]
    return "\ufeff" + "\r\n\r\n".join(lines)


def assert_model_reproduces_recipe(model, work, system, tolerance=1e-4):
    """Compare the model's test set embeddings, and its scores for the first enrollment, with the recipe's."""
    model = fishervoice.load_model(Path(model))
    directory = Path(work, "exp", system, "test")
    actual = fishervoice.embed(Path(work, "data/test"), model=model)
    expected = load_table(f"scp:{directory}/vectors.scp")
    assert actual.names == list(expected)
    np.testing.assert_allclose(actual.vectors, list(expected.values()), atol=tolerance * np.abs(actual.vectors).max())
    audio = DataDir.read(Path(work, "data/test")).wav
    name, *known = Path(work, "data/test/enroll").read_text().splitlines()[0].split()
    scores = {
        test: score for (model_name, test), score in read_scores(directory / "scores").items() if model_name == name
    }
    sides = ([audio[key] for key in keys] for keys in (known, scores))
    verdicts = fishervoice.verify(*sides, check_enrolment=False, model=model).verdicts
    assert len(verdicts) == len(scores) > 5
    spread = np.ptp(list(scores.values()))
    np.testing.assert_allclose([verdict.score for verdict in verdicts], list(scores.values()), atol=tolerance * spread)
