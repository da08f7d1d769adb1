#!/usr/bin/env python3
"""Make data directories from CORPUS/{train,test}/SPEAKER/**/audio.

A corpus of speaker directories alone is split at random, half of the speakers to each set.

example: prepare_folder.py ~/voices data
"""

import random
from pathlib import Path
from typing import Annotated

from fishervoice.corpora.files import find_child
from fishervoice.corpora.output import write_sets
from fishervoice.corpora.protocol import write_protocol
from fishervoice.corpora.speaker_directories import read_speaker_directories
from fishervoice.utils.errors import require
from fishervoice.workflow.program import run


def main(
    corpus: Annotated[Path, "a directory of speakers"],
    out: Annotated[Path, "gets train/ and test/"],
    *,
    seed: Annotated[int, "seed of the split"] = 0,
) -> None:
    set_directories = [find_child(corpus, name) for name in ("train", "test")]
    if any(part.is_dir() for part in set_directories):
        train, test = map(read_speaker_directories, set_directories)
    else:
        data = read_speaker_directories(corpus)
        groups = list(data.spk2utt.values())
        require(len(groups) >= 4, f"{corpus} has {len(groups)} speaker directory(s); training and test need two each")
        random.Random(seed).shuffle(groups)
        train, test = (data.subset(key for keys in groups[part::2] for key in keys) for part in (0, 1))
    write_sets(out, train=train, test=test)
    write_protocol(test, out / "test", max_trials=1_000_000)


if __name__ == "__main__":
    run(main)
