"""A model's identity covers its options, and stored metadata that is not understood is an error."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

import fishervoice
from fishervoice.io.locations import MANIFEST
from fishervoice.model_io.hub import SHIPPED_MODELS_DIRECTORY
from helpers import run_command, run_recipe, synthesize_samples, write_audio, write_file


@pytest.fixture(scope="module")
def exports(synthetic_corpus, tmp_path_factory):
    """Exports of `original` that differ only in one option, and stored vectors of the first."""
    work = tmp_path_factory.mktemp("exports")
    options = "--corpus", synthetic_corpus, "--systems", "original"
    run_recipe("quickstart", work, *options, "--export-dir", work / "unscaled")
    run_recipe("quickstart", work, *options, "--set", "05_supervectors.scale=true", "--export-dir", work / "scaled")
    audio = write_audio(work / "a.wav", synthesize_samples())
    run_command("fishervoice", "embed", audio, "--model", work / "unscaled", "--out", work / "vectors")
    return work


@pytest.fixture
def model_directory():
    return shutil.copytree(SHIPPED_MODELS_DIRECTORY / "telephone", Path("model"))


def write_with_valid_checksum(model_directory, document):
    del document["checksum"]
    document["checksum"] = hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()
    write_file(model_directory / "model.json", json.dumps(document))


def iterate_without_one_key(value):
    """Yield each copy of a JSON value that lacks one key, at any depth."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield {other_key: other for other_key, other in value.items() if other_key != key}
            yield from (value | {key: changed} for changed in iterate_without_one_key(item))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from ([*value[:index], changed, *value[index + 1 :]] for changed in iterate_without_one_key(item))


def test_verify_rejects_vectors_of_export_with_other_options(exports):
    with pytest.raises(fishervoice.InputError, match="came from another model"):
        fishervoice.verify(exports / "vectors", exports / "a.wav", model=exports / "scaled")


def test_export_is_flat_and_stores_each_file_once(exports):
    names = sorted(path.name for path in (exports / "unscaled").iterdir())
    assert names == ["calibration.mat", "model.json", "stopping.vec", "transform.mat", "ubm.dubm"]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ([], "unknown key '--warp'"),
        (["extractor"], "unknown key '--warp'"),
        (["extractor", "options"], "unknown option --warp"),
        (["scorer", "options"], "unknown option --warp"),
    ],
)
def test_load_model_rejects_unknown_key(model_directory, keys, expected):
    document = json.loads((model_directory / "model.json").read_text())
    node = document
    for key in keys:
        node = node[key]
    node["--warp"] = "1.1"
    write_with_valid_checksum(model_directory, document)
    with pytest.raises(fishervoice.InputError, match=expected):
        fishervoice.load_model(model_directory)


def test_load_model_rejects_later_format(model_directory):
    write_file(model_directory / "model.json", '{"format_version": 5}')
    with pytest.raises(fishervoice.InputError, match="format_version 5, expected 4; upgrade fishervoice"):
        fishervoice.load_model(model_directory)


def test_load_model_rejects_model_file_lacking_any_key(model_directory):
    for document in iterate_without_one_key(json.loads((model_directory / "model.json").read_text())):
        write_file(model_directory / "model.json", json.dumps(document))
        with pytest.raises(fishervoice.InputError, match="copy or export the model again"):
            fishervoice.load_model(model_directory)


def test_stored_vectors_lacking_any_manifest_key_load_or_raise_input_error(exports):
    directory = shutil.copytree(exports / "vectors", Path("vectors"))
    model = fishervoice.load_model(exports / "unscaled")
    messages = []
    for manifest in iterate_without_one_key(json.loads((directory / MANIFEST).read_text())):
        write_file(directory / MANIFEST, json.dumps(manifest))
        try:
            assert len(fishervoice.embed(directory, model=model).vectors) == 1
        except fishervoice.InputError as error:
            messages.append(str(error))
    for key in ("home", "files", "--identity", "--model", "checksum"):
        assert any(f"the key '{key}' is missing" in message for message in messages)
