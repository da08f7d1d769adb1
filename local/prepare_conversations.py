#!/usr/bin/env python3
"""Make a data directory for diarization from a directory of audio with RTTM and optional UEM files, at any depth.

A recording is the audio file that has its name, alone or before a dot: ES2002a is ES2002a.Mix-Headset.wav.
A Kaldi data directory is taken with its segments and reco2num_spk; its reference is the file rttm, or else *.rttm.

example: prepare_conversations.py /corpora/voxconverse data/test
"""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated

from fishervoice.corpora.files import find_files, parse_directory_list
from fishervoice.data.data_directory import DataDir, make_id
from fishervoice.data.recordings import read_speaker_counts
from fishervoice.data.rttm import read_rttm, read_uem, require_distinct_ids, write_rttm
from fishervoice.diarization.turns import Turn
from fishervoice.utils.errors import require, warn_about
from fishervoice.utils.text import write_lines
from fishervoice.workflow.program import run


def find_annotations(roots: list[Path], file_type: str) -> list[Path]:
    """Return the file named `file_type` in each root if there is one, or else all files with that suffix."""
    combined_files = [root / file_type for root in roots if (root / file_type).is_file()]
    return combined_files or [path for root in roots for path in find_files(root, [f".{file_type}"])]


def find_audio(roots: list[Path], recordings: Collection[str]) -> DataDir:
    """Return the audio of each recording. Of several microphones, AMI's mix of the headsets is used."""
    data = DataDir()
    candidates = dict[str, list[Path]]()
    unused = []
    for path in (path for root in roots for path in find_files(root)):
        candidate_ids = [make_id(path.stem), make_id(path.name.partition(".")[0])]
        name = next((candidate_id for candidate_id in candidate_ids if candidate_id in recordings), None)
        if name:
            candidates.setdefault(name, []).append(path)
        else:
            unused.append(path.name)
    for name, paths in candidates.items():
        paths = [path for path in paths if ".mix-headset." in path.name.lower()] or paths
        require(len(paths) == 1, f"{name} could be {' or '.join(map(str, paths[:2]))}; keep one in the corpus")
        data.add_recording(name, paths[0])
    warn_about(unused, "audio file", "have no reference and are skipped")
    return data


def main(
    corpus: Annotated[str, "a directory, or several separated by commas"],
    out: Annotated[Path, "gets wav.scp, rttm and any uem, segments and reco2num_spk"],
) -> None:
    roots = parse_directory_list(corpus)
    paths = find_annotations(roots, "rttm")
    regions = read_uem(find_annotations(roots, "uem"))
    require(paths, f"{corpus} holds no .rttm file; for audio without a reference, use `fishervoice diarize`")
    reference = {make_id(path.stem): list[Turn]() for path in paths if not path.stat().st_size} | read_rttm(paths)
    if (roots[0] / "wav.scp").is_file():
        data = DataDir.read_audio(roots[0])
        data.extras["reco2num_spk"] = {key: str(n) for key, n in read_speaker_counts(roots[0] / "reco2num_spk").items()}
    else:
        data = find_audio(roots, reference.keys() | regions.keys())
    require_distinct_ids(data.wav)
    names = {make_id(name): name for name in data.wav}  # The data directory's ids, by the form in which they match.
    require(
        names.keys() & reference.keys(), f"no audio in {corpus} has the name of a recording in its RTTMs; rename it"
    )
    warn_about(reference.keys() - names.keys(), "recording", "of the reference have no audio and are skipped")
    if regions:
        warn_about(names.keys() - regions.keys(), "recording", "are in no UEM file, and are scored entirely")
    data.utt2spk = {key: data.get_segment(key).recording for key in data.segments or data.wav}
    data.write_new(out)
    write_rttm(out / "rttm", {names[name]: reference.get(name, []) for name in sorted(names)})
    (out / "uem").unlink(missing_ok=True)
    if regions:
        spans = ((names[name], span) for name in sorted(names) for span in regions.get(name, [(0, 86400)]))
        write_lines(out / "uem", (f"{name} 1 {start:.3f} {end:.3f}" for name, (start, end) in spans))
    print(f"{out}: {len(names)} recordings")


if __name__ == "__main__":
    run(main)
