#!/usr/bin/env python3
"""Data-directory tools. The scripts with Kaldi's names beside this one call it."""

import logging
import random
import shutil
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal

from fishervoice.data.data_directory import RECORDING_FILES, SPEAKER_FILES, UTTERANCE_FILES, DataDir, claim_directory
from fishervoice.io.locations import read_locations
from fishervoice.utils.errors import InputError, require, require_keys, summarize_keys
from fishervoice.utils.text import read_groups, read_rows, write_groups, write_lines, write_mapping
from fishervoice.workflow.program import run_subcommand

_FILES = ("wav.scp", "segments", "utt2spk", "spk2utt", *UTTERANCE_FILES, *SPEAKER_FILES, *RECORDING_FILES)
_FIX = "run fix_data_dir.sh"
Directory = Annotated[Path, "a data directory"]
Ignored = Annotated[bool, "accepted as in Kaldi; that file is checked whenever it is there"]


def _list_existing_files(directory: Path) -> list[Path]:
    return [directory / name for name in _FILES if (directory / name).exists()]


def validate(
    directory: Directory,
    *,
    no_wav: Annotated[bool, "do not ask for audio"] = False,
    no_feats: Ignored = False,
    no_text: Ignored = False,
) -> None:
    """Check that a data directory is consistent, and sorted as Kaldi needs it."""
    data = DataDir.read(directory)
    if not no_wav:
        data.check(directory)
    for path in _list_existing_files(directory):
        for (_, previous_fields), (number, fields) in pairwise(read_rows(path, max_split=1)):
            require(previous_fields[0] < fields[0], f"{path}:{number}: {fields[0]} is out of order; {_FIX}")
    require((directory / "spk2utt").exists(), f"{directory / 'spk2utt'} is missing; {_FIX}")
    require(read_groups(directory / "spk2utt") == data.spk2utt, f"{directory}: spk2utt and utt2spk disagree; {_FIX}")
    for name, mapping in data.extras.items():
        keys = data.spk2utt if name in SPEAKER_FILES else data.wav
        if name in UTTERANCE_FILES:
            keys = data.utt2spk
        if differing := mapping.keys() ^ keys.keys():
            raise InputError(f"{directory / name} lacks or adds {summarize_keys(differing, 'key')}; {_FIX}")
    speakers = [data.utt2spk[key] for key in sorted(data.utt2spk)]
    if speakers != sorted(speakers):
        logging.warning("utterances and speakers sort differently. Kaldi's scripts need ids of the form SPEAKER-ID")
    print(f"{directory}: valid, {data.format_summary()}")


def fix(directory: Directory) -> None:
    """Sort a data directory and drop what is incomplete. The old files go to .backup/."""
    require((directory / "utt2spk").exists(), f"{directory / 'utt2spk'} is missing; check the path")
    with tempfile.TemporaryDirectory(dir=directory, prefix=".fix") as scratch:
        for path in _list_existing_files(directory):  # Drop repeated lines; a key with two values is an error.
            max_split = 1 if path.name in ("wav.scp", "text") or path.suffix == ".scp" else -1
            write_lines(Path(scratch, path.name), dict.fromkeys(" ".join(row) for _, row in read_rows(path, max_split)))
        try:
            data = DataDir.read(scratch)
        except InputError as error:
            raise InputError(str(error).replace(scratch, str(directory))) from None
    tables = [data.extras[name] for name in UTTERANCE_FILES if name in data.extras]
    complete_keys = [
        key for key in data.utt2spk if (data.has_audio(key) or not data.wav) and all(key in table for table in tables)
    ]
    require(complete_keys, f"{directory}: no utterance is in every file; check that the files use the same ids")
    backup = directory / ".backup"
    while backup.exists():
        backup = backup.with_name(f".backup.{int(backup.suffix[1:] or 0) + 1}")
    backup.mkdir()
    for path in _list_existing_files(directory):
        shutil.copy(path, backup)
    data.subset(complete_keys).write(directory)
    print(f"{directory}: kept {len(complete_keys)} of {len(data.utt2spk)} utterances; the old files are in {backup}")


def _split_evenly(items: list[str], count: int) -> list[list[str]]:
    return [items[len(items) * part // count : len(items) * (part + 1) // count] for part in range(count)]


def split(
    directory: Directory,
    count: Annotated[int, "number of parts; fewer are made if there is too little to split"],
    *,
    per_utt: Annotated[bool, "balance utterances, in recording order, and not whole speakers"] = False,
    out: Annotated[Path | None, "where parts 1, 2, ... go, if not in DIRECTORY/splitCOUNT"] = None,
) -> None:
    """Split a data directory for parallel jobs, and print the number of parts."""
    require(count >= 1, "the number of parts must be positive")
    data = DataDir.read(directory, need_speakers=False)
    data.check(directory)
    if per_utt:
        ordered = data.sort_by_recording(data.utt2spk)
        parts = _split_evenly(ordered, min(count, len(ordered)))
    else:
        spk2utt = data.spk2utt
        groups = _split_evenly(list(spk2utt), min(count, len(spk2utt)))
        parts = [[key for speaker in group for key in spk2utt[speaker]] for group in groups]
    out = out or directory / (f"split{count}utt" if per_utt else f"split{count}")
    claim_directory(out, empty=True)
    for number, keys in enumerate(parts, 1):
        data.subset(keys).write(out / str(number))
    print(len(parts))


def subset(
    directory: Directory,
    count_and_out: Annotated[list[str], "COUNT OUT_DIR, or with a list only OUT_DIR"],
    *,
    speakers: Annotated[bool, "take whole speakers until COUNT utterances are reached"] = False,
    per_spk: Annotated[bool, "take COUNT utterances of each speaker"] = False,
    first: Annotated[bool, "take the first utterances and not random ones"] = False,
    utt_list: Annotated[Path | None, "take the utterances in this file"] = None,
    spk_list: Annotated[Path | None, "take the speakers in this file"] = None,
    seed: Annotated[int, "seed of the choice"] = 0,
) -> None:
    """Copy part of a data directory."""
    data = DataDir.read(directory)
    (*count_text, out) = count_and_out
    require(Path(out).resolve() != directory.resolve(), "the output would replace the input; name a new directory")

    def order_keys(keys: list[str]) -> list[str]:
        return keys if first else random.Random(seed).sample(keys, len(keys))

    if list_path := utt_list or spk_list:
        require(not count_text, "give a list or a count, not both")
        groups = data.spk2utt if spk_list else {key: [key] for key in data.utt2spk}
        names = {fields[0] for _, fields in read_rows(list_path)}
        if unknown := names - groups.keys():
            raise InputError(f"{list_path}: {summarize_keys(unknown, 'key')} are not in {directory}; remove them")
        keys = [key for name in names for key in groups[name]]
    else:
        require(len(count_text) == 1 and count_text[0].isdecimal(), "expected DIRECTORY COUNT OUT_DIR")
        count = int(count_text[0])
        spk2utt = data.spk2utt
        require(per_spk or count <= len(data.utt2spk), f"{directory} has only {data.format_summary()}; ask for fewer")
        if per_spk:
            keys = [key for speaker_keys in spk2utt.values() for key in order_keys(speaker_keys)[:count]]
        elif speakers:
            keys = []
            for speaker in order_keys(list(spk2utt)):
                if len(keys) < count:
                    keys += spk2utt[speaker]
        else:
            keys = order_keys(sorted(data.utt2spk))[:count]
    part = data.subset(keys)
    part.write_new(out)
    print(f"{out}: {part.format_summary()}")


def combine(
    out: Annotated[Path, "the new data directory"], sources: Annotated[list[Path], "the directories to combine"]
) -> None:
    """Combine data directories. A file that some of them lack is omitted."""
    from fishervoice.corpora.cutting import make_closed_segments  # It imports NumPy, unlike most of these tools.

    require(out.resolve() not in map(Path.resolve, sources), "the output would replace an input; name a new directory")
    parts = [DataDir.read(source) for source in sources]
    combined = DataDir()
    has_segments = any(part.segments for part in parts)
    shared_files = set.intersection(*(set(part.extras) for part in parts))
    for source, part in zip(sources, parts, strict=True):
        if repeated := combined.utt2spk.keys() & part.utt2spk.keys():
            raise InputError(f"{source}: {summarize_keys(repeated, 'utterance')} came before; rename them")
        if clashes := [key for key, audio in part.wav.items() if combined.wav.get(key, audio) != audio]:
            raise InputError(f"{source}: {summarize_keys(clashes, 'recording')} came before, with other audio")
        combined.wav |= part.wav
        combined.utt2spk |= part.utt2spk
        if has_segments:
            combined.segments |= make_closed_segments(part)
        for name in shared_files:
            combined.extras.setdefault(name, {}).update(part.extras[name])
    combined.write_new(out)
    print(f"{out}: {combined.format_summary()}")


def make_pools(data: DataDir, size: int) -> dict[str, list[str]]:
    """Return groups of about `size` utterances of one session, which are about as long as an enrollment."""
    pools = {}
    for session, keys in data.sessions.items():
        count = max(1, round(len(keys) / size))
        for number in range(count):
            pools[f"{session}-{number:03d}"] = keys[len(keys) * number // count : len(keys) * (number + 1) // count]
    return pools


def groups(
    directory: Directory,
    *,
    unit: Annotated[Literal["utterance", "speaker", "enroll", "pool"], "what a line stands for"] = "utterance",
    pool_size: Annotated[int, "utterances of one session in a pool, to be about as long as an enrollment"] = 8,
) -> None:
    """Print lines of `key utterance...`: single utterances, speakers, enrollments or pools."""
    require(pool_size >= 1, "--pool-size must be positive")
    data = DataDir.read(directory, need_speakers=unit in ("speaker", "pool"))
    if unit == "enroll":
        from fishervoice.data.trials import read_protocol

        enroll = read_protocol(directory, data)[1] if (directory / "trials").exists() else {}
        write_groups(
            "-", read_groups(directory / "enroll") if (directory / "enroll").exists() or not enroll else enroll
        )
    elif unit == "pool":
        write_groups("-", make_pools(data, pool_size))
    else:
        write_groups("-", data.spk2utt if unit == "speaker" else {key: [key] for key in data.utt2spk})


def filter(directory: Directory, scp: Annotated[Path, "a table that has all its utterances"]) -> None:
    """Print the lines of an scp that belong to a data directory."""
    keys = DataDir.read(directory, need_speakers=False).utt2spk
    entries = read_locations(scp)
    require_keys(entries, keys, scp)
    write_mapping("-", {key: entries[key] for key in keys})


def disjoint(train: Directory, test: Directory, *, nj: Annotated[int, "number of processes"] = 1) -> None:
    """Check that a training and a test set share no speaker or audio, and that no trial tests on enrollment audio."""
    from fishervoice.corpora.overlap import require_disjoint
    from fishervoice.data.trials import read_protocol

    for directory in (train, test):
        require((directory / "utt2spk").exists(), f"{directory}/utt2spk is missing; stage 0 writes it: run that first")
    train_data = DataDir.read(train)
    test_data = DataDir.read(test)
    require(len(train_data.spk2utt) > 1, f"{train} has one speaker, and training needs at least two; add speakers")
    require_disjoint(train_data, test_data, f"{train} and {test}", nj)
    if (test / "trials").exists():
        read_protocol(test, test_data)


def degrade(directory: Directory, out: Directory, *, seed: Annotated[int, "seed of the sessions"] = 0) -> None:
    """Copy a data directory, adding each utterance again as if from another microphone and room.

    No audio is written: stage 1 simulates the session for the utterances that utt2degrade marks.
    """
    source = DataDir.read(directory)
    source.check(directory)
    require(out.resolve() != directory.resolve(), "the output would replace the input; name a new directory")
    data = DataDir(source.wav, extras={name: source.extras.get(name, {}) for name in ("spk2gender", *RECORDING_FILES)})
    for key, speaker in source.utt2spk.items():
        for copy, copy_seed in (key, 0), (f"{key}-degraded", seed + 1):
            data.utt2spk[copy] = speaker
            data.segments[copy] = source.get_segment(key)
            data.set_entry("utt2degrade", copy, copy_seed)
            for name in ("utt2session", "utt2dur"):
                if key in source.extras.get(name, {}):
                    data.set_entry(name, copy, source.extras[name][key])
    data.write_new(out)


def hold_out(
    directory: Directory,
    fit: Annotated[Path, "gets the speakers to train on"],
    dev: Annotated[Path, "gets the others, without augmented copies, with enroll and trials"],
    *,
    share: Annotated[float, "fraction of the speakers to hold out"] = 1 / 3,
    max_speakers: Annotated[int, "hold out no more than this"] = 100,
    like: Annotated[Path | None, "hold out the speakers of this data directory"] = None,
    system: Annotated[str, "the system that needs them, for error messages"] = "",
    seed: Annotated[int, "seed of the choice"] = 0,
) -> None:
    """Split the training speakers, so that thresholds are tuned on speakers that a back end has not seen."""
    from fishervoice.corpora.protocol import write_protocol

    data = DataDir.read(directory)
    require(directory.resolve() not in (fit.resolve(), dev.resolve()), "an output would replace the input; rename it")
    spk2utt = data.spk2utt
    genders = data.extras.get("spk2gender", {})
    remedy = f"add speakers, or leave {system} out of --systems" if system else "add speakers"
    require(len(spk2utt) >= 4, f"holding speakers out needs four in {directory}, which has {len(spk2utt)}; {remedy}")
    session_counts = Counter(data.utt2spk[keys[0]] for keys in data.sessions.values())
    speakers = random.Random(seed).sample(list(spk2utt), len(spk2utt))
    speakers.sort(key=lambda name: (genders.get(name, ""), session_counts[name] > 1))  # Stratifies the split.
    count = max(2, min(round(share * len(speakers)), max_speakers, len(speakers) - 2))
    held_out_speakers = {speakers[(2 * number + 1) * len(speakers) // (2 * count)] for number in range(count)}
    if like:
        held_out_speakers = set(DataDir.read(like).utt2spk.values())
    augmented_keys = {key for key, mark in data.extras.get("utt2degrade", {}).items() if mark != "0"}
    data.subset(key for key, speaker in data.utt2spk.items() if speaker not in held_out_speakers).write_new(fit)
    held_out = data.subset(
        key for key, speaker in data.utt2spk.items() if speaker in held_out_speakers and key not in augmented_keys
    )
    held_out.write_new(dev)
    write_protocol(held_out, dev, max_trials=300_000)


if __name__ == "__main__":
    commands = validate, fix, split, subset, combine, disjoint, degrade, hold_out, groups, filter
    run_subcommand("data_dir.py", __doc__, commands)
