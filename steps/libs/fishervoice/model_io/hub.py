"""Locate the pretrained networks: in the user's directory, or on the Hugging Face hub at a pinned revision and hash."""

import hashlib
import logging
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from fishervoice.utils.checksums import compute_sha256
from fishervoice.utils.errors import InputError
from fishervoice.utils.streams import open_output

SHIPPED_MODELS_DIRECTORY = Path(__file__).parent.parent / "models"
BUILTIN_VAD_PATH = SHIPPED_MODELS_DIRECTORY / "detector.ark"
_SLOW_FAILURE_SECONDS = 1
_RETRY_INTERVAL_SECONDS = 3600


class HubFile(NamedTuple):
    repository: str
    name: str
    revision: str
    sha256: str


NETWORKS = {
    "speaker": HubFile(
        "csukuangfj/speaker-embedding-models",
        "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
        "0743f301363dec56491a490f6d6cbc9d67f9a3bf",
        "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
    ),
    "segmentation": HubFile(
        "onnx-community/pyannote-segmentation-3.0",
        "onnx/model.onnx",
        "733a93b6473d019a773298e08cefa686894b1854",
        "057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25",
    ),
}


class UnavailableError(InputError):
    """A network is unavailable. The default model continues without it."""


def require_runtime() -> None:
    """Raise UnavailableError unless ONNX Runtime is installed."""
    if not find_spec("onnxruntime"):
        raise UnavailableError("networks need onnxruntime; install it, on a Python that it supports")


def copy_atomically(source: Path, destination: Path) -> None:
    """Copy a file so that `destination` appears only when it is complete."""
    with source.open("rb") as input_stream, open_output(destination) as output_stream:
        shutil.copyfileobj(input_stream, output_stream)


@contextmanager
def _configure_client() -> Iterator[None]:
    """Silence the client's request logs, and disable its telemetry even if the caller imported it before us."""
    from huggingface_hub import constants

    loggers = map(logging.getLogger, ("huggingface_hub", "httpx", "httpx2"))
    original_levels = {logger: logger.level for logger in loggers}
    constants.HF_HUB_DISABLE_TELEMETRY = True
    for logger in original_levels:
        logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        for logger, level in original_levels.items():
            logger.setLevel(level)


def _describe_failure(error: Exception) -> str:
    status_code = getattr(getattr(error, "response", None), "status_code", None)
    if status_code:
        return f"the hub answered {status_code}"
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:120]}"


def _get_outage_marker() -> Path:
    """Return the path of the file that records a slow failure. It changes with the endpoint, proxies and timeout."""
    from urllib.request import getproxies

    from huggingface_hub import constants

    route = repr((constants.ENDPOINT, constants.HF_HUB_ETAG_TIMEOUT, sorted(getproxies().items())))
    route_hash = hashlib.sha256(route.encode()).hexdigest()[:8]
    return Path(constants.HF_ASSETS_CACHE, "fishervoice", f"{route_hash}.failed")


def _require_reachable(file: HubFile, *, force_retry: bool) -> None:
    """Send one request without retries: `hf_hub_download` would retry a dead connection for minutes.

    A slow failure, such as a timeout behind a firewall, is repeated from a marker file unless `force_retry` is set.
    """
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url

    if constants.HF_HUB_OFFLINE:
        raise UnavailableError("HF_HUB_OFFLINE is set")
    marker = _get_outage_marker()
    if not force_retry and marker.exists() and 0 <= time.time() - marker.stat().st_mtime < _RETRY_INTERVAL_SECONDS:
        raise UnavailableError(f"{marker.read_text()}, within the last hour")
    url = hf_hub_url(file.repository, file.name, revision=file.revision)
    start_time = time.monotonic()
    try:
        get_hf_file_metadata(url, token=False, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    except Exception as error:  # The client and its HTTP library share no narrower base class.
        reason = _describe_failure(error)
        has_response = getattr(error, "response", None) is not None
        if not has_response and time.monotonic() - start_time > _SLOW_FAILURE_SECONDS:
            with suppress(OSError), open_output(marker) as stream:  # The cache may be read-only.
                stream.write(reason.encode())
        raise UnavailableError(reason) from None
    with suppress(OSError):
        marker.unlink()


def _fetch_file(file: HubFile, *, force_retry: bool) -> Path:
    """Return the verified file from the hub's cache, downloading it without a token if it is missing or corrupt."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached_path = try_to_load_from_cache(file.repository, file.name, revision=file.revision)
    is_cached = isinstance(cached_path, str)
    if isinstance(cached_path, str) and compute_sha256(Path(cached_path)) == file.sha256:
        return Path(cached_path)
    with _configure_client():
        _require_reachable(file, force_retry=force_retry)
        try:
            path = Path(
                hf_hub_download(
                    file.repository, file.name, revision=file.revision, token=False, force_download=is_cached
                )
            )
        except Exception as error:
            raise UnavailableError(_describe_failure(error)) from None
    actual_sha256 = compute_sha256(path)
    if actual_sha256 != file.sha256:
        path.resolve().unlink(missing_ok=True)
        path.unlink(missing_ok=True)
        raise UnavailableError(f"the hub's file has SHA-256 {actual_sha256[:12]}, expected {file.sha256[:12]}")
    return path


def find_network(name: str, *, force_retry: bool = True) -> Path:
    """Return the path of the network `name`, from $FISHERVOICE_MODELS, the hub's cache or a download.

    Without `force_retry`, a hub that timed out within the last hour is not contacted.
    """
    require_runtime()
    if model_directory := os.environ.get("FISHERVOICE_MODELS"):
        path = Path(model_directory, f"{name}.onnx").expanduser()
        if path.exists():
            return path
    try:
        return _fetch_file(NETWORKS[name], force_retry=force_retry)
    except UnavailableError as error:
        raise UnavailableError(
            f"the {name} network is unavailable ({error}); to get it, run `fishervoice download DIR` "
            "where the hub can be reached, and set FISHERVOICE_MODELS=DIR"
        ) from None
