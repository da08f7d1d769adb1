"""--out changes atomically, under a lock, and never at the cost of an input."""

import resource
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import kaldiio
import numpy as np
import pytest

import fishervoice
from fishervoice.utils.locks import lock_directory
from helpers import read_all_files, run_command, run_expecting_failure, synthesize_samples, write_audio, write_file

# The command, killed just before its Nth rename. Every file that it writes or moves takes one.
KILLED_AT_RENAME = """
import os, sys
from fishervoice.cli.commands import main
remaining_renames = int(sys.argv.pop(1))
def kill_at_rename(event, arguments):
    global remaining_renames
    if event == "os.rename":
        remaining_renames -= 1
        if not remaining_renames:
            os.kill(os.getpid(), 9)
sys.addaudithook(kill_at_rename)
main()
"""
EMBED = "embed", "audio", "--model", "telephone", "--out", "out"


@pytest.fixture(autouse=True)
def audio():
    write_audio(Path("audio/a.wav"), synthesize_samples(0, seconds=4))
    write_audio(Path("audio/b.wav"), synthesize_samples(1, seconds=4))


def read_rttm_names(directory):
    return [line.split("\t")[0] for line in Path(directory, "recordings.tsv").read_text().splitlines()[1:]]


def test_diarize_keeps_exported_clips_that_it_enrolls():
    run_command("fishervoice", "diarize", "audio/a.wav", "--export-audio", "--out", "k")
    clips = read_all_files("k/a")
    run_command("fishervoice", "diarize", "audio/a.wav", "--known", "k/a", "--out", "k")
    assert read_all_files("k/a") == clips
    assert [path.parent.name for path in clips] == ["speaker1"]


def test_diarize_rejects_export_over_its_enrollment():
    command = "fishervoice", "diarize", "audio/a.wav", "--export-audio", "--out", "k"
    run_command(*command)
    before = read_all_files("k")
    assert "is an input, and would be replaced" in run_expecting_failure(*command, "--known", "k/a")
    assert read_all_files("k") == before


def test_diarize_keeps_earlier_output_that_is_its_transcript():
    run_command("fishervoice", "diarize", "audio/a.wav", "--format", "srt", "--out", "k")
    subtitles = Path("k/a.srt").read_text()
    run_command("fishervoice", "diarize", "audio/a.wav", "--transcript", "k/a.srt", "--out", "k")
    assert Path("k/a.srt").read_text() == subtitles


def test_embed_leaves_earlier_result_when_writing_fails():
    run_command("fishervoice", *EMBED)
    before = read_all_files("out")
    write_audio(Path("audio/c.wav"), synthesize_samples(2))

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2048, 2048))

    assert "File too large" in run_expecting_failure("fishervoice", *EMBED, preexec_fn=limit_file_size)
    assert read_all_files("out") == before


def test_embed_leaves_old_or_new_result_after_kill_at_any_rename():
    run_command("fishervoice", *EMBED)
    shutil.copytree("out", "original")
    write_audio(Path("audio/c.wav"), synthesize_samples(2))
    row_counts = []
    for rename_number in count(1):
        if subprocess.run([sys.executable, "-c", KILLED_AT_RENAME, str(rename_number), *EMBED]).returncode == 0:
            break
        row_counts.append(len(fishervoice.embed("out").vectors))
        shutil.rmtree("out")
        shutil.copytree("original", "out")
    assert row_counts == sorted(row_counts)
    assert set(row_counts) == {2, 3}


@pytest.mark.parametrize("rename_number", [3, 10], ids=["before-commit", "during-commit"])
def test_embed_reruns_after_kill(rename_number):
    assert subprocess.run([sys.executable, "-c", KILLED_AT_RENAME, str(rename_number), *EMBED]).returncode == -9
    run_command("fishervoice", *EMBED)
    expected = ["fishervoice-manifest.json", "keys.tsv", "recordings.json", "skipped.tsv", "vectors.ark", "vectors.scp"]
    assert sorted(path.name for path in Path("out").iterdir()) == expected


def run_concurrently(command_name):
    """Run the command on each file into one --out, and return the exit statuses."""
    with lock_directory(Path("out")):  # Neither can finish before the other has started.
        processes = [
            subprocess.Popen(["fishervoice", command_name, path, "--out", "out"], stderr=subprocess.DEVNULL)
            for path in ("audio/a.wav", "audio/b.wav")
        ]
    return [process.wait() for process in processes]


def test_concurrent_embeds_let_exactly_one_succeed():
    statuses = run_concurrently("embed")
    assert sorted(statuses) == [0, 1]
    assert fishervoice.embed("out").names == [["audio/a.wav", "audio/b.wav"][statuses.index(0)]]


def test_concurrent_diarizations_keep_both_results():
    assert run_concurrently("diarize") == [0, 0]
    assert read_rttm_names("out") == ["a.rttm", "b.rttm"]


def test_lock_directory_excludes_other_processes():
    increment = """
from pathlib import Path
from fishervoice.utils.locks import lock_directory
for _ in range(200):
    with lock_directory(Path("out")):
        Path("counter").write_text(str(int(Path("counter").read_text()) + 1))
"""
    write_file(Path("counter"), "0")
    for process in [subprocess.Popen([sys.executable, "-c", increment]) for _ in range(3)]:
        process.wait()
    assert Path("counter").read_text() == "600"


@pytest.mark.parametrize("out", ["audio", "audio/out"])
def test_diarize_rerun_ignores_earlier_exports(out):
    for _ in range(2):
        run_command("fishervoice", "diarize", "audio", "--export-audio", "--out", out)
    assert read_rttm_names(out) == ["a.rttm", "b.rttm"]


def test_search_ignores_exports_beside_their_recordings_after_move():
    run_command("fishervoice", "diarize", "audio", "--export-audio", "--out", "audio/out")
    Path("audio").rename("moved")
    assert fishervoice.embed(sorted(Path("moved").iterdir())).names == ["moved/a.wav", "moved/b.wav"]


def test_search_takes_exports_without_their_recordings():
    run_command("fishervoice", "diarize", "audio", "--export-audio", "--out", "audio/out")
    assert fishervoice.embed("audio/out").names == sorted(map(str, Path("audio/out").rglob("*.wav")))


def test_search_takes_exports_that_are_named_beside_their_recording():
    run_command("fishervoice", "diarize", "audio/a.wav", "--export-audio", "--out", "out")
    expected = ["audio/a.wav", *sorted(map(str, Path("out/a").rglob("*.wav")))]
    assert fishervoice.embed(["audio/a.wav", "out/a"]).names == expected


def test_diarize_keeps_files_of_dotted_recording_id_inside_out():
    write_file(Path("data/wav.scp"), ".. audio/a.wav\n")
    run_command("fishervoice", "diarize", "data", "--export-audio", "--out", "parent/out")
    assert list(Path("parent").iterdir()) == [Path("parent/out")]


def test_stored_vectors_are_readable_at_their_final_path():
    run_command("fishervoice", *EMBED)
    np.testing.assert_array_equal(kaldiio.load_scp("out/vectors.scp")["a"], fishervoice.embed("out").vectors[0])
