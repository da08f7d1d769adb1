#!/usr/bin/env python3
"""Make one data directory from CORPUS/SPEAKER/**/audio, with no trials. It is meant for training data.

example: prepare_speakers.py ~/voices data/voices
"""

from pathlib import Path
from typing import Annotated

from fishervoice.corpora.files import find_audio
from fishervoice.corpora.output import write_sets
from fishervoice.corpora.speaker_directories import read_speaker_directories
from fishervoice.data.data_directory import DataDir, make_id
from fishervoice.workflow.program import run


def read_unlabeled_files(root: Path) -> DataDir:
    data = DataDir()
    for path in find_audio(root):
        key = make_id(path.stem)
        data.add_recording(key, path)
        data.utt2spk[key] = key
    return data


def main(
    corpus: Annotated[Path, "a directory of speakers"],
    out: Annotated[Path, "the data directory to write"],
    *,
    unlabeled: Annotated[bool, "the audio is not sorted by speaker; make each file a speaker of its own"] = False,
) -> None:
    data = read_unlabeled_files(corpus) if unlabeled else read_speaker_directories(corpus)
    write_sets(out.parent, **{out.name: data})


if __name__ == "__main__":
    run(main)
