"""N-gram vectors, equation 4 and the SVM, against naive versions."""

from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from sklearn.svm import SVC

from fishervoice.data.data_directory import DataDir, Segment
from fishervoice.data.phone_transcripts import read_ctm
from fishervoice.io.sparse import open_sparse, pack_sparse
from fishervoice.vectors.ngram import NgramOptions, NgramSpace, NgramVectorizer
from helpers import run_command, run_failing_line, run_line, save_table, write_file

SIZES = 3, 4


def sample_utterances(rng, count, length=30):
    return [[rng.integers(size, size=length).astype(np.int32) for size in SIZES] for _ in range(count)]


def count_ngrams(token_strings, tokenizer, n):
    return Counter(tuple(u[tokenizer][i : i + n]) for u in token_strings for i in range(len(u[tokenizer]) - n + 1))


def compute_probability(counts, gram, conditional, floor=0):
    total = sum(count for other, count in counts.items() if not conditional or other[:-1] == gram[:-1])
    return max(counts[gram], floor) / max(total, 1)


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("kind", ["joint", "conditional"])
def test_ngram_vectorizer_equals_naive_weighting(rng, order, kind):
    space = NgramSpace(SIZES, order)
    background = sample_utterances(rng, 4)
    token_strings = sample_utterances(rng, 3, 7)
    expected = [
        compute_probability(count_ngrams(token_strings, tokenizer, n), gram, kind != "joint")
        / np.sqrt(compute_probability(count_ngrams(background, tokenizer, n), gram, kind != "joint", floor=1))
        for tokenizer, size in enumerate(SIZES)
        for n in range(1, order + 1)
        for gram in product(range(size), repeat=n)
    ]
    vector = NgramVectorizer(space, space.count(background), NgramOptions(kind))(space.count(token_strings))
    np.testing.assert_allclose(vector.get_values(np.arange(space.dim)), expected)


def test_ngram_space_has_dimension_of_paper():
    assert NgramSpace((128,) * 15, 2).dim == 247_680


def test_pack_sparse_preserves_indices_above_float32_precision(tmp_path):
    space = NgramSpace((256,) * 2, 3)
    counts = space.count([[np.array([255, 255, 253])] * 2])
    stored = open_sparse(save_table(tmp_path / "a", key=pack_sparse(counts, space.dim)), space.dim)["key"]
    assert stored.indices[-1] == space.dim - 3


@pytest.fixture
def token_strings(rng):
    """Train `models` and extract `vectors` from random tokens of two tokenizers. Return the tokens by set and key."""
    sets = {
        "train": dict(zip("abcd", sample_utterances(rng, 4), strict=True)),
        "test": dict(zip("wxy", sample_utterances(rng, 3), strict=True)),
    }
    sets["test"]["z"] = [np.zeros(0, np.int32)] * 2
    for name, utterances in sets.items():
        write_file(Path(name, "tokenizers"), "p 3\nq 4\n")
        for tokenizer, directory in enumerate("pq"):
            entries = {key: strings[tokenizer] for key, strings in utterances.items()}
            save_table(Path(name, directory, "tokens"), **entries)
    for name, text in {"utt2spk": "w s\nx s\ny t\nz t", "enroll": "m w x", "trials": "m y\nm z"}.items():
        write_file(Path("data", name), text)
    run_line("05_count_ngrams.sh train background")
    run_line("05_ngram_vectors.sh --weighting none --unit enroll data background test enroll")
    run_line("05_ngram_vectors.sh --weighting none data background test vectors")
    run_line("06_train_ngram.sh --smoothing 0.3 --weights 2,0.5 background enroll models")
    run_line("07_score.sh data models vectors")
    return sets


def test_ngram_stages_follow_equations_4_and_5(token_strings):
    expected = 0
    for tokenizer, alpha in enumerate([2, 0.5]):
        background_counts = count_ngrams(token_strings["train"].values(), tokenizer, 2)
        speaker_counts = count_ngrams([token_strings["test"][key] for key in "wx"], tokenizer, 2)
        test_counts = count_ngrams([token_strings["test"]["y"]], tokenizer, 2)
        for gram, count in test_counts.items():
            background = compute_probability(background_counts, gram, False, floor=1)
            smoothed = 0.7 * compute_probability(speaker_counts, gram, False) + 0.3 * background
            expected += alpha * count * np.log(smoothed / background) / test_counts.total()
    assert float(Path("vectors/scores").read_text().split()[2]) == pytest.approx(expected, rel=1e-4)
    assert Path("vectors/scores.no_speech").read_text() == "utterance z\n"


def test_cluster_stage_rejects_sparse_vectors():
    write_file(Path("vectors/dim"), "9\n")
    write_file(Path("data/utt2spk"), "a s\n")
    assert "needs dense" in run_failing_line("07_cluster.sh data vectors")


@pytest.mark.parametrize(
    ("trials", "message"),
    [("m y\nm gone\nm lost\n", "lacks 2 utterance(s) (gone, lost)"), ("nobody y\n", "lacks 1 model(s) (nobody)")],
)
def test_score_stage_rejects_trials_with_unknown_keys(token_strings, trials, message):
    write_file(Path("data/trials"), trials)
    assert message in run_failing_line("07_score.sh data models vectors")
    assert not Path("vectors/scores").exists()


def test_train_svm_equals_scikit_learn_on_dense_vectors(tmp_path, rng):
    dense = rng.random((110, 300)) * (rng.random((110, 300)) < np.linspace(0.01, 0.4, 300) ** 2)
    background = dense[:100]
    targets = dense[100:103]
    tests = dense[103:]
    tables = [
        save_table(
            tmp_path / name,
            **{f"k{i}": np.column_stack([np.flatnonzero(row), row[row > 0]]) for i, row in enumerate(rows)},
        )
        for name, rows in {"background": background, "targets": targets, "tests": tests}.items()
    ]
    write_file(tmp_path / "trials", "".join(f"k{model} k{test}\n" for model in range(3) for test in range(7)))
    run_command("train-svm.py", "--dim=300", "--cost=5", *tables[:2], "ark:models")
    scores = run_command("score-linear.py", "--dim=300", "ark:models", tables[2], "trials", "-").stdout.split()[2::3]
    svms = [SVC(C=5, kernel="linear", tol=1e-6).fit(np.vstack([background, row]), [0] * 100 + [1]) for row in targets]
    np.testing.assert_allclose(np.array(scores, float), np.ravel([m.decision_function(tests) for m in svms]), atol=1e-3)


def test_read_ctm_accepts_recording_and_utterance_ids(tmp_path):
    data = DataDir(
        utt2spk=dict.fromkeys("abc", "s"),
        segments={"a": Segment("r", 0, 1), "b": Segment("r", 1, 2), "c": Segment("q", 5, 6)},
    )
    path = write_file(
        tmp_path / "ctm", ";; remark\r\nr 1 1.5 0.2 Z 0.9\r\nr 1 0.1 0.2 X\r\nr 1 0.9 0.4 Y\r\nc 1 0 1 W\r\n"
    )
    assert read_ctm(path, data) == {"a": ["X"], "b": ["Y", "Z"], "c": ["W"]}
