"""Names stay distinct, no row or option value is dropped, and invalid arguments are rejected."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fishervoice
from fishervoice.api.sources import make_distinct
from fishervoice.data.rttm import read_rttm, skip_reserved_numbers
from helpers import (
    ROOT,
    load_table,
    run_command,
    run_expecting_failure,
    run_recipe,
    synthesize_samples,
    write_audio,
    write_file,
)


def write_speaker(path, speaker, take=0):
    return write_audio(Path(path), synthesize_samples(speaker, take, seconds=4))


def write_data_directory(directory, **speakers_by_id):
    lines = [
        f"{key} {write_speaker(f'{directory}-{n}.wav', speaker)}\n"
        for n, (key, speaker) in enumerate(speakers_by_id.items())
    ]
    write_file(Path(directory, "wav.scp"), "".join(lines))
    return directory


def read_enrolled_names(*known):
    options = [word for path in known for word in ("--known", path)]
    tests = [write_speaker(f"test{speaker}.wav", speaker) for speaker in range(3)]
    result = json.loads(run_command("fishervoice", "identify", *options, *tests, "--json").stdout)
    return [row["nearest"] for row in result["results"]][: result["people"]]


@pytest.mark.parametrize("link", [False, True])
def test_diarize_numbers_unenrolled_speaker_past_enrolled_labels(link):
    write_speaker("people/Speaker1/a.wav", 0)
    turns = fishervoice.diarize(write_speaker("other.wav", 2), known="people", link=link).turns["other.wav"]
    assert {turn.speaker for turn in turns} == {2}


@given(st.sets(st.integers(1, 12)))
def test_skip_reserved_numbers_enumerates_free_numbers(reserved):
    expected = [number for number in range(1, 30) if number not in reserved][:10]
    assert [skip_reserved_numbers(number, sorted(reserved)) for number in range(1, 11)] == expected


def test_diarize_rejects_enrolled_names_with_one_rttm_label():
    write_speaker("people/Bo Ek.wav", 0)
    write_speaker("people/Bo_Ek.wav", 1)
    with pytest.raises(fishervoice.InputError, match="'Bo Ek' and 'Bo_Ek' would get one label"):
        fishervoice.diarize("people/Bo Ek.wav", known="people")


def test_cluster_prefixes_ids_shared_by_two_data_directories():
    write_data_directory("jan", utt1=0, utt2=1)
    write_data_directory("feb", utt1=2, utt3=3)
    run_command("fishervoice", "cluster", "jan", "feb", "--out", "out")
    names = [line.split("\t")[0] for line in Path("out/labels.tsv").read_text().splitlines()[1:]]
    assert names == ["jan/utt1", "utt2", "feb/utt1", "utt3"]


def test_diarize_keeps_recording_ids_in_rttm():
    write_data_directory("data", **{"siteA/rec": 0, "siteB/rec": 1})
    run_command("fishervoice", "diarize", "data", "--out", "out")
    ids = {path.name: path.read_text().split()[1] for path in Path("out").glob("*.rttm")}
    assert ids == {"siteA_rec.rttm": "siteA/rec", "siteB_rec.rttm": "siteB/rec"}


def test_embed_keeps_utterance_ids_as_keys():
    write_data_directory("data", **{"siteA/rec": 0, "siteB/rec": 1})
    run_command("fishervoice", "embed", "data", "--out", "out")
    assert list(load_table("scp:out/vectors.scp")) == ["siteA/rec", "siteB/rec"]


def test_read_rttm_rejects_ids_that_differ_only_in_punctuation():
    lines = [f"SPEAKER {recording} 1 0 1 <NA> <NA> a <NA> <NA>\n" for recording in ("a/b", "a_b")]
    with pytest.raises(fishervoice.InputError, match="a/b and a_b differ only in punctuation"):
        read_rttm([write_file(Path("rttm"), "".join(lines))])


@given(st.lists(st.sampled_from(["a", "a-2", "a-3", "a-2-2", "b"])))
def test_make_distinct_keeps_first_occurrences(names):
    distinct_names = make_distinct(names)
    assert len(set(distinct_names)) == len(names)
    assert [distinct_names[names.index(name)] for name in names] == names


def test_identify_enrolls_every_known_option():
    write_speaker("first/ann.wav", 0)
    write_speaker("first/bob.wav", 1)
    write_speaker("second/cat/1.wav", 2)
    run_command("fishervoice", "embed", "second", "--out", "stored")
    assert read_enrolled_names("first", "stored") == ["ann", "bob", "cat"]


@pytest.mark.parametrize("option", ["--transcript", "--model", "--out", "--format", "--channel", "--track"])
def test_command_rejects_repeated_single_valued_input(option):
    message = run_expecting_failure("fishervoice", "diarize", "a.wav", option, "0", f"{option}=1")
    assert f"{option} takes one value, but got '0' and '1'" in message


def test_recipe_rejects_repeated_corpus():
    result = run_recipe("quickstart", "work", "--corpus", "a", "--corpus", "b", ok=False)
    assert "--corpus takes one value, but got 'a' and 'b'" in result.stderr


@pytest.fixture
def people_with_stored_vectors():
    write_speaker("people/ann/1.wav", 0)
    write_speaker("people/bob/1.wav", 1)
    run_command("fishervoice", "embed", "people/ann", "people/bob", "--out", "people")
    return "people"


def test_known_directory_includes_audio_added_after_embed(people_with_stored_vectors):
    write_speaker("people/cat/1.wav", 2)
    assert read_enrolled_names(people_with_stored_vectors) == ["ann", "bob", "cat"]


def test_known_directory_uses_stored_vectors_once_audio_is_deleted(people_with_stored_vectors):
    shutil.rmtree("people/ann")
    shutil.rmtree("people/bob")
    assert read_enrolled_names(people_with_stored_vectors) == ["ann", "bob"]


def test_cluster_of_current_directory_includes_audio_added_after_embed():
    write_speaker("wav/a.wav", 0)
    run_command("fishervoice", "embed", "wav", "--out", ".")
    write_speaker("b.wav", 1)
    assert fishervoice.cluster(".").names == ["b.wav", "wav/a.wav"]


def test_known_directory_is_rejected_if_layout_contradicts_stored_speakers():
    write_speaker("work/people/ann/1.wav", 0)
    run_command("fishervoice", "embed", "work/people", "--out", "work")
    with pytest.raises(fishervoice.InputError, match="name different speakers"):
        fishervoice.identify("work/people/ann/1.wav", "work")


def test_directory_with_audio_and_vectors_of_other_audio_is_rejected():
    run_command("fishervoice", "embed", write_speaker("a.wav", 0), "--out", "mixed")
    write_speaker("mixed/b.wav", 1)
    with pytest.raises(fishervoice.InputError, match="holds audio, and the vectors of other audio"):
        fishervoice.cluster("mixed")


def test_compare_gives_nan_rows_in_input_order():
    first, second, third = (write_speaker(f"{speaker}.wav", speaker) for speaker in range(3))
    silence = write_audio(Path("silence.wav"), np.zeros(32000))
    expected = fishervoice.compare([first, second], [second, third])
    actual = fishervoice.compare([first, silence, second, first, "missing.wav"], [second, third])
    nan_row = [math.nan] * 2
    np.testing.assert_allclose(actual, [expected[0], nan_row, expected[1], expected[0], nan_row], atol=1e-4)


def test_compare_gives_nan_when_one_side_has_no_speech():
    actual = fishervoice.compare((np.zeros(32000), 16000), [write_speaker("a.wav", 0), write_speaker("b.wav", 1)])
    np.testing.assert_array_equal(actual, [[math.nan, math.nan]])


@pytest.fixture
def voxceleb_trials():
    for speaker in range(2):
        for take in range(2):
            write_speaker(f"wav/id{speaker}/video{take}/00001.wav", speaker, take)
    write_audio(Path("wav/id1/video1/00002.wav"), np.zeros(32000))
    pairs = "1 id0/video0/00001.wav id0/video1/00001.wav", "0 id0/video0/00001.wav id1/video0/00001.wav"
    return write_file(Path("trials"), "\n".join([*pairs, "1 id1/video0/00001.wav id1/video1/00002.wav"]))


def test_verify_trials_resolves_relative_paths_in_stored_vectors(voxceleb_trials):
    run_command("fishervoice", "embed", "wav", "--out", "vectors")
    expected = fishervoice.verify_trials(voxceleb_trials, root="wav").llrs
    shutil.rmtree("wav")
    np.testing.assert_allclose(fishervoice.verify_trials(voxceleb_trials, root="vectors").llrs, expected, atol=1e-2)


def test_verify_trials_rejects_paths_that_two_stored_directories_share(voxceleb_trials):
    shutil.copytree("wav", "aac")
    run_command("fishervoice", "embed", "wav", "aac", "--out", "vectors")
    with pytest.raises(fishervoice.InputError, match="in both wav/ and aac/"):
        fishervoice.verify_trials(voxceleb_trials, root="vectors")


def test_verify_trials_reads_paths_when_current_directory_is_data_directory():
    write_file(Path("wav.scp"), f"a {write_speaker('a.wav', 0)}\nb {write_speaker('b.wav', 2)}\n")
    (expected,) = fishervoice.verify("a.wav", "b.wav").verdicts
    actual = fishervoice.verify_trials(write_file(Path("trials"), "a.wav b.wav\n"))
    assert actual.llrs == pytest.approx([expected.llr], abs=1e-3)


def test_verify_trials_keeps_first_row_whose_keys_are_column_names():
    paths = [write_speaker(f"{name}.wav", speaker) for speaker, name in enumerate(("enroll", "test", "a", "b"))]
    run_command("fishervoice", "embed", *paths, "--out", "vectors")
    assert len(fishervoice.verify_trials(write_file(Path("trials"), "enroll test\na b\n"), root="vectors").llrs) == 2


@pytest.mark.parametrize("function", [fishervoice.verify, fishervoice.identify])
def test_api_rejects_nan_threshold(function):
    with pytest.raises(fishervoice.InputError, match=r"threshold must be .* got nan"):
        function("a.wav", "b.wav", threshold=math.nan)


@pytest.mark.parametrize("name", ["num_speakers", "min_speakers", "max_speakers", "nj", "track"])
@pytest.mark.parametrize("value", [math.nan, 1.5, -1])
def test_cluster_rejects_invalid_integer(name, value):
    with pytest.raises(fishervoice.InputError, match=rf"--{name.replace('_', '-')} .* got {value}"):
        fishervoice.cluster("a.wav", **{name: value})


def test_version_option_prints_version_of_changelog():
    name, version = run_command("fishervoice", "--version").stdout.split()
    assert name == "fishervoice"
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text()
