"""Score a trial list in VoxCeleb's or Kaldi's format. Each recording is decoded once."""

import os
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fishervoice.api.channels import AudioSelection, Channel, select_audio
from fishervoice.api.embedder import Embedder
from fishervoice.api.embeddings import Embeddings
from fishervoice.api.model_choice import ModelChoice, Skipped, require_usable_audio
from fishervoice.api.sources import find_sources
from fishervoice.api.stored import find_embed_record, read_keys
from fishervoice.data.trials import Trials, read_trials
from fishervoice.data.utterances import Utterance
from fishervoice.evaluation.detection import DetectionCosts, compute_detection_metrics
from fishervoice.inference.model import Model
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import require, summarize_keys
from fishervoice.utils.streams import PathLike

_NO_ROW = -1


@dataclass(frozen=True)
class ScoredTrials:
    model: Model
    trials: Trials
    llrs: Array  # In the list's order. A trial with no speech on one side has the neutral LLR, 0.
    unheard: int  # The number of such trials.
    figures: dict[str, float]  # eer, min_dcf and cllr, where the list has targets and non-targets.
    skipped: list[Skipped]


def _require_all_found(names: Sequence[str], found_names: Container[str], trial_list: Path, root: Path) -> None:
    missing = [name for name in names if name not in found_names]
    require(
        not missing,
        f"{trial_list} names {summarize_keys(missing, 'recording')} that are not in {root.absolute()}; "
        "correct the list, or say with --root where they are",
    )


def _index_rows(embeddings: Embeddings) -> dict[str, int]:
    """Return the row of each recording by name; _NO_ROW for a skipped one."""
    skipped_rows = {name: _NO_ROW for name, _ in embeddings.skipped}
    return skipped_rows | {name: row for row, name in enumerate(embeddings.names)}


def _find_path_prefix(names: Sequence[str], stored_paths: Collection[str], root: Path) -> str:
    """Return the directory, with a final slash, from which the list's relative paths reach most stored paths."""
    suffix = "/" + os.path.normpath(names[0])
    prefixes = sorted((path[: 1 - len(suffix)] for path in stored_paths if path.endswith(suffix)), key=len)
    complete = [prefix for prefix in prefixes if all(prefix + os.path.normpath(name) in stored_paths for name in names)]
    unrelated = [prefix for prefix in complete if not prefix.startswith(complete[0])]
    require(
        not unrelated,
        f"{root} has {names[0]} in both {' and '.join(complete[:1] + unrelated[:1])}; write longer paths in the list",
    )
    return next(iter(complete + prefixes), "")


def _match_stored_rows(names: Sequence[str], embeddings: Embeddings, root: Path) -> Mapping[str, int]:
    """Return the rows of the names that are a stored path, a stored key, or a path relative to the embedded audio."""
    rows_by_path = _index_rows(embeddings)
    rows = {key: row for row, key in enumerate(read_keys(root))} | rows_by_path
    relative_names = [name for name in names if name not in rows]
    if relative_names:
        prefix = _find_path_prefix(relative_names, rows_by_path, root)
        paths = {name: prefix + os.path.normpath(name) for name in relative_names}
        rows |= {name: rows_by_path[path] for name, path in paths.items() if path in rows_by_path}
    return rows


def _list_files(names: Sequence[str], directory: Path) -> list[Utterance]:
    """Return an utterance for each name that is the path of a file, starting in `directory`."""
    paths = {name: directory / Path(name).expanduser() for name in names}
    return [Utterance(name, path) for name, path in paths.items() if os.path.exists(path) and not path.is_dir()]


def _list_audio(names: Sequence[str], root: Path | None, trial_list: Path) -> tuple[list[Utterance], Path]:
    """Return the utterances of the names that exist as audio, and the directory in which they were looked up."""
    if root is None:
        is_beside_list = not os.path.exists(names[0]) and os.path.exists(trial_list.parent / names[0])
        directory = trial_list.parent if is_beside_list else Path()
        return _list_files(names, directory), directory
    if (root / "wav.scp").is_file():
        requested_names = set(names)
        return [source for source in find_sources(root) if source.name in requested_names], root
    return _list_files(names, root), root


def _list_ids(root: Path | None) -> set[str]:
    """Return what a one-word name in a trial list may refer to."""
    if root and (root / "wav.scp").is_file():
        return {source.name for source in find_sources(root)}
    if root and find_embed_record(root):
        return set(read_keys(root))
    return {path.name for path in (root or Path()).glob("*")}


def verify_trials(
    trials: PathLike,
    *,
    root: PathLike | None = None,
    channel: Channel = None,
    track: int | None = None,
    model: ModelChoice = None,
    nj: int | None = None,
) -> ScoredTrials:
    """Return the LLR of each trial, and the metrics if the list has labels.

    `root` is the directory where the list's paths start, or a data directory or an output of `embed`.
    """
    selection = AudioSelection.parse(channel, track)
    require(selection.channel != "each", "a trial has two recordings; give --channel a number")
    trial_list = Path(trials)
    root = Path(root) if root else None
    listed = read_trials(trial_list, allow_repeats=True, known_ids=_list_ids(root))
    names = list(dict.fromkeys(listed.models + listed.tests))
    sources, directory = _list_audio(names, root, trial_list)

    # Audio inside `root` may have changed since it was embedded, so it takes precedence.
    is_audio_inside_root = len(sources) == len(names) and not os.path.isabs(names[0])
    stored_record = find_embed_record(root)
    if stored_record and not is_audio_inside_root:
        embedder = Embedder(stored_record.model_name if model is None else model, nj)
        embedder.model.require_back_end()
        embeddings = embedder.load_embeddings(stored_record, selection)
        rows_by_name = _match_stored_rows(names, embeddings, directory)
        _require_all_found(names, rows_by_name, trial_list, directory)
    else:
        _require_all_found(names, {source.name for source in sources}, trial_list, directory)
        embedder = Embedder(model, nj)
        embedder.model.require_back_end()
        embeddings = embedder.extract_embeddings(select_audio(sources, selection, embedder.nj))
        require_usable_audio(embeddings.sources, embeddings.skipped, "the audio")
        rows_by_name = _index_rows(embeddings)

    enroll_rows, test_rows = listed.find_rows(rows_by_name)
    has_speech = (enroll_rows != _NO_ROW) & (test_rows != _NO_ROW)
    batch = embeddings.batch
    llrs = np.zeros(len(listed))
    llrs[has_speech] = embedder.model.compare(batch, batch, enroll_rows[has_speech], test_rows[has_speech]).llrs
    is_labeled = set(listed.values) == {0, 1}
    metrics = compute_detection_metrics(llrs, listed.values == 1, has_speech, DetectionCosts()) if is_labeled else {}
    return ScoredTrials(embedder.model, listed, llrs, int((~has_speech).sum()), metrics, embeddings.skipped)
