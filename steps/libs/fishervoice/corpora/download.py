"""Resumable downloads from OpenSLR, and extraction that writes nothing outside the target directory."""

import gzip
import http.client
import logging
import shutil
import tarfile
import urllib.error
import urllib.request
import zlib
from pathlib import Path, PurePosixPath

from fishervoice.utils.errors import InputError, require
from fishervoice.utils.progress import track_progress
from fishervoice.utils.streams import open_output

OPENSLR = "https://www.openslr.org/resources"
_CHUNK_BYTES = 1 << 20
_ATTEMPTS_WITHOUT_PROGRESS = 3


def _continue_download(url: str, partial_path: Path) -> None:
    downloaded_bytes = partial_path.stat().st_size
    request = urllib.request.Request(url, headers={"Range": f"bytes={downloaded_bytes}-"} if downloaded_bytes else {})
    try:
        response = urllib.request.urlopen(request, timeout=60)
    except urllib.error.HTTPError as error:
        if error.code == http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # The file is complete.
            return
        raise
    is_resumed = response.status == http.HTTPStatus.PARTIAL_CONTENT
    with response, partial_path.open("ab" if is_resumed else "wb") as file:
        chunks = iter(lambda: response.read(_CHUNK_BYTES), b"")
        file.writelines(track_progress(chunks, (response.length or 0) // _CHUNK_BYTES + 1, "MiB"))
        if response.length:
            raise ConnectionError("the connection closed early")


def _download_archive(url: str, archive: Path) -> None:
    partial_path = archive.with_name(archive.name + ".part")
    partial_path.touch()
    failure_count = 0
    max_downloaded_bytes = partial_path.stat().st_size
    while True:
        try:
            _continue_download(url, partial_path)
            break
        except (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError) as error:
            failure_count += partial_path.stat().st_size <= max_downloaded_bytes
            max_downloaded_bytes = max(max_downloaded_bytes, partial_path.stat().st_size)
            if failure_count == _ATTEMPTS_WITHOUT_PROGRESS:
                raise InputError(f"cannot download {url} ({error}); run again to resume, or give --corpus") from None
    partial_path.replace(archive)


def _extract_archive(archive: Path, directory: Path) -> None:
    """Extract the regular files. A link is an error, because it could lead outside the directory."""
    with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
        for member in tar:
            name = PurePosixPath(member.name)
            is_safe = not name.is_absolute() and ".." not in name.parts and (member.isfile() or member.isdir())
            require(
                is_safe, f"{archive} holds '{member.name}', a link or a path outside its directory; use another mirror"
            )
            if source := tar.extractfile(member):
                with open_output(directory / name) as file:
                    shutil.copyfileobj(source, file)
        while stream.read(_CHUNK_BYTES):  # Only the end of the stream has gzip's checksum.
            pass


def fetch_archive(url: str, directory: Path) -> None:
    archive = directory / url.rpartition("/")[2]
    marker_path = directory / f".{archive.name}.unpacked"
    if marker_path.exists():
        return
    directory.mkdir(parents=True, exist_ok=True)
    if not archive.exists():
        logging.info("downloading %s", url)
        _download_archive(url, archive)
    try:
        _extract_archive(archive, directory)
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        archive.unlink()
        raise InputError(f"{archive} was corrupt ({error}) and has been deleted; run again") from None
    marker_path.touch()
    archive.unlink()
