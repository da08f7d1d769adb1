"""NIST SRE 2001 (evaluation) and 2002 (background), one-speaker cellular data."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from fishervoice.audio.reader import read_audio_info
from fishervoice.corpora.cutting import cut_utterances, measure_durations
from fishervoice.corpora.files import AUDIO_SUFFIXES, find_files
from fishervoice.corpora.sre_lists import parse_file_id, read_index, read_key
from fishervoice.data.data_directory import DataDir, make_id, parse_gender
from fishervoice.utils.errors import error_context, require, require_keys, warn_about

PAPER_MODELS = 174
PAPER_TESTS = 2038
_SEGMENT_SECONDS = 15  # Eight of them are as long as an enrollment.


class Discs(NamedTuple):
    """The audio files by id.

    A training file is below a directory whose name contains "train", and has its model's id.
    """

    training: dict[str, Path]
    segments: dict[str, Path]
    indexes: list[Path]
    genders: dict[str, str]


def _list_directory_names(path: Path, root: Path) -> list[str]:
    return [part.lower() for part in path.relative_to(root).parts[:-1]]


def find_discs(roots: list[Path]) -> Discs:
    discs = Discs({}, {}, [], {})
    for root in roots:
        files = find_files(root, AUDIO_SUFFIXES | {".ndx"})
        evaluation = [
            path for path in files if not any(name.startswith("dev") for name in _list_directory_names(path, root))
        ]
        for path in evaluation or files:
            directory_names = _list_directory_names(path, root)
            key = parse_file_id(path.stem)
            if path.suffix.lower() == ".ndx":
                if not key.startswith("detect2"):
                    discs.indexes.append(path)
                continue
            paths_by_id = discs.training if any("train" in name for name in directory_names) else discs.segments
            other = paths_by_id.setdefault(key, path)
            require(
                other.stat().st_size == path.stat().st_size,
                f"{other} and {path} have one id; name only the one-speaker cellular directory",
            )
            for gender in filter(None, map(parse_gender, directory_names)):
                discs.genders[key] = gender
    require(discs.training or discs.segments, f"no audio in {', '.join(map(str, roots))}; check the path")
    return discs


def _add_utterance(
    data: DataDir, utterance: str, speaker: str, path: Path, gender: str | None, channel: int | None = None
) -> None:
    data.add_recording(utterance, path)
    data.utt2spk[utterance] = speaker
    data.set_entry("utt2session", utterance, utterance)
    data.set_entry("reco2file_and_channel", utterance, f"{make_id(path.stem)} {'AB'[channel or 0]}")
    if gender:
        data.set_entry("spk2gender", speaker, gender)


def _warn_about_two_channels(data: DataDir, keys_with_channel: Iterable[str] = ()) -> None:
    ambiguous_keys = []
    for key in data.wav.keys() - set(keys_with_channel):
        with error_context(f"recording {key}"):
            if read_audio_info(data.wav[key]).channels > 1:
                ambiguous_keys.append(key)
    warn_about(ambiguous_keys, "recording", "have two channels and no side in the lists; side A is used")


class Evaluation(NamedTuple):
    data: DataDir
    enroll: dict[str, list[str]]
    trials: list[str]


def _require_targets(models: set[str], speakers: set[str], key_path: Path | None) -> None:
    """Raise InputError unless most models have a target trial. A column of PINs can match a few model ids by chance."""
    with_target = models & speakers
    require(
        2 * len(with_target) > len(models),
        f"{key_path}: only {len(with_target)} of {len(models)} models have a target trial, so its speakers are not "
        "the models' ids; give a key that names those, or its columns with --key-columns",
    )


def read_evaluation(discs: Discs, index_paths: list[Path], key_path: Path | None, columns: str) -> Evaluation:
    all_paths = discs.segments | discs.training
    # Without training directorys, NIST's numeric model ids tell the training files from the segments.
    training = discs.training or {key: path for key, path in all_paths.items() if key.isdigit()}
    require(training, "found no training files; put them below a directory named train")
    segments = {key: path for key, path in discs.segments.items() if discs.training or key not in training}
    key = read_key(key_path, training, segments, columns) if key_path else None
    index = read_index(index_paths or discs.indexes, training)
    pairs = list(index.trials or (key.labels if key else ()))
    require(pairs, "found no .ndx file; name the trials with --index")
    require_keys(training, (model for model, _ in pairs), "the corpus", "training file")
    require_keys(segments, (segment for _, segment in pairs), "the corpus", "test segment")
    if key and key.labels:
        require_keys({" ".join(pair): None for pair in key.labels}, map(" ".join, pairs), key_path, "trial")
    elif key:
        require_keys(key.speakers, (segment for _, segment in pairs), key_path, "test segment")
        _require_targets({model for model, _ in pairs}, {key.speakers[test] for _, test in pairs}, key_path)

    evaluation = Evaluation(DataDir(), {}, [])
    genders = discs.genders | index.genders
    for model in sorted({model for model, _ in pairs}):
        evaluation.enroll[model] = [f"train-{model}"]
        _add_utterance(evaluation.data, f"train-{model}", model, training[model], genders.get(model))
    for model, segment in pairs:
        speaker = key.speakers.get(segment, f"unknown_{segment}") if key else f"unknown_{segment}"
        if segment not in evaluation.data.wav:
            gender = genders.get(speaker) or genders.get(segment) or genders.get(model)
            _add_utterance(evaluation.data, segment, speaker, segments[segment], gender, index.channels.get(segment))
        label = ""
        if key:
            label = " target" if key.labels.get((model, segment), speaker == model) else " nontarget"
        evaluation.trials.append(f"{model} {segment}{label}")
    _warn_about_two_channels(evaluation.data, index.channels)
    measure_durations(evaluation.data)
    return evaluation


def read_background_set(discs: Discs, key_path: Path | None, columns: str) -> DataDir:
    """Return the background, cut into segments, with each recording as a session.

    Speaker ids get a prefix, because each year's numbering starts again.
    """
    training = discs.training or {key: path for key, path in discs.segments.items() if key.isdigit()}
    require(training, "the background has no training files; put them below a directory named train")
    speaker_and_path_by_id = {model: (model, path) for model, path in training.items()}
    if key_path:
        speakers = read_key(key_path, training, discs.segments, columns).speakers
        _require_targets(set(training), set(speakers.values()), key_path)
        speaker_and_path_by_id |= {
            key: (speakers[key], path) for key, path in discs.segments.items() if key in speakers
        }
        warn_about(
            discs.segments.keys() - speaker_and_path_by_id.keys(),
            "background segment",
            "have no speaker in the key and were skipped",
        )
    else:
        logging.warning(
            "without --background-key, the background is the %d training files alone, one call per speaker. "
            "The SVM then has fewer impostors, and nothing shows the variability between calls: expect more "
            "errors, and scores from `best` that are too confident",
            len(training),
        )
    data = DataDir()
    for key, (speaker, path) in speaker_and_path_by_id.items():
        _add_utterance(
            data, f"bg{speaker}-{key}", f"bg{speaker}", path, discs.genders.get(speaker) or discs.genders.get(key)
        )
    _warn_about_two_channels(data)
    return cut_utterances(data, _SEGMENT_SECONDS, keep_rest=True)
