#!/usr/bin/env python3
"""Make data directories from LibriSpeech, downloading it if need be.

For clustering (protocol B), training audio is cut into consecutive segments of 3.5 s, and a test
utterance is its first 3.5 s. For verification (protocol C), a chapter of 60 s or more enrolls its
first 120 s, and is scored against every utterance of the same gender outside it.

example: prepare_librispeech.py --task=verify --corpus=/corpora/LibriSpeech data
"""

from pathlib import Path
from typing import Annotated, Literal

from fishervoice.corpora.cutting import cut_utterances, measure_durations
from fishervoice.corpora.download import OPENSLR, fetch_archive
from fishervoice.corpora.files import find_child, find_corpus_root, find_files
from fishervoice.corpora.output import write_sets
from fishervoice.corpora.protocol import write_protocol
from fishervoice.data.data_directory import DataDir, make_id, parse_gender
from fishervoice.utils.errors import require, require_keys
from fishervoice.utils.text import iterate_numbered_lines
from fishervoice.workflow.program import run


def make_archive_url(mirror: str, subset: str) -> str:
    resource = 31 if subset in ("train-clean-5", "dev-clean-2") else 12
    return f"{mirror}/{resource}/{subset}.tar.gz"


def _read_genders(root: Path) -> dict[str, str]:
    listing = find_child(root, "SPEAKERS.TXT")
    rows = (
        [line.split("|") for _, line in iterate_numbered_lines(listing) if line[0] != ";"] if listing.exists() else []
    )
    return {row[0].strip(): gender for row in rows if len(row) > 1 and (gender := parse_gender(row[1]))}


def read_librispeech(root: Path, subsets: list[str]) -> DataDir:
    data = DataDir()
    genders = _read_genders(root)
    for subset in subsets:
        require(find_child(root, subset).is_dir(), f"{root} has no subset {subset}; download it, or name other sets")
        for path in find_files(find_child(root, subset)):
            key = make_id(path.stem)
            require(key.count("-") == 2, f"{path} is not named SPEAKER-CHAPTER-NUMBER; is this LibriSpeech?")
            if key in data.wav:  # The small subsets repeat parts of the large ones.
                continue
            data.add_recording(key, path)
            speaker = data.utt2spk[key] = key.split("-")[0]
            data.set_entry("utt2session", key, key.rpartition("-")[0])
            if speaker in genders:
                data.set_entry("spk2gender", speaker, genders[speaker])
    return data


SEGMENT_SECONDS = 3.5


def main(
    out: Annotated[Path, "gets train/ and test/"],
    *,
    task: Annotated[Literal["cluster", "verify"], "which protocol"] = "cluster",
    corpus: Annotated[str, "the unpacked corpus; without it, a download"] = "",
    train_sets: Annotated[str, "subsets to train on, comma-separated"] = "train-clean-5,dev-clean",
    test_sets: Annotated[str, "subsets to test on"] = "test-clean",
    mirror: Annotated[str, "OpenSLR or a mirror of it"] = "",
    downloads: Annotated[Path, "where downloads go"] = Path("downloads"),
) -> None:
    train_names, test_names = (sets.lower().replace(",", " ").split() for sets in (train_sets, test_sets))
    for subset in [] if corpus else train_names + test_names:
        fetch_archive(make_archive_url(mirror or OPENSLR, subset), downloads)
    root = find_corpus_root(Path(corpus or downloads), "LibriSpeech")
    train = read_librispeech(root, train_names)
    test = read_librispeech(root, test_names)
    if task == "cluster":
        write_sets(
            out,
            train=cut_utterances(train, SEGMENT_SECONDS),
            test=cut_utterances(test, SEGMENT_SECONDS, first_only=True),
        )
        return
    genders = test.extras.get("spk2gender", {})
    require_keys(genders, test.spk2utt, find_child(root, "SPEAKERS.TXT"), "speaker")
    measure_durations(train)
    write_sets(out, train=train, test=test)
    write_protocol(test, out / "test", seconds=120, min_seconds=60)


if __name__ == "__main__":
    run(main)
