"""The directory that `fishervoice embed` writes, which stands in for audio."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from fishervoice.api.embeddings import Embeddings
from fishervoice.api.model_choice import Skipped
from fishervoice.api.sources import find_sources, make_distinct, make_key, read_export_origins
from fishervoice.corpora.files import find_audio
from fishervoice.data.utterances import Utterance
from fishervoice.inference.model import Model
from fishervoice.io.locations import iterate_original_paths
from fishervoice.io.tables import read_vectors, write_entries
from fishervoice.utils.errors import InputError, require
from fishervoice.utils.text import iterate_numbered_lines, write_lines, write_tsv
from fishervoice.workflow.manifest import StageRecord, find_stage_record, read_stage_records
from fishervoice.workflow.transactions import recover_transaction

FILES = "vectors.scp", "vectors.ark", "keys.tsv", "recordings.json"
_QUALITY_FIELDS = "speech_seconds", "bandwidth_hz", "snr_db", "decay_db"
_REMEDY = "name the audio itself, or embed it into a directory that holds no audio"


def find_embed_record(item: object) -> StageRecord | None:
    """Return the manifest's record of the embeddings in `item`, if it is a directory that has some."""
    if not (isinstance(item, str | os.PathLike) and Path(item).is_dir()):
        return None
    directory = Path(item).resolve()
    recover_transaction(directory)
    return next((record for record in read_stage_records(directory) if record.kind == "embed"), None)


def find_stored_embeddings(item: object) -> StageRecord | None:
    """Return the record of the embeddings that `item` stands for, or None if it stands for audio.

    A directory that holds embeddings of its own audio stands for that audio, which may have changed since.
    """
    record = find_embed_record(item)
    if record is None:
        return None
    if not (record.directory / "wav.scp").is_file():
        exported_clips = read_export_origins(record.directory)
        if all(path in exported_clips for path in find_audio(record.directory)):
            return record
    original_path = next(iterate_original_paths(record.directory))[0]
    for input_path in map(Path, (record.input_name or "").split("\n")):
        require(
            input_path.is_relative_to(original_path) or input_path.is_relative_to(record.directory),
            f"{item} is ambiguous: it holds audio, and the vectors of other audio ({input_path}); {_REMEDY}",
        )
    return None


def require_consistent_speakers(item: object) -> None:
    """Reject an enrollment directory whose layout names none of the speakers of the embeddings stored beside it."""
    record = find_embed_record(item)
    if record and not find_stored_embeddings(item):
        stored_speakers = {entry["speaker"] for entry in _read_entries(record.directory)}
        require(
            stored_speakers & {source.speaker for source in find_sources(record.directory)},
            f"{item} is ambiguous: its audio and its stored vectors name different speakers; {_REMEDY}",
        )


def write_embeddings(directory: Path, embeddings: Embeddings) -> None:
    """Write FILES to the absolute path `directory`."""
    keys = make_distinct([make_key(source.name, source.audio) for source in embeddings.sources])
    wspecifier = f"ark,scp:{directory}/vectors.ark,{directory}/vectors.scp"
    write_entries(wspecifier, sorted(zip(keys, embeddings.vectors, strict=True)))
    write_tsv(directory / "keys.tsv", [("key", "path"), *zip(keys, embeddings.names, strict=True)])
    entries = []
    for key, source, quality in zip(keys, embeddings.sources, embeddings.quality.round(4).tolist(), strict=True):
        entry = {"key": key, "path": source.name, "speaker": source.speaker}
        entries.append(json.dumps(entry | dict(zip(_QUALITY_FIELDS, quality, strict=True))))
    write_lines(directory / "recordings.json", ["[", ",\n".join(entries), "]"])


def _require_unmodified(path: Path) -> None:
    if not (path.exists() and find_stage_record(path)):
        raise InputError(f"{path} is missing or was changed; embed the audio again")


def _read_entries(directory: Path) -> list[dict[str, Any]]:
    _require_unmodified(directory / "recordings.json")
    return json.loads((directory / "recordings.json").read_bytes())


def read_keys(directory: Path) -> list[str]:
    """Return the Kaldi key of each row that `read_embeddings` gives."""
    return [entry["key"] for entry in _read_entries(directory)]


def read_embeddings(directory: Path, model: Model) -> Embeddings:
    """Return the stored embeddings, with the recordings that `embed` skipped."""
    _require_unmodified(directory / "vectors.scp")
    entries = _read_entries(directory)
    _, vectors = read_vectors(f"scp:{directory}/vectors.scp", [entry["key"] for entry in entries])
    quality = np.array([[entry[field] for field in _QUALITY_FIELDS] for entry in entries])
    names = make_distinct([entry["path"] for entry in entries])
    sources = [
        Utterance(name, Path(entry["path"]), speaker=entry["speaker"])
        for name, entry in zip(names, entries, strict=True)
    ]
    lines = list(iterate_numbered_lines(directory / "skipped.tsv"))[1:] if (directory / "skipped.tsv").exists() else []
    reasons = dict(line.partition("\t")[::2] for _, line in lines)
    for name in names:  # `cluster` may have replaced skipped.tsv, and it also lists clips that have a vector.
        reasons.pop(name, None)
    return Embeddings(model, sources, vectors, quality, list(map(Skipped._make, reasons.items())))
