"""Diarization as a command and as a recipe, in each tier."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import fishervoice
import protocols
from conversations import DerAccumulator, read_rttm, splice_conversation
from fishervoice.corpora.files import find_files
from fishervoice.data.rttm import write_rttm
from helpers import (
    load_table,
    read_results,
    run_command,
    run_failing_line,
    run_line,
    run_recipe,
    synthesize_samples,
    write_audio,
    write_file,
)

with_every_model_set = pytest.mark.parametrize("model_set", ["offline", "segmentation", "networks"], indirect=True)


@pytest.fixture(scope="module")
def chapters(test_data):
    directories = sorted((test_data / "corpora/librispeech_sample/test").iterdir())
    return {f.name: max(map(find_files, sorted(f.iterdir())), key=len) for f in directories}


def write_conversation(chapters, rows, seconds, path, files=slice(None)):
    names = [list(chapters)[row] for row in rows]
    samples, reference = splice_conversation(
        {name: chapters[name][files] for name in names}, seconds, np.random.default_rng(0)
    )
    return write_audio(Path(path), samples), reference


def read_turns(path):
    return [
        (*span, speaker)
        for annotation in read_rttm(path).values()
        for span, _, speaker in annotation.itertracks(yield_label=True)
    ]


def list_speakers(turns):
    return {turn[2] for turn in turns}


@pytest.mark.parametrize(
    "model_set", ["offline", pytest.param("segmentation", marks=pytest.mark.long), "networks"], indirect=True
)
def test_diarize_command_and_recipe_agree_on_meetings(model_set, test_data):
    ami = test_data / "corpora/ami_excerpts"
    errors = DerAccumulator()
    system = model_set.replace("networks", "neural")
    run_command("fishervoice", "diarize", ami, "--out", "out")
    run_recipe("diarization", "work", "--corpus", ami, "--systems", system)
    staged = read_rttm(f"work/exp/{system}/test/rttm")
    for key, reference in read_rttm(ami / "reference.rttm").items():
        turns = read_turns(f"out/{key}.rttm")
        errors.add(reference, turns, 30)
        assert DerAccumulator().add(staged[key], turns, 30) < 0.5
    assert errors.to_percentages() < {"offline": 33, "segmentation": 21, "networks": 18.5}[model_set]
    assert read_results("work")[system, "all", "der"] == pytest.approx(errors.to_percentages(), abs=0.2)
    assert (errors.to_percentages("missed detection") < 12) == (model_set != "offline")  # The network detects overlap.
    assert Path("work/exp/report/index.html").read_text().count("reference: ") >= 18


@with_every_model_set
def test_diarize_finds_one_speaker_in_monologue(model_set, chapters):
    for paths in list(chapters.values())[:3]:
        samples = np.concatenate(list(map(protocols.read_samples_16k, paths[:5])))
        (turns,) = fishervoice.diarize((samples / 32768, 16000)).turns.values()
        assert list_speakers(turns) == {1}


@with_every_model_set
def test_diarize_finds_two_speakers_in_looped_audio_after_ring_tone(model_set, chapters):
    samples = protocols.read_samples_16k(write_conversation(chapters, (0, 1), 25, "two.wav")[0])
    looped = np.append(protocols.make_ring_tone(), np.tile(samples, 5)) / 32768
    (turns,) = fishervoice.diarize((looped, 16000)).turns.values()
    assert list_speakers(turns) == {1, 2}
    assert turns[0].start > 2.7
    assert turns[-1].end == pytest.approx(len(looped) / 16000, abs=1.5)


@with_every_model_set
def test_diarize_writes_empty_rttm_for_music_and_silence(model_set, rng):
    write_audio(Path("in/music.wav"), protocols.make_plucked_music(20, rng) / 32768)
    write_audio(Path("in/silence.wav"), np.zeros(32000))
    assert run_command("fishervoice", "diarize", "in", "--out", "out").stdout.count("no speech found") == 2
    assert Path("out/music.rttm").read_text() == Path("out/silence.rttm").read_text() == ""


@pytest.mark.parametrize("model_set", ["offline", "segmentation"], indirect=True)
def test_diarize_respects_unknown_bounded_and_given_count(model_set, chapters):
    path, reference = write_conversation(chapters, (3, 4, 5), 90, "three.wav")
    (turns,) = fishervoice.diarize(path).turns.values()
    assert DerAccumulator().add(reference, turns, 200) < 10
    for options, count in ({"num_speakers": 1}, 1), ({"max_speakers": 2}, 2), ({"num_speakers": 4}, 4):
        assert len(list_speakers(*fishervoice.diarize(path, **options).turns.values())) == count


@pytest.mark.parametrize("model_set", ["offline", "segmentation"], indirect=True)
def test_diarize_handles_very_short_audio(model_set):
    for seconds, count in (0.7, None), (0.7, 2), (1.5, 1), (5, None), (5, 2):
        (turns,) = fishervoice.diarize((synthesize_samples(seconds=seconds), 16000), count).turns.values()
        assert 0 <= turns[0].start < turns[-1].end <= seconds + 0.1
        assert len(list_speakers(turns)) <= (count or 1)
    assert fishervoice.diarize((np.zeros(10), 16000)).turns == {"array1": []}


@pytest.mark.parametrize("model_set", ["offline", "segmentation"], indirect=True)
def test_diarize_uses_oracle_speech_and_counts_of_data_directory(model_set, chapters):
    path, reference = write_conversation(chapters, (0, 1), 70, "two.wav")
    _, *later_tracks = reference.itertracks(yield_label=True)
    spans = [(round(span.start, 2), round(span.end, 2), speaker) for span, _, speaker in later_tracks]
    write_file(Path("data/wav.scp"), f"call {path.absolute()}\n")
    write_file(
        Path("data/segments"), "".join(f"part{n:02d} call {start} {end}\n" for n, (start, end, _) in enumerate(spans))
    )
    write_file(Path("data/reco2num_spk"), "call 3\n")
    write_rttm("data/rttm", {"call": spans})
    run_command("fishervoice", "diarize", "data", "--out", "out")
    run_recipe("diarization", "work", "--corpus", "data", "--systems", model_set)
    assert [path.name for path in Path("out").glob("*.rttm")] == ["call.rttm"]
    for turns in map(read_turns, ("out/call.rttm", f"work/exp/{model_set}/test/rttm")):
        assert len(list_speakers(turns)) == 3
        assert (turns[0][0], turns[-1][1]) == pytest.approx((spans[0][0], spans[-1][1]), abs=0.02)
    assert read_results("work")[model_set, "all", "missed"] == 0


@pytest.fixture
def conversations_with_shared_speaker(chapters):
    write_conversation(chapters, (0, 1), 30, "a.wav", slice(1, None, 2))
    write_conversation(chapters, (1, 2), 30, "b.wav", slice(2, None, 2))


def test_diarize_links_speaker_across_recordings(conversations_with_shared_speaker):
    first, second = map(list_speakers, fishervoice.diarize(["a.wav", "b.wav"], link=True).turns.values())
    assert (first, len(first & second), first | second) == ({1, 2}, 1, {1, 2, 3})


def test_diarize_names_enrolled_speaker_and_links_others(conversations_with_shared_speaker, chapters):
    write_file(Path("people/Bo Ek/1.opus"), list(chapters.values())[1][0].read_bytes())
    write_audio(Path("quiet.wav"), np.zeros(32000))
    run_command(
        "fishervoice", "diarize", "a.wav", "quiet.wav", "b.wav", "--known", "people", "--link", "true", "--out", "out"
    )
    assert fishervoice.diarize("quiet.wav", known="people", link=True).turns == {"quiet.wav": []}
    named = [list_speakers(read_turns(f"out/{name}.rttm")) for name in "ab"]
    assert (named[0] & named[1], len(named[0] | named[1])) == ({"Bo_Ek"}, 3)


def test_diarize_by_channel_removes_crosstalk(chapters):
    path, reference = write_conversation(chapters, (0, 1), 70, "mono.wav")
    samples = protocols.read_samples_16k(path) / 32768
    channels = np.zeros((len(samples), 2))
    for span, _, speaker in reference.itertracks(yield_label=True):
        part = slice(int(16000 * span.start), int(16000 * span.end))
        channels[part, reference.labels().index(speaker)] = samples[part]
    write_audio(Path("call.wav"), channels + 0.1 * channels[:, ::-1])
    (turns,) = fishervoice.diarize("call.wav", channel="each").turns.values()
    assert DerAccumulator().add(reference, turns, 200) < 5
    _, _, first_speaker = next(reference.itertracks(yield_label=True))
    assert reference.labels()[turns[0].speaker - 1] == first_speaker


def test_diarize_by_channel_rejects_mono_file():
    write_audio(Path("mono.wav"), synthesize_samples())
    assert "one channel" in run_failing_line("fishervoice diarize mono.wav --channel each --out out")


@pytest.fixture(scope="module")
def full_output(chapters, tmp_path_factory):
    """The output directory of `diarize` on <b>.wav, with every format, a transcript and clips."""
    directory = tmp_path_factory.mktemp("diarized")
    write_conversation(chapters, (0, 1), 30, directory / "<b>.wav")
    write_file(directory / "said.srt", "1\n00:00:00,500 --> 00:00:01,500\nHello\n")
    options = "--format JSON,srt,vtt,audacity --transcript said.srt --export-audio"
    run_line(f"fishervoice diarize <b>.wav {options} --out out", cwd=directory)
    return directory / "out"


def test_diarize_writes_same_turns_in_all_formats(full_output):
    turns = read_turns(full_output / "_b_.rttm")
    json_turns = [tuple(turn.values()) for turn in json.loads((full_output / "_b_.json").read_text())["turns"]]
    assert [pytest.approx(turn) for turn in turns] == json_turns
    assert (full_output / "_b_.txt").read_text().splitlines()[0] == "{:.3f}\t{:.3f}\t{}".format(*turns[0])
    assert (full_output / "_b_.srt").read_text().count(" --> ") == len(turns)
    assert (full_output / "_b_.vtt").read_text().count("<v speaker") == len(turns)


def test_diarize_labels_transcript(full_output):
    assert "speaker1: Hello" in (full_output / "_b_.transcript.srt").read_text()


def test_diarize_exports_clips_that_enroll_their_speakers(full_output):
    clip_directory = full_output / "_b_"
    assert sum(soundfile.info(clip).duration for clip in clip_directory.glob("*/*.wav")) > 25
    matches = fishervoice.identify(clip_directory / "speaker2", clip_directory).results
    assert {match.speaker for match in matches} == {"speaker2"}


def test_diarize_page_has_audio_and_escaped_name(full_output):
    page = (full_output / "report.html").read_text()
    assert page.count("data:audio/mpeg") == 1
    assert page.count("<button") == len(read_turns(full_output / "_b_.rttm")) + 2
    assert "<b>" not in page


def test_diarize_deletes_its_earlier_formats_and_clips(full_output):
    shutil.copytree(full_output, "out")
    run_command("fishervoice", "diarize", full_output.parent / "<b>.wav", "--out", "out")
    assert [path.name for path in Path("out").rglob("_b_*.*")] == ["_b_.rttm"]
    assert not list(Path("out").rglob("*.wav"))


def test_diarize_rejects_unknown_format():
    assert "no format 'xml'" in run_failing_line("fishervoice diarize a.wav --format xml --out out")


def test_diarize_keeps_rttm_of_user():
    write_audio(Path("gold/a.wav"), synthesize_samples())
    reference = write_file(Path("gold/a.rttm"), "mine")
    assert "not as fishervoice wrote it" in run_failing_line("fishervoice diarize gold --out gold")
    assert reference.read_text() == "mine"


@pytest.fixture
def separately_diarized_files():
    """in/a.wav and in/b.wav, which two calls have diarized into `out`."""
    for name in "ab":
        write_audio(Path(f"in/{name}.wav"), synthesize_samples())
        run_line(f"fishervoice diarize in/{name}.wav --out out")


def test_diarize_keeps_result_of_other_audio_with_same_name(separately_diarized_files):
    write_audio(Path("other/a.wav"), synthesize_samples())
    assert "other audio" in run_failing_line("fishervoice diarize other/a.wav --out out")
    expected_rows = [f"{name}.rttm\t{Path('in', name).absolute()}.wav" for name in "ab"]
    assert Path("out/recordings.tsv").read_text().splitlines()[1:] == expected_rows


def test_diarize_deletes_result_of_recording_that_became_unreadable(separately_diarized_files):
    write_file(Path("in/a.wav"), "damaged")
    run_line("fishervoice diarize in --out out")
    assert [path.name for path in Path("out").glob("*.rttm")] == ["b.rttm"]


@pytest.fixture(scope="module")
def synthetic_run(tmp_path_factory):
    """The work directory and the finished process of the diarization recipe with its defaults."""
    work = tmp_path_factory.mktemp("diarization")
    return work, run_recipe("diarization", work)


def test_diarization_recipe_runs_offline_on_synthetic_voices(synthetic_run):
    work, process = synthetic_run
    assert "skipping neural" in process.stderr
    assert "Synthetic voices" in process.stdout
    assert 0 < read_results(work)["offline", "all", "der"] < 50
    activities = load_table(f"scp:{work}/exp/detector/test/activities.scp")
    assert next(iter(activities.values())).shape == (150, 1)


def test_make_rttm_uses_edited_labels(synthetic_run):
    shutil.copytree(synthetic_run[0], "work", symlinks=True)
    labels = Path("work/exp/offline/test/labels")
    write_file(labels, "".join(f"{line.split()[0]} all\n" for line in labels.read_text().splitlines()))
    run_line("07_make_rttm.sh data/test exp/detector/test exp/offline/test", cwd="work")
    assert list_speakers(read_turns("work/exp/offline/test/rttm")) == {"speaker1"}


def test_diarization_recipe_reads_ami_layout(synthetic_run):
    source = synthetic_run[0] / "data/spliced/conversation01.wav"
    for microphone in ("Mix-Headset", "Array1-01"):
        write_file(Path(f"ami/conversation01/audio/conversation01.{microphone}.wav"), source.read_bytes())
    shutil.copy(source.with_suffix(".rttm"), "ami")
    write_file(Path("ami/uems/conversation01.uem"), "conversation01 1 0 20\n")
    run_recipe("diarization", "work", "--corpus", "ami", "--set", "07_label_speakers.max_speakers=1")
    assert "Mix-Headset" in Path("work/data/test/wav.scp").read_text()
    assert Path("work/data/test/uem").read_text() == "conversation01 1 0.000 20.000\n"
    (rttm_path,) = Path("work/runs").glob("*/exp/offline/test/rttm")
    assert list_speakers(read_turns(rttm_path)) == {"speaker1"}
