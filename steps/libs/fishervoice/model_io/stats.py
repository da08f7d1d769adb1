"""Stage 4's table of statistics, checked against the model that it is used with."""

from collections.abc import Iterator

from fishervoice.gmm.model import DiagGmm, Stats
from fishervoice.io.tables import read_table
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import InputError


def parse_stats(matrix: Array, ubm: DiagGmm, location: str) -> Stats:
    if len(matrix) != ubm.num_gauss or matrix.shape[1] not in (1 + ubm.dim, 1 + 2 * ubm.dim):
        raise InputError(
            f"{location}: statistics of shape {matrix.shape} do not fit {ubm.num_gauss} Gaussians "
            f"of {ubm.dim} dimensions; rerun stage 4 with this UBM"
        )
    return Stats.from_matrix(matrix, ubm.dim)


def read_stats(rspecifier: str, ubm: DiagGmm) -> Iterator[tuple[str, Stats]]:
    for key, matrix in read_table(rspecifier, "matrix"):
        yield key, parse_stats(matrix, ubm, f"{rspecifier}, key {key}")
