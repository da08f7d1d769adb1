"""Small seeded parts of protocols D, E and F in both tiers, and what the command does with everyday audio."""

import json
import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import fishervoice
import protocols
from fishervoice.corpora.files import find_files
from helpers import run_command, run_expecting_failure, run_failing_line, run_line, write_audio, write_file

with_and_without_networks = pytest.mark.parametrize("model_set", ["offline", "networks"], indirect=True)
with_slow_networks = pytest.mark.parametrize(
    "model_set", ["offline", pytest.param("networks", marks=pytest.mark.long)], indirect=True
)


@pytest.fixture(scope="module")
def speaker_directories(test_data):
    return sorted((test_data / "corpora/librispeech_sample/test").iterdir())


@pytest.fixture
def test_paths(speaker_directories):
    """Enroll four speakers in people/, three recordings each, and return one other recording of each of six."""
    chapters = [
        find_files(max(sorted(reader.iterdir()), key=lambda c: len(find_files(c))))
        for reader in speaker_directories[1:7]
    ]
    for name, paths in zip(("Ann Lee", "=Bo", "Cy", "Di"), chapters, strict=False):
        for path in paths[:3]:
            write_file(Path("people", name, path.name), path.read_bytes())
    return [str(paths[3]) for paths in chapters]


@with_and_without_networks
def test_verify_trials_reaches_expected_eer_and_cllr(model_set, speaker_directories, test_data):
    root = test_data / "corpora/librispeech_sample/test"
    files = [path.relative_to(root) for reader in speaker_directories[:12] for path in find_files(reader)[::4][:3]]
    pairs = [(a, b, int(a.parts[0] == b.parts[0])) for a, b in combinations(files, 2)]
    write_file(Path("list"), "".join(f"{same} {a} {b}\n" for a, b, same in pairs))
    metrics = json.loads(
        run_command("fishervoice", "verify", "--trials", "list", "--root", root, "--out", "scores", "--json").stdout
    )
    assert metrics["eer"] <= (9 if model_set == "offline" else 4.6)
    assert metrics["cllr"] < 0.6
    first, second, llr = Path("scores").read_text().splitlines()[0].split()
    assert float(llr) == pytest.approx(fishervoice.verify(root / first, root / second).verdicts[0].llr, abs=0.01)


@with_slow_networks
def test_compare_keeps_false_accepts_low_in_matched_conditions(model_set, speaker_directories):
    speakers = speaker_directories[: 14 if model_set == "offline" else 6]
    rates = np.array(
        [
            condition_rates
            for _, condition_rates in protocols.evaluate_matched_conditions(speakers, protocols.make_conditions())
        ]
    )
    assert len(rates) == 17
    # Looser than on the whole protocol: these are few pairs, and the sample is Opus-coded already.
    assert (rates[:, :2].max(0) <= (12, 0.5)).all()
    assert rates[:, 2].mean() <= (45 if model_set == "offline" else 5)


@with_slow_networks
def test_cluster_estimates_speaker_count_across_set_shapes(model_set, speaker_directories, test_data):
    min_accuracy = 80 if model_set == "offline" else 92
    an4 = fishervoice.embed(test_data / "corpora/an4_sample")
    sets = protocols.make_counting_sets(speaker_directories[: 20 if model_set == "offline" else 12], 5)
    del sets["unequal shares"]
    for name, files in sets.items():
        ((accuracy, _),) = protocols.evaluate_counting(files, None)
        assert accuracy >= min_accuracy, name
    # One merge more or less moves these by four points, and another processor may round otherwise.
    assert protocols.compute_accuracy(fishervoice.cluster(an4), 239) >= min_accuracy - 4
    assert protocols.evaluate_all_pairs(an4)[0] <= (10.5 if model_set == "offline" else 5)


@with_and_without_networks
def test_embed_skips_nonspeech_sounds(model_set, speaker_directories, rng):
    clicks = np.convolve(rng.random(80000) < 4e-4, rng.normal(0, 5000, 300) * np.exp(-np.arange(300) / 40))
    fading = rng.normal(0, 3000, 80000) * np.linspace(1, 0, 80000) ** 2
    sounds = protocols.make_ring_tone(), protocols.make_plucked_music(8, rng), clicks, fading
    actual = fishervoice.embed([find_files(speaker_directories[0])[0], *((sound / 32768, 16000) for sound in sounds)])
    assert [reason for _, reason in actual.skipped] == ["no speech found"] * 4


def test_verify_llr_is_independent_of_other_tests(test_paths):
    narrow = protocols.make_conditions()["8 kHz mu-law"](protocols.read_samples_16k(test_paths[2]))
    alone, beside = (
        fishervoice.verify(test_paths[0], [test_paths[1], *more]).verdicts[0].llr for more in ([], [narrow])
    )
    assert alone == pytest.approx(beside, abs=1e-4)


def test_cluster_forms_no_cluster_from_half_second_clips(test_paths):
    clips = [
        (protocols.read_samples_16k(path)[start : start + 8000] / 32768, 16000)
        for path in test_paths
        for start in (16000, 32000)
    ]
    with pytest.raises(fishervoice.InputError, match="too little speech to assign"):
        fishervoice.cluster(clips)
    assert fishervoice.cluster([*test_paths[:2], *clips]).clusters.max() == 2


@with_and_without_networks
def test_identify_names_enrolled_speakers_and_reports_unknown(model_set, test_paths):
    expected = ["Ann Lee", "=Bo", "Cy", "Di", "unknown", "unknown"]
    answer = json.loads(run_command("fishervoice", "identify", *test_paths, "--known", "people", "--json").stdout)
    assert [row["speaker"] for row in answer["results"]] == expected
    assert answer["threshold"] == pytest.approx(np.log(4) - (1 if model_set == "offline" else 0.3))
    assert all(row["llr"] > row["runner_up_llr"] and row["runner_up"] in expected[:4] for row in answer["results"])


@with_and_without_networks
def test_verify_rejects_enrollment_of_several_speakers_unless_check_is_off(model_set, test_paths):
    assert "more than one speaker" in run_expecting_failure(
        "fishervoice", "verify", "--enroll", "people", "--test", test_paths[0]
    )
    (verdict,) = fishervoice.verify("people", test_paths[0], check_enrolment=False).verdicts
    assert verdict.name == test_paths[0]


@with_and_without_networks
def test_identify_names_inconsistent_enrollment_file(model_set, test_paths):
    shutil.copy(test_paths[5], "people/Cy/odd.opus")
    with pytest.raises(
        fishervoice.InputError, match=r"of Cy contains more than one speaker: people/Cy/odd\.opus unlike"
    ):
        fishervoice.identify(test_paths, "people")


@pytest.fixture
def enrollment_keys(test_paths):
    """List the recordings of people/ in the data directory `data`, and return their keys."""
    files = find_files(Path("people"))
    write_file(Path("data/wav.scp"), "".join(f"{path.stem} {path}\n" for path in files))
    write_file(Path("data/utt2spk"), "".join(f"{path.stem} {path.parent.name}\n" for path in files))
    return [path.stem for path in files]


@pytest.fixture
def stored_enrollment(enrollment_keys):
    """The embeddings of `data`, in `vectors`. The audio is deleted."""
    run_line("fishervoice embed data --out vectors")
    shutil.rmtree("people")


def assert_same_matches(actual, expected):
    assert [match.speaker for match in actual] == [match.speaker for match in expected]
    assert [match.llr for match in actual] == pytest.approx([match.llr for match in expected], abs=0.01)


def test_identify_accepts_data_directory(test_paths, enrollment_keys):
    expected = fishervoice.identify(test_paths, "people").results
    assert_same_matches(fishervoice.identify(test_paths, "data").results, expected)


@pytest.mark.parametrize("source", ["people", "data"])
def test_identify_accepts_stored_embeddings_without_their_audio(test_paths, enrollment_keys, source):
    expected = fishervoice.identify(test_paths, "people").results
    run_line(f"fishervoice embed {source} --out vectors")
    shutil.rmtree("people")
    assert_same_matches(fishervoice.identify(test_paths, "vectors").results, expected)


def test_compare_accepts_stored_embeddings(test_paths):
    run_line("fishervoice embed people --out vectors")
    expected = fishervoice.compare("people", test_paths)
    np.testing.assert_allclose(fishervoice.compare("vectors", test_paths), expected, atol=0.01)


def test_identify_escapes_formula_in_speaker_name(test_paths):
    assert "\t'=Bo\t" in run_command("fishervoice", "identify", test_paths[1], "--known", "people").stdout


def test_identify_rejects_embeddings_of_other_model(test_paths, stored_enrollment):
    message = run_failing_line(f"fishervoice identify {test_paths[1]} --known vectors --model telephone")
    assert "another model" in message


def test_cluster_names_clusters_after_stored_speakers(test_paths, stored_enrollment):
    run_command("fishervoice", "cluster", *test_paths, "--known", "vectors", "--out", "out")
    names = [line.split("\t")[2] for line in Path("out/labels.tsv").read_text().splitlines()]
    assert names == ["speaker", "Ann Lee", "'=Bo", "Cy", "Di", "unknown", "unknown"]


def test_cluster_accepts_stored_embeddings(stored_enrollment):
    assert "12 recordings in 4 clusters" in run_line("fishervoice cluster vectors --out out").stderr


def test_verify_trials_accepts_stored_embeddings(enrollment_keys, stored_enrollment):
    first, second, *_, other_speaker = enrollment_keys
    write_file(Path("trials"), f"{first} {second} target\n{first} {other_speaker} nontarget\n")
    assert "EER 0.00%" in run_line("fishervoice verify --trials trials --root vectors --out scores").stdout


@pytest.fixture
def trials_with_silence(test_paths):
    write_audio(Path("lists/silence.wav"), np.zeros(16000))
    return write_file(Path("lists/pairs"), f"silence.wav {test_paths[0]}\n{test_paths[0]} {test_paths[1]}\n" * 2)


def test_verify_trials_gives_neutral_score_to_silent_recording(trials_with_silence):
    assert "2 lack speech" in run_line(f"fishervoice verify --trials {trials_with_silence} --out scores").stderr
    assert np.sign(np.loadtxt("scores", usecols=2)).tolist() == [0, -1, 0, -1]


@pytest.mark.parametrize("output", ["lists/pairs", "lists/silence.wav"])
def test_verify_trials_keeps_output_file_that_holds_no_scores(trials_with_silence, output):
    assert "holds no scores" in run_failing_line(f"fishervoice verify --trials {trials_with_silence} --out {output}")


def test_verify_trials_names_missing_recording(trials_with_silence):
    write_file(trials_with_silence, "silence.wav gone.wav")
    assert "gone.wav" in run_failing_line(f"fishervoice verify --trials {trials_with_silence} --out scores")


def test_verify_trials_needs_output_option():
    assert "or else --trials and --out" in run_failing_line("fishervoice verify --trials pairs")


@pytest.fixture
def stereo_call(test_paths):
    """call.wav, with Ann Lee on channel 0 and =Bo on channel 1."""
    channels = [protocols.read_samples_16k(path)[:40000] for path in test_paths[:2]]
    write_audio(Path("call.wav"), np.column_stack(channels) / 32768)


def test_identify_reads_selected_channel(stereo_call):
    assert fishervoice.identify("call.wav", "people", channel=1).results[0].nearest == "=Bo"


def test_identify_reads_each_channel(stereo_call):
    rows = json.loads(run_line("fishervoice identify call.wav --known people --channel each --json").stdout)["results"]
    assert {row["path"]: row["nearest"] for row in rows} == {"call.wav:0": "Ann Lee", "call.wav:1": "=Bo"}


def test_verify_reads_each_channel(stereo_call):
    first, second = fishervoice.verify("people/Ann Lee", "call.wav", channel="each").verdicts
    assert first.llr > 0 > second.llr


def test_cluster_reads_each_channel(stereo_call):
    assert fishervoice.cluster("call.wav", channel="each").clusters.tolist() == [1, 2]


def test_embed_rejects_channel_that_file_lacks(stereo_call):
    assert "no channel 2" in run_failing_line("fishervoice embed call.wav --channel 2 --out out")


with_each_result_file = pytest.mark.parametrize(
    ("command", "name"), [("cluster", "labels.tsv"), ("cluster", "report.html"), ("embed", "keys.tsv")]
)


@with_each_result_file
def test_command_keeps_user_file_with_name_of_result(test_paths, command, name):
    user_file = write_file(Path("out", name), "mine")
    assert "not as fishervoice wrote it" in run_failing_line(f"fishervoice {command} {test_paths[0]} --out out")
    assert list(Path("out").iterdir()) == [user_file]


@with_each_result_file
def test_command_keeps_edited_result(test_paths, command, name):
    run_line(f"fishervoice {command} {test_paths[0]} --out out")
    write_file(Path("out", name), "edited")
    assert "not as fishervoice wrote it" in run_failing_line(f"fishervoice {command} {test_paths[0]} --out out")


@pytest.mark.parametrize("command", ["cluster", "embed"])
def test_command_replaces_only_results_of_same_audio(test_paths, command):
    for _ in range(2):
        run_line(f"fishervoice {command} {test_paths[0]} --out out")
    assert "other audio" in run_failing_line(f"fishervoice {command} {test_paths[1]} --out out")
