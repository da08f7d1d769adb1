"""File checksums: SHA-256, and CRC-32, which can be combined so that each job reads only its own archive."""

import os
import zlib
from functools import cache
from pathlib import Path

from fishervoice.utils.streams import PathLike

_POLYNOMIAL = 0xEDB88320  # Bit-reversed: the highest bit is x^0.


@cache
def _compute_cached_sha256(path: Path, *stat_fingerprint: int) -> str:
    import hashlib  # Stages need only CRC-32, and start faster without OpenSSL.

    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def compute_sha256(path: Path) -> str:
    """Return the file's SHA-256 in hexadecimal. An unchanged file is read once per process."""
    status = path.stat()
    return _compute_cached_sha256(path.resolve(), status.st_size, status.st_ino, status.st_ctime_ns)


def get_stat_fingerprint(path: PathLike) -> str:
    """Return the file's inode, size and modification time, which change whenever it is rewritten."""
    status = os.stat(path)
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def compute_file_crc(path: PathLike) -> tuple[int, int]:
    """Return the file's size in bytes and its CRC-32."""
    size = crc = 0
    with open(path, "rb") as stream:
        while chunk := stream.read(1 << 18):
            size = size + len(chunk)
            crc = zlib.crc32(chunk, crc)
    return size, crc


def _multiply_polynomials(first: int, second: int) -> int:
    """Return the product of two polynomials modulo the CRC-32 polynomial."""
    product = 0
    for bit in reversed(range(32)):
        if first >> bit & 1:
            product ^= second
        second = second >> 1 ^ (_POLYNOMIAL if second & 1 else 0)
    return product


def combine_crcs(first_crc: int, second_crc: int, second_size: int) -> int:
    """Return crc(a + b) = crc(a) x^(8 len(b)) + crc(b), with the power computed by repeated squaring."""
    power = 1 << 23  # x^8
    while first_crc and second_size:
        if second_size & 1:
            first_crc = _multiply_polynomials(first_crc, power)
        power = _multiply_polynomials(power, power)
        second_size = second_size >> 1
    return first_crc ^ second_crc
