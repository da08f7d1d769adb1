"""Resolve the user's inputs (files, directories, data directories, arrays) to utterances with distinct names."""

import io
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import cast

import numpy as np
import soundfile

from fishervoice.corpora.files import AUDIO_SUFFIXES, find_audio
from fishervoice.data.data_directory import DataDir, make_id
from fishervoice.data.utterances import Utterance, list_utterances
from fishervoice.io.locations import MANIFEST, iterate_original_paths
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import error_context, require
from fishervoice.utils.text import read_mapping
from fishervoice.workflow.manifest import read_stage_records

AudioInput = str | os.PathLike[str] | tuple[Array, int]
"""A file, a directory, a Kaldi data directory, or (samples, rate)."""
Inputs = AudioInput | Iterable[AudioInput]
_MAX_FILE_STEM_BYTES = 220  # A file name may have 255 with its suffixes.
_MAX_SAMPLE_RATE = 1 << 24


def _encode_array(samples: Array, rate: int, name: str) -> Utterance:
    """Return an utterance that holds floats from -1 to 1, or 16- or 32-bit integers, with a column per channel."""
    samples = np.asarray(samples)
    require(
        samples.ndim == 1 or (samples.ndim == 2 and 1 <= samples.shape[1] <= 64),
        "an array of samples has a column per channel; transpose it",
    )
    require(
        samples.dtype.kind == "f" or samples.dtype in (np.int16, np.int32), "samples must be floats, int16 or int32"
    )
    require(1 <= rate <= _MAX_SAMPLE_RATE, f"the sample rate must be a positive number of Hz, got {rate}")
    scale = 1 if samples.dtype.kind == "f" else -float(np.iinfo(samples.dtype).min)
    encoded = io.BytesIO()
    soundfile.write(encoded, samples.astype(np.float32) / scale, int(rate), "FLOAT", format="W64")
    return Utterance(name, encoded.getvalue())


def _infer_speaker(file: Path, root: Path, *, is_only_input: bool) -> str:
    """Return the first directory below `root`. A loose file is a speaker, unless `root` is one of several inputs."""
    parts = file.relative_to(root).parts
    if len(parts) > 1:
        return parts[0]
    return root.resolve().name if parts and not is_only_input else file.stem


def _list_path(path: Path, *, is_only_input: bool) -> list[Utterance]:
    if (path / "wav.scp").is_file():
        data = DataDir.read_audio(path)
        data.utt2spk = read_mapping(path / "utt2spk") if (path / "utt2spk").exists() else {}
        with error_context(path):
            return list_utterances(data)
    utterances = []
    for file in find_audio(path) if path.is_dir() else [path]:
        # "./" keeps a name such as =1+1.wav a path in a spreadsheet.
        name = f"./{file}" if str(file).lstrip().startswith(tuple('=+-@"')) else str(file)
        utterances.append(Utterance(name, file, speaker=_infer_speaker(file, path, is_only_input=is_only_input)))
    return utterances


def list_input_items(inputs: Inputs) -> list[AudioInput]:
    """Return one input, or several, as a list."""
    is_array = isinstance(inputs, tuple) and len(inputs) == 2 and isinstance(inputs[0], np.ndarray)
    is_single = is_array or isinstance(inputs, str | os.PathLike | np.ndarray)
    return list(cast(Iterable[AudioInput], [inputs] if is_single else inputs))


def read_export_origins(directory: Path) -> dict[Path, str]:
    """Return, for each clip that `diarize --export-audio` wrote to `directory`, the real path of its recording."""
    if not (directory / MANIFEST).exists():
        return {}
    original_path, real_path = next(iterate_original_paths(directory.resolve()))
    origins: dict[Path, str] = {}
    for record in read_stage_records(real_path):
        if record.kind == "diarize" and record.input_name:
            origin = record.input_name
            if not os.path.exists(origin):  # It may have moved with the directory.
                origin = os.path.normpath(real_path / os.path.relpath(origin, original_path))
            origins |= {directory / name: origin for name in record.files if name.endswith(".wav")}
    return origins


def _exclude_exported_clips(utterances: list[Utterance], roots: Sequence[Path]) -> list[Utterance]:
    """Drop exported clips whose own recording is among the inputs, unless an input names them below their OUT."""
    read_origins = cache(read_export_origins)
    origins = {}
    for utterance in utterances:
        path = utterance.audio
        if isinstance(path, Path) and path.suffix == ".wav" and len(path.parents) > 2:  # OUT/NAME/SPEAKER/CLIP.wav
            origins[path] = read_origins(path.parents[2]).get(path)
    if not any(origins.values()):
        return utterances
    real_paths = {os.path.realpath(item.audio) for item in utterances if not isinstance(item.audio, bytes)}
    real_roots = [root.resolve() for root in roots if root.is_dir()]
    covered_origins = {
        origin
        for origin in set(origins.values())
        if origin and (origin in real_paths or any(map(Path(origin).is_relative_to, real_roots)))
    }
    named_paths = set(roots)
    excluded = {
        path
        for path, origin in origins.items()
        if origin in covered_origins and named_paths.isdisjoint((path, *path.parents[:2]))
    }
    return [item for item in utterances if not (isinstance(item.audio, Path) and item.audio in excluded)]


def _qualify_clashing_names(groups: Sequence[tuple[object, list[Utterance]]]) -> list[Utterance]:
    """Return all utterances. An id that names different audio in two inputs is prefixed with its directory."""
    distinct = {utterance[:3] for _, utterances in groups for utterance in utterances}
    name_counts = Counter(name for name, _, _ in distinct)
    return [
        utterance._replace(name=os.path.join(str(item), utterance.name))
        if name_counts[utterance.name] > 1 and isinstance(utterance.audio, str)
        else utterance
        for item, utterances in groups
        for utterance in utterances
    ]


def list_sources(inputs: Inputs) -> list[Utterance]:
    """Return the utterances of all inputs in order, repeats included."""
    items = list_input_items(inputs)
    groups: list[tuple[object, list[Utterance]]] = []
    for number, item in enumerate(items, 1):
        require(not isinstance(item, np.ndarray), "an array needs its sample rate; pass (samples, rate)")
        if isinstance(item, tuple):
            groups.append((item, [_encode_array(*item, f"array{number}")]))
        else:
            groups.append((item, _list_path(Path(item), is_only_input=len(items) == 1)))
            require(groups[-1][1] or _is_output_directory(Path(item)), f"{item} holds no audio; check the path")
    roots = [Path(item) for item in items if not isinstance(item, tuple)]
    sources = _exclude_exported_clips(_qualify_clashing_names(groups), roots)
    require(sources, f"{roots[0]} holds no audio; check the path" if roots else "no audio was given; name some")
    return sources


def _is_output_directory(path: Path) -> bool:
    """Return whether `path` holds results without embeddings. A shell pattern such as DIR/* may name it on a rerun."""
    output_types = {record.kind for record in read_stage_records(path.resolve())}
    return "summary" in output_types and "embed" not in output_types


def find_sources(inputs: Inputs) -> list[Utterance]:
    """Return the utterances of all inputs in order. A file that is named twice counts once."""
    sources: dict[object, Utterance] = {}
    for source in list_sources(inputs):
        sources.setdefault(os.path.realpath(source.audio) if isinstance(source.audio, Path) else source[:3], source)
    return list(sources.values())


def make_distinct(names: Sequence[str]) -> list[str]:
    """Return the names, with -2, -3 and so on after repeats. A first occurrence always keeps its name."""
    used_names = set(names)
    last_numbers: dict[str, int] = {}
    distinct_names = []
    for name in names:
        distinct_name = name
        if name in last_numbers:
            while distinct_name in used_names:
                last_numbers[name] += 1
                distinct_name = f"{name}-{last_numbers[name]}"
            used_names.add(distinct_name)
        last_numbers.setdefault(name, 1)
        distinct_names.append(distinct_name)
    return distinct_names


def make_file_stem(name: str) -> str:
    """Return `name` as the stem of a file that is not hidden and stays inside its directory."""
    stem = make_id(name).encode()[:_MAX_FILE_STEM_BYTES].decode(errors="ignore")
    return "_" + stem[1:] if stem.startswith(".") else stem


def make_key(name: str, audio: object) -> str:
    """Return a Kaldi key: a data directory's id unchanged, or a file's stem. `make_distinct` resolves clashes."""
    if isinstance(audio, str):
        return "_".join(name.split())
    path = Path(name)
    return make_file_stem(path.stem if path.suffix.lower() in AUDIO_SUFFIXES else path.name)
