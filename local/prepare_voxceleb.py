#!/usr/bin/env python3
"""Make data directories from VoxCeleb 1 and 2, as their archives unpack.

The training set is VoxCeleb 2's development set. The test set holds the utterances of VoxCeleb 1 that the trial lists
name, with the trials of VoxCeleb1-O. voxceleb1_e and voxceleb1_h have the other two lists. All three are the cleaned
versions, and may lie anywhere below the corpus directories.

example: prepare_voxceleb.py /corpora/voxceleb1,/corpora/voxceleb2 data
"""

import re
from pathlib import Path
from typing import Annotated

from fishervoice.corpora.files import parse_directory_list, walk_files
from fishervoice.corpora.output import write_sets
from fishervoice.data.data_directory import DataDir
from fishervoice.utils.errors import require, summarize_keys
from fishervoice.utils.text import read_rows, write_lines
from fishervoice.workflow.program import run

LIST_NAMES = {"test": "veri_test2.txt", "voxceleb1_e": "list_test_all2.txt", "voxceleb1_h": "list_test_hard2.txt"}
# SPEAKER/VIDEO/NUMBER. The ids of VoxCeleb 1 begin with id1, and those of VoxCeleb 2 with id0.
AUDIO_PATH = re.compile(r"(?:^|/)(id[01]\d{4})/([\w-]+)/(\d+)\.(?:wav|m4a|flac)$", re.IGNORECASE)
TEST_DIRECTORY = re.compile(r"(^|_)test(_|$)", re.IGNORECASE)
LABELS = {"1": "target", "0": "nontarget"}
Trial = tuple[str, str, str]  # Two utterances and a label.


def make_key(path_match: re.Match[str]) -> str:
    return "-".join(path_match.groups())


def read_corpora(roots: list[Path]) -> tuple[DataDir, DataDir, dict[str, Path]]:
    """Return VoxCeleb 1, the development set of VoxCeleb 2, and the paths of the trial lists by file name."""
    voxceleb1 = DataDir()
    voxceleb2 = DataDir()
    list_paths = {}
    for root in roots:
        for path in walk_files(root):
            relative_path = path.relative_to(root)
            if path.name.lower() in LIST_NAMES.values():
                list_paths[path.name.lower()] = path
            if not (match := AUDIO_PATH.search(relative_path.as_posix())):
                continue
            speaker, video, _ = match.groups()
            data = voxceleb1 if speaker[2] == "1" else voxceleb2
            is_in_test_directory = any(map(TEST_DIRECTORY.search, relative_path.parts[:-3]))
            key = make_key(match)
            # Some users keep a WAV copy beside each M4A file.
            if key not in data.wav and not (data is voxceleb2 and is_in_test_directory):
                data.add_recording(key, path)
                data.utt2spk[key] = speaker
                data.set_entry("utt2session", key, f"{speaker}-{video}")
    return voxceleb1, voxceleb2, list_paths


def read_trial_list(path: Path) -> list[Trial]:
    """Return the distinct trials of a list whose lines are `1|0 PATH PATH`."""
    trials = {}
    for number, (label, *audio_paths) in read_rows(path):
        keys = [make_key(match) for match in map(AUDIO_PATH.search, audio_paths) if match]
        require(
            label in LABELS and len(keys) == len(audio_paths) == 2,
            f"{path}:{number}: expected '1|0 id10270/VIDEO/00001.wav id10300/VIDEO/00002.wav'; get the list again",
        )
        trials[keys[0], keys[1]] = LABELS[label]
    return [(enroll_key, test_key, label) for (enroll_key, test_key), label in trials.items()]


def main(
    corpus: Annotated[str, "the directories of both corpora and of the trial lists, comma-separated"],
    out: Annotated[Path, "gets train/, test/, voxceleb1_e/ and voxceleb1_h/"],
) -> None:
    voxceleb1, voxceleb2, list_paths = read_corpora(parse_directory_list(corpus))
    require(voxceleb2.wav, f"{corpus} has no audio of VoxCeleb 2, such as dev/aac/id00012/VIDEO/00001.m4a; unpack it")
    trials_by_set = {}
    keys_by_set = {}
    for name, list_name in LIST_NAMES.items():
        require(
            list_name in list_paths, f"{corpus} has no {list_name}; get it from VoxCeleb 1's page, and put it there"
        )
        trials_by_set[name] = read_trial_list(list_paths[list_name])
        keys_by_set[name] = {key for trial in trials_by_set[name] for key in trial[:2]}
        missing_keys = keys_by_set[name] - voxceleb1.wav.keys()
        require(
            not missing_keys,
            f"{corpus} lacks {summarize_keys(missing_keys, 'utterance')} of {list_name}; "
            "unpack both the development set and the test set of VoxCeleb 1",
        )
    keys_by_set["test"] = set().union(*keys_by_set.values())  # So that each utterance is embedded once.
    write_sets(out, train=voxceleb2, **{name: voxceleb1.subset(keys) for name, keys in keys_by_set.items()})
    for name, trials in trials_by_set.items():
        write_lines(out / name / "trials", map(" ".join, trials))


if __name__ == "__main__":
    run(main)
