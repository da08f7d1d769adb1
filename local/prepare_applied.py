#!/usr/bin/env python3
"""Stage 0 of run.sh --apply: check a data directory, report what it lacks, and copy it in the form that stages read.

Prints the name of the copy, which is in OUT.

example: prepare_applied.py ~/data/eval data/train data/applied
"""

import logging
import os
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from fishervoice.corpora.overlap import require_disjoint
from fishervoice.corpora.protocol import write_protocol
from fishervoice.data.data_directory import DataDir, make_id
from fishervoice.data.trials import UNLABELED, Trials, read_protocol, read_trials
from fishervoice.io.specifiers import split_offset
from fishervoice.utils.errors import require, summarize_keys
from fishervoice.utils.streams import is_pipe
from fishervoice.utils.text import write_groups, write_lines
from fishervoice.workflow.program import run

NAMES_IN_USE = {"train", "test", "dev", "enroll", "log", "report"}
LABELS = {1: " target", 0: " nontarget", UNLABELED: ""}


def choose_copy_name(source: Path, out: Path) -> str:
    """Return the directory's name, prefixed with its parents' if it is in use.

    Each copy's link `origin` names its source.
    """
    for count in range(1, len(source.parts) + 1):
        name = make_id("_".join(source.parts[-count:])).lstrip(".-").replace("JOB", "job")  # Launchers replace JOB.
        origin = out / name / "origin"
        if name not in NAMES_IN_USE and (not origin.is_symlink() or origin.resolve() == source):
            break
    return name


def resolve_audio_paths(data: DataDir, directory: Path, base: Path) -> None:
    """Make the paths in `data.wav` absolute, resolving them from `base`, the current directory or `directory`."""
    for key, audio in data.wav.items():
        candidates = (str(Path(path, audio).absolute()) for path in (base, "", directory))
        existing_paths = (path for path in candidates if os.path.isfile(split_offset(path)[0]))
        data.wav[key] = audio if is_pipe(audio) else next(existing_paths, "")
    missing = summarize_keys((key for key, audio in data.wav.items() if not audio), "recording")
    require(all(data.wav.values()), f"{directory}/wav.scp: the audio of {missing} is missing; correct the paths")


def resolve_trial_ids(trials: Trials, data: DataDir) -> Trials:
    """Return the trials with utterance ids in place of unique path suffixes, which VoxCeleb's lists use."""
    ids: dict[str, str] = {}
    for key, audio in ({} if data.segments else data.wav).items():
        parts = audio.split("/")
        for suffix in ("/".join(parts[start:]) for start in range(len(parts))):
            ids[suffix] = suffix if suffix in ids else key
    ids |= {key: key for key in data.utt2spk}
    models, tests = ([ids.get(key, key) for key in keys] for keys in (trials.models, trials.tests))
    return replace(trials, models=models, tests=tests)


def write_copy(data: DataDir, source: Path, copy: Path, *, has_speakers: bool) -> None:
    data.write(copy)
    for name in ["origin", "enroll", "trials", *([] if has_speakers else ["utt2spk", "spk2utt"])]:
        (copy / name).unlink(missing_ok=True)
    is_inside_work_directory = source.is_relative_to(Path.cwd())
    (copy / "origin").symlink_to(os.path.relpath(source, copy.resolve()) if is_inside_work_directory else source)


def main(
    directory: Annotated[Path, "a data directory with at least wav.scp"],
    train: Annotated[Path, "the systems' training data, with which a labeled set must share nothing"],
    out: Annotated[Path, "gets the copy"],
    *,
    base: Annotated[Path, "where relative paths start; else here, or in the directory"] = Path(),
    make_trials: Annotated[bool, "where there are none, make them from utt2spk"] = False,
    unlabelled: Annotated[bool, "take only the audio"] = False,
    nj: Annotated[int, "number of processes"] = 1,
) -> None:
    has_table = (directory / "wav.scp").exists() or (directory / "feats.scp").exists()
    require(has_table, f"{directory} has no wav.scp; name a Kaldi data directory")
    data = DataDir.read(directory, need_speakers=False)
    trials = None
    if data.wav:
        data.check(directory)
    resolve_audio_paths(data, directory, base)
    has_speakers = not unlabelled and any(key != speaker for key, speaker in data.utt2spk.items())
    if (directory / "trials").exists() and not unlabelled:
        trials, enroll = read_protocol(directory, data, resolve_trial_ids(read_trials(directory / "trials"), data))
        require(set(trials.values) not in ({0}, {1}), f"{directory}/trials needs targets and nontargets, or no labels")
    if has_speakers or (trials and trials.values[0] != UNLABELED):
        require_disjoint(DataDir.read(train), data, f"{train} and {directory}", nj)
    if base.resolve() != Path.cwd():
        data.wav |= {key: f"cd {shlex.quote(str(base))} && {line}" for key, line in data.wav.items() if is_pipe(line)}

    copy = out / choose_copy_name(directory.resolve(), out)
    write_copy(data, directory.resolve(), copy, has_speakers=has_speakers)
    if trials:
        write_groups(copy / "enroll", enroll)
        write_lines(
            copy / "trials", (trials.format_trial(row) + LABELS[label] for row, label in enumerate(trials.values))
        )
    elif make_trials and data.wav and 1 < len(data.spk2utt) < len(data.utt2spk):
        write_protocol(data, copy, max_trials=1_000_000)
    elif make_trials:
        logging.warning("%s has no trials, nor speakers to make them from, so nothing is scored", directory)
    if not has_speakers and not unlabelled:
        logging.warning(
            "%s has no speakers in utt2spk: only _auto systems can cluster it, and there are no metrics", directory
        )
    print(copy.name)


if __name__ == "__main__":
    run(main)
