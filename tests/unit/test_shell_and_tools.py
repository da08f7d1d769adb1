"""The option parsers, the local launcher and the data-directory tools."""

import errno
import fcntl
import os
import re
import runpy
import signal
import subprocess
import termios
import time

import numpy as np
import psutil
import pytest

from fishervoice.data.data_directory import DataDir
from fishervoice.options import Parser
from fishervoice.utils.text import read_settings
from helpers import (
    ROOT,
    add_formatting_noise,
    read_stage_settings,
    run_command,
    run_expecting_failure,
    run_line,
    write_audio,
    write_file,
)

STAGE_LIBRARY = ROOT / "utils/lib/stage.sh"
SCRIPT = """#!/usr/bin/env bash
# Says its settings.
# Usage: say.sh [options] WORD
set -euo pipefail
the_name=nobody  # who
loud=false  # how
. parse_options.sh
echo "$the_name|$loud|$1"
"""


@pytest.fixture
def script(tmp_path):
    return "bash", write_file(tmp_path / "say.sh", SCRIPT)


def test_parse_options_never_evaluates_values(script, tmp_path):
    assert run_command(*script, "--the-name", "$(touch x) 'a", "--loud=TRUE", "w").stdout == "$(touch x) 'a|true|w\n"
    assert not (tmp_path / "x").exists()


def test_parse_options_lets_command_line_override_untidy_conf_file(script, tmp_path):
    write_file(tmp_path / "a.conf", "\ufeff--the-name = b c # why\r\n\r\nloud=True\r\n")
    assert run_command(*script, "--loud", "false", "--config", "a.conf", "w").stdout == "b c|false|w\n"


def test_parse_options_prints_defaults_in_help(script):
    assert "who (default: nobody)" in run_command(*script, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--PATH", "x", "w"], "unknown option --PATH"),
        (["--loud", "yes", "w"], "true or false"),
        (["--loud"], "needs a value"),
        ([], "usage: say.sh"),
    ],
)
def test_parse_options_rejects_bad_command_line(script, arguments, message):
    assert message in run_expecting_failure(*script, *arguments)


def test_parse_options_accepts_any_defined_variable_as_kaldi_does(tmp_path):
    lines = "nj=4\nname=a; value=b\nN=1\nlist=()\nreadonly fixed=1\n. parse_options.sh\n"
    lines += 'echo "$nj $name $value $N ${list[*]} $1"'
    script = "bash", write_file(tmp_path / "kaldi.sh", f"#!/usr/bin/env bash\n{lines}\n")
    options = "--nj 8 --name c --value d --N 2 --list e --list f w"
    assert run_command(*script, *options.split()).stdout == "8 c d 2 e f w\n"
    for option in ("--fixed", "--undefined", "--HOME", "--_line"):
        assert f"unknown option {option}" in run_expecting_failure(*script, option, "1")


def test_stage_shows_and_uses_defaults_of_its_binary(tmp_path):
    assert re.search(r"--delta-window .*\(default: 2\)", run_command("02_add_deltas.sh", "--help").stdout)
    run_command("02_add_deltas.sh", "out", env=os.environ | {"delta_window": "9"})
    assert read_stage_settings("out/frontend.conf").items() >= {("--delta-window", "2"), ("--delta-order", "1")}


@pytest.mark.parametrize("library", ["recipe.sh", "system.sh", "stage.sh"])
def test_script_copied_from_earlier_release_stops_with_upgrade_step(tmp_path, library):
    script = write_file(tmp_path / "run.sh", f'. "{ROOT}/utils/{library}"\ntouch reached\n')
    assert "must be remade; run 'fishervoice new RECIPE DIR'" in run_expecting_failure("bash", script)
    assert not (tmp_path / "reached").exists()


def test_job_inherits_callers_umask(tmp_path):
    run_command("02_add_deltas.sh", "out", umask=0o077)
    assert (tmp_path / "out/frontend.conf").stat().st_mode & 0o777 == 0o600


def test_binary_command_line_overrides_untidy_conf_file(tmp_path):
    write_file(
        tmp_path / "a.conf",
        add_formatting_noise("--splice 2\n--delta-window='4'\n--CMN=Sliding # why\n--delta_order=1"),
    )
    settings = run_line("write-frontend.py --splice=3 --relative-energy --config=a.conf -").stdout.split()
    assert {"--splice=3", "--delta-window=4", "--cmn=sliding", "--delta-order=1", "--relative-energy=true"} <= set(
        settings
    )
    assert "unknown option --slice" in run_expecting_failure("write-frontend.py", "--slice", "3", "-")


def test_every_script_prints_usage():
    scripts = [path for pattern in ("steps/*.sh", "local/*.sh", "egs/*/run.sh") for path in ROOT.glob(pattern)]
    assert len(scripts) > 40
    for path in scripts:
        assert "Usage" in run_command(path, "--help").stdout


def test_every_binary_prints_example(capsys):
    binaries = [*ROOT.glob("steps/bin/*.py"), *ROOT.glob("local/*.py")]
    assert len(binaries) > 50
    for path in binaries:
        module = runpy.run_path(path)
        with pytest.raises(SystemExit):
            Parser(module["main"], path.name, module["__doc__"]).parse_arguments(["--help"])
        assert "example" in capsys.readouterr().out, path


def test_run_py_substitutes_job_number_and_quotes_arguments(tmp_path):
    run_command(
        "run.py",
        "--mem",
        "2G",
        "JOB=1:3",
        "log/JOB.log",
        "echo",
        "JOB",
        "$(x) 'a\"",
        "|",
        "tr",
        "a",
        "b",
        ">",
        "out JOB",
    )
    assert (tmp_path / "out 3").read_text() == "3 $(x) 'b\"\n"
    assert "Ended with status 0" in (tmp_path / "log/2.log").read_text()


def test_run_py_shows_log_of_failed_job():
    message = run_expecting_failure(
        "run.py", "JOB=1:2", "JOB.log", "bash", "-c", "echo because JOB; ((JOB < 2))", "|", "cat"
    )
    assert "1 of 2 job(s) failed" in message
    assert "because 2" in message


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_run_py_stops_all_jobs_on_signal(tmp_path, signal_number):
    launcher = subprocess.Popen(
        ["run.py", "JOB=1:2", "JOB.log", "sleep", "60", "|", "cat"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    for _ in range(600):
        time.sleep(0.05)
        jobs = [job for job in psutil.process_iter(["cwd", "name"]) if job.info["cwd"] == str(tmp_path)]
        jobs = [job for job in jobs if job.info["name"] in ("sleep", "cat")]
        if len(jobs) >= 2:
            break
    assert jobs
    launcher.send_signal(signal_number)
    assert launcher.wait(20) == 128 + signal_number
    assert all(not job.is_running() or job.status() == psutil.STATUS_ZOMBIE for job in jobs)


def test_run_py_draws_progress_only_on_terminal(tmp_path):
    job = "import time, fishervoice.utils.progress as p\nfor _ in p.track_progress(range(9), 9): time.sleep(0.2)"
    command = ["run.py", "work.log", "python3", "-c", job]
    assert run_command(*command).stderr == ""
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    subprocess.run(command, stderr=terminal, check=True)
    assert re.search(rb"work: +\d+%", os.read(screen, 9999))


@pytest.fixture
def data(tmp_path):
    files = {
        "wav.scp": "1_a /x/a b.wav\n13_a b.wav\n13_b c.wav\n王_a cat d.wav |\n",
        "utt2spk": "1_a 1\n13_a 13\n13_b 13\n王_a 王\n",
        "spk2gender": "1 M\n13 female\n王 f\n",
    }
    for name, text in files.items():
        write_file(tmp_path / "data" / name, add_formatting_noise(text))
    return tmp_path / "data"


def test_fix_data_dir_makes_directory_valid(data):
    with open(data / "utt2spk", "a") as file:
        file.write("\nlost 7\n13_a 13\n")
    assert "duplicate key 13_a" in run_expecting_failure("validate_data_dir.sh", data)
    assert "kept 4 of 5" in run_command("fix_data_dir.sh", data).stdout
    assert (data / "spk2utt").read_text() == "1 1_a\n13 13_a 13_b\n王 王_a\n"
    assert (data / "spk2gender").read_text() == "1 m\n13 f\n王 f\n"
    assert "lost" in (data / ".backup/utt2spk").read_text()
    assert "4 utterances of 3 speakers" in run_command("validate_data_dir.sh", "--no-feats", data).stdout


def test_combine_data_inverts_split_data(data):
    assert run_command("split_data.sh", data, 9).stdout == "3\n"
    run_command("combine_data.sh", "joined", *(data / f"split9/{part}" for part in (1, 2, 3)))
    assert DataDir.read("joined") == DataDir.read(data)
    assert "came before" in run_expecting_failure("combine_data.sh", "twice", data, "joined")


def test_subset_data_dir_takes_count_per_speaker(data):
    run_command("subset_data_dir.sh", "--per-spk", data, 1, "subset")
    assert sorted(DataDir.read("subset").utt2spk.values()) == ["1", "13", "王"]


def test_subset_data_dir_replaces_its_output_by_listed_speakers(data, tmp_path):
    run_command("subset_data_dir.sh", data, 1, "subset")
    run_command("subset_data_dir.sh", "--spk-list", write_file(tmp_path / "list", "13\r\n"), data, "subset")
    assert DataDir.read("subset").wav == {"13_a": "b.wav", "13_b": "c.wav"}


def test_subset_data_dir_keeps_directory_of_user(data, tmp_path):
    write_file(tmp_path / "mine/utt2spk", "a s\n")
    assert "no recipe wrote" in run_expecting_failure("subset_data_dir.sh", data, 1, "mine")


def test_subset_data_dir_keeps_its_output_after_user_edited_it(data, tmp_path):
    run_command("subset_data_dir.sh", data, 1, "subset")
    write_file(tmp_path / "subset/wav.scp", "13_a mine.wav\n")
    assert "no recipe wrote" in run_expecting_failure("subset_data_dir.sh", data, 1, "subset")


@pytest.mark.parametrize(
    ("train", "test", "message"),
    [("data", "subset", "1 speaker(s) (13) are in both"), ("subset", "data", "one speaker")],
)
def test_disjoint_rejects_unusable_speaker_sets(data, tmp_path, train, test, message):
    run_command("subset_data_dir.sh", "--spk-list", write_file(tmp_path / "list", "13\n"), data, "subset")
    assert message in run_expecting_failure("data_dir.py", "disjoint", train, test)


def test_combine_data_closes_segments_and_expands_tilde(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_audio(tmp_path / "a.wav", np.zeros(24000))
    for name, text in {
        "a/wav.scp": "a ~/a.wav",
        "a/utt2spk": "a s",
        "b/wav.scp": "r ~/a.wav",
        "b/utt2spk": "b s\nc s",
    }.items():
        write_file(tmp_path / name, text)
    write_file(tmp_path / "b/segments", "b r 0 0.5\nc r 1 -1\n")
    run_command("combine_data.sh", "joined", "a", "b")
    assert (tmp_path / "joined/segments").read_text() == "a a 0.0 1.5\nb r 0.0 0.5\nc r 1.0 1.5\n"
    assert (tmp_path / "joined/wav.scp").read_text() == f"a {tmp_path}/a.wav\nr {tmp_path}/a.wav\n"


def test_conf_comment_needs_preceding_space_only_in_path(tmp_path):
    script = write_file(tmp_path / "say.sh", SCRIPT)
    for line, value in ("Ann#note", "Ann"), ("/a/b#1 # note", "/a/b#1"), ("'C#'", "C#"):
        conf = write_file(tmp_path / "a.conf", f"#\n--the-name={line}\n")
        assert run_command("bash", script, "--config", conf, "hi").stdout == f"{value}|false|hi\n"
        assert read_settings(conf) == [f"--the-name={value}"]


def test_run_py_accepts_grid_engine_switches(tmp_path):
    job = "bash", "-c", "mkdir alone && sleep 0.1 && rmdir alone && echo $OMP_NUM_THREADS threads"
    run_command("run.py", "-tc", 1, "-V", "-l", "mem=1G", "JOB=1:2", "JOB.log", *job)
    run_command("run.py", "-pe", "smp", 3, "3.log", *job)
    assert ["1 threads" in (tmp_path / f"{n}.log").read_text() for n in (1, 2, 3)] == [True, True, False]
    assert "unknown option -x" in run_expecting_failure("run.py", "-x", "a.log", "true")


@pytest.mark.parametrize(("options", "expected"), [([], "1"), (["--num-threads", "3"], "3")])
def test_run_single_uses_one_blas_thread_unless_more_are_requested(tmp_path, options, expected):
    script = f"readonly job=03_x; . {STAGE_LIBRARY}; scratch_dir=.; run_single_job x printenv OPENBLAS_NUM_THREADS"
    run_command("bash", write_file(tmp_path / "03_x.sh", script), "--nj", 4, *options)
    assert (tmp_path / "x.log").read_text().splitlines()[1] == expected


def test_thread_limits_reach_launcher_that_passes_only_path(tmp_path):
    launcher = write_file(tmp_path / "bare.pl", '#!/bin/bash\nshift; exec env -i PATH="$PATH" bash -c "$*"\n')
    launcher.chmod(0o755)
    script = (
        f"readonly job=05_x; . {STAGE_LIBRARY}; scratch_dir=.; run_single_thread_job x printenv OPENBLAS_NUM_THREADS"
    )
    script_path = write_file(tmp_path / "x.sh", f"# Usage: x.sh [options]\n{script}")
    assert run_command("bash", script_path, "--cmd", launcher).stdout == "1\n"


def test_lock_work_directory_warns_without_lock_support(tmp_path, monkeypatch, caplog):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    runpy.run_path(ROOT / "utils/stage.py")["lock_work_directory"]("work")
    assert "work cannot be locked" in caplog.text
