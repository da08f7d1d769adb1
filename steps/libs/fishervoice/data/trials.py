"""Trial lists and scores, held as arrays of numbers so that ten million lines fit in memory."""

import math
from array import array
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from fishervoice.data.data_directory import DataDir
from fishervoice.io.objects import require_finite
from fishervoice.utils.arrays import Array, iterate_slices
from fishervoice.utils.errors import InputError, error_context, require, require_keys, summarize_keys
from fishervoice.utils.streams import PathLike, is_regular_output
from fishervoice.utils.text import read_groups, read_rows, write_lines

Rows = Iterable[tuple[int, list[str]]]
UNLABELED = -1
LABELS = {
    **dict.fromkeys(("target", "tgt", "true", "t", "1"), 1),
    **dict.fromkeys(("nontarget", "non-target", "non_target", "imp", "impostor", "imposter", "false", "f", "0"), 0),
}


@dataclass(frozen=True)
class Trials:
    """Trial i compares models[model_indices[i]] with tests[test_indices[i]]; `values` are labels or scores."""

    models: list[str]
    tests: list[str]
    model_indices: Array
    test_indices: Array
    values: Array

    def __len__(self) -> int:
        return len(self.values)

    def format_trial(self, trial: int) -> str:
        return f"{self.models[self.model_indices[trial]]} {self.tests[self.test_indices[trial]]}"

    def subset(self, rows: Array) -> "Trials":
        return Trials(self.models, self.tests, self.model_indices[rows], self.test_indices[rows], self.values[rows])

    def find_rows(self, row_by_key: Mapping[str, int]) -> tuple[Array, Array]:
        """Return each trial's enrollment and test row, where both are utterances; -1 for a key that is not mapped."""
        models, tests = (np.array([row_by_key.get(key, -1) for key in keys]) for keys in (self.models, self.tests))
        return models[self.model_indices], tests[self.test_indices]

    def encode_trials(self, reference: "Trials") -> Array:
        """Return an integer per trial that identifies it among those of `reference`; negative if a key is missing."""

        def find_indices(keys: list[str], reference_keys: list[str]) -> Array:
            indices = {key: index for index, key in enumerate(reference_keys)}
            return np.array([indices.get(key, -1) for key in keys])

        models = find_indices(self.models, reference.models)[self.model_indices]
        tests = find_indices(self.tests, reference.tests)[self.test_indices]
        return np.where(tests < 0, -1, models * len(reference.tests) + tests)


def _read_trial_table(
    name: PathLike, rows: Rows, parse: Callable[[list[str]], float], expected: str, repeats: bool = False
) -> Trials:
    models: dict[str, int] = {}
    tests: dict[str, int] = {}
    model_indices = array("i")
    test_indices = array("i")
    values = array("d")
    for number, fields in rows:
        try:
            values.append(parse(fields))
        except (ValueError, KeyError):
            raise InputError(f"{name}:{number}: expected '{expected}', got '{' '.join(fields)[:80]}'") from None
        model_indices.append(models.setdefault(fields[0], len(models)))
        test_indices.append(tests.setdefault(fields[1], len(tests)))
    require(values, f"{name} is empty; it needs lines of '{expected}'")
    trials = Trials(list(models), list(tests), np.asarray(model_indices), np.asarray(test_indices), np.asarray(values))
    codes = trials.encode_trials(trials)
    sorted_codes = np.sort(codes)
    if not repeats and len(repeated_codes := sorted_codes[1:][sorted_codes[1:] == sorted_codes[:-1]]):
        raise InputError(
            f"{name}: the trial '{trials.format_trial(int(np.argmax(codes == repeated_codes[0])))}' occurs twice; "
            "keep one"
        )
    return trials


def _parse_label(fields: list[str]) -> float:
    if len(fields) == 2:
        return UNLABELED
    _, _, label = fields
    return LABELS[label.lower()]


def _parse_score(fields: list[str]) -> float:
    _, _, text = fields
    score = float(text)
    if not math.isfinite(score):
        raise ValueError(text)
    return score


def _move_label_last(rows: Rows) -> Rows:
    """Yield the rows with VoxCeleb's `1 a b` reordered to Kaldi's `a b 1`. The first line determines the format."""
    is_label_first = None
    for number, fields in rows:
        if is_label_first is None:
            is_label_first = len(fields) == 3 and fields[0] in ("0", "1") and fields[2].lower() not in LABELS
        yield number, fields[1:] + fields[:1] if is_label_first else fields


def read_trials(name: PathLike, *, allow_repeats: bool = False, known_ids: Container[str] = ()) -> Trials:
    trials = _read_trial_table(
        name,
        _move_label_last(read_rows(name, known_ids=known_ids)),
        _parse_label,
        "model utterance target|nontarget",
        allow_repeats,
    )
    is_unlabeled = trials.values == UNLABELED
    if is_unlabeled.any() and not is_unlabeled.all():
        raise InputError(
            f"{name}: '{trials.format_trial(int(is_unlabeled.argmax()))}' has no label, but others do; "
            "label all or none"
        )
    return trials


def read_pairs(name: PathLike, keys: Iterable[str]) -> tuple[Array, Array, Array]:
    """Return each trial's enrollment and test index in `keys` (-1 if absent), and whether it is a target."""
    trials = read_trials(name)
    row_by_key = {key: row for row, key in enumerate(keys)}
    require({0, 1} == set(trials.values), f"{name} needs both target and nontarget trials; label them")
    return *trials.find_rows(row_by_key), trials.values == 1


def read_enrollments(name: PathLike, trials: Trials, utterances: Container[str]) -> dict[str, list[str]]:
    """Return each model's utterances. If `name` is empty, each model is an utterance."""
    all_enrollments = read_groups(name) if name else {key: [key] for key in trials.models if key in utterances}
    require_keys(all_enrollments, trials.models, name or "the set has no file enroll, and", "model")
    enroll = {model: all_enrollments[model] for model in trials.models}
    test_index_by_key = {key: index for index, key in enumerate(trials.tests)}
    require_keys(utterances, chain(trials.tests, *enroll.values()), "the set that the trials are for")
    enrolled_codes = [
        row * len(test_index_by_key) + test_index_by_key[key]
        for row, keys in enumerate(enroll.values())
        for key in keys
        if key in test_index_by_key
    ]
    self_trial_indices = np.flatnonzero(np.isin(trials.encode_trials(trials), enrolled_codes))
    self_trials = [trials.format_trial(index) for index in self_trial_indices.tolist()]
    require(
        not self_trials,
        f"{summarize_keys(self_trials, 'trial')} test a model on its own enrollment utterance; remove them",
    )
    return enroll


def read_protocol(directory: Path, data: DataDir, trials: Trials | None = None) -> tuple[Trials, dict[str, list[str]]]:
    """Return a data directory's trials and enrollments."""
    trials = trials or read_trials(directory / "trials")
    enroll = directory / "enroll"
    with error_context(directory):
        return trials, read_enrollments(enroll if enroll.exists() else "", trials, data.utt2spk)


def read_scores(name: PathLike, trials: Trials) -> Array:
    """Return the score of every trial, in the trials' order."""
    scored = _read_trial_table(name, read_rows(name), _parse_score, "model utterance score")
    codes = scored.encode_trials(trials)
    expected_codes = trials.encode_trials(trials)
    if np.array_equal(codes, expected_codes):
        return scored.values
    order = np.argsort(codes)
    rows = order[np.searchsorted(codes, expected_codes, sorter=order).clip(max=len(codes) - 1)]
    missing = np.flatnonzero(codes[rows] != expected_codes)
    if len(missing):
        sample = ", ".join(map(trials.format_trial, missing[:3]))
        raise InputError(f"{name} lacks {len(missing)} of the {len(trials)} trials ({sample}); rerun stage 7")
    return scored.values[rows]


def require_only_scores(path: Path, trials: Path) -> None:
    """Raise InputError if `path` exists and is not a file of scores, which alone may be overwritten."""
    message = f"{path} exists, and holds no scores; name a new file"
    require(not path.is_dir() and not (path.exists() and path.samefile(trials)), message)
    try:
        if path.is_file() and path.stat().st_size:
            scores = _read_trial_table(path, read_rows(path), _parse_score, "", repeats=True).values
            require(set(scores) != {0, 1}, message)  # Those are labels.
    except InputError:
        raise InputError(message) from None


def write_scores(name: PathLike, trials: Trials, scores: Array) -> None:
    require_finite(scores)
    models = trials.models
    tests = trials.tests
    lines = (
        f"{models[model]} {tests[test]} {score:.7g}"
        for block in iterate_slices(len(trials), 1 << 16)
        for model, test, score in zip(
            trials.model_indices[block].tolist(),
            trials.test_indices[block].tolist(),
            scores[block].tolist(),
            strict=True,
        )
    )
    write_lines(name, lines)


def mask_trials(trials: Trials, models: Iterable[str], tests: Iterable[str]) -> Array:
    """Return a mask of the trials that involve one of these models or test utterances."""
    return (
        np.isin(trials.models, list(models))[trials.model_indices]
        | np.isin(trials.tests, list(tests))[trials.test_indices]
    )


def read_no_speech(scores_name: PathLike) -> tuple[list[str], list[str]]:
    """Return the models and the test utterances without speech, from the list beside a scores file."""
    path = Path(f"{scores_name}.no_speech")
    rows = [fields for _, fields in read_rows(path, allow_header=False)] if path.exists() else []
    return [row[-1] for row in rows if row[0] == "model"], [row[-1] for row in rows if row[0] == "utterance"]


def read_speech_mask(scores_name: PathLike, trials: Trials) -> Array:
    """Return, by trial, whether the system that wrote the scores found speech on both sides."""
    return ~mask_trials(trials, *read_no_speech(scores_name))


def read_score_columns(names: list[str], trials: Trials) -> tuple[Array, tuple[list[str], list[str]]]:
    """Return the (trials, systems) scores, and the models and tests in which any system found no speech."""
    models, tests = ([*dict.fromkeys(chain(*lists))] for lists in zip(*map(read_no_speech, names), strict=True))
    return np.column_stack([read_scores(name, trials) for name in names]), (models, tests)


def write_trial_results(
    name: PathLike,
    trials: Trials,
    scores: Array,
    no_speech_keys: tuple[list[str], list[str]],
    neutral: float | None = None,
) -> None:
    """Write the scores and the no-speech list. A trial without speech gets `neutral`, or else the lowest score."""
    lacks_speech = mask_trials(trials, *no_speech_keys)
    require(
        neutral is not None or not lacks_speech.all(),
        "no trial has speech on both sides; check the audio and the VAD settings",
    )
    scores[lacks_speech] = scores[~lacks_speech].min() if neutral is None else neutral
    if is_regular_output(name):
        lines = [
            f"{role} {key}" for role, keys in zip(("model", "utterance"), no_speech_keys, strict=True) for key in keys
        ]
        write_lines(f"{name}.no_speech", lines)
    write_scores(name, trials, scores)
