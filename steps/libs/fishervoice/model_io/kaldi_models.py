"""Model files in Kaldi's formats."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from fishervoice.backend.plda import Plda
from fishervoice.gmm.model import DiagGmm, Stats
from fishervoice.io.objects import ObjectReader, ObjectWriter, require_finite
from fishervoice.io.specifiers import is_specifier, split_offset
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import error_context, require
from fishervoice.utils.streams import PathLike, open_input, open_output

_MEANS = 1
_VARIANCES = 2
_WEIGHTS = 4


@contextmanager
def open_object_reader(name: PathLike) -> Iterator[ObjectReader]:
    require(not is_specifier(str(name)), f"'{name}' names a table, but one object is needed; omit the prefix")
    file, offset = split_offset(name)
    with open_input(file) as stream, error_context(name):
        if offset is not None:
            stream.seek(offset)
        reader = ObjectReader(stream)
        reader.begin()
        yield reader


@contextmanager
def open_object_writer(name: PathLike, binary: bool = True) -> Iterator[ObjectWriter]:
    with open_output(name) as stream, error_context(name):
        writer = ObjectWriter(stream, binary=binary)
        writer.begin()
        yield writer


def parse_array(reader: ObjectReader, ndim: int, token: str | None = None) -> Array:
    if token:
        reader.expect(token)
    array = reader.read_array().astype(np.float64)
    require_finite(array)
    require(array.ndim == ndim or not array.size, f"expected a {'vector' if ndim == 1 else 'matrix'}; check the file")
    return array


def read_array(name: PathLike, ndim: int) -> Array:
    with open_object_reader(name) as reader:
        return parse_array(reader, ndim)


def write_array(name: PathLike, array: Array, binary: bool = True) -> None:
    with open_object_writer(name, binary) as writer:
        writer.write_array(array)


def parse_gmm(reader: ObjectReader) -> DiagGmm:
    """Return the GMM that follows the token <DiagGMM>."""
    if reader.expect("<GCONSTS>", "<WEIGHTS>") == "<GCONSTS>":
        reader.read_array()
        reader.expect("<WEIGHTS>")
    weights = parse_array(reader, 1)
    scaled_means = parse_array(reader, 2, "<MEANS_INVVARS>")
    precisions = parse_array(reader, 2, "<INV_VARS>")
    reader.expect("</DiagGMM>")
    has_valid_shapes = precisions.size and scaled_means.shape == precisions.shape and len(weights) == len(precisions)
    require(
        has_valid_shapes and (precisions > 0).all() and (weights >= 0).all(), "the model is corrupt; train it again"
    )
    return DiagGmm(weights, scaled_means / precisions, 1 / precisions)


def read_gmm(name: PathLike) -> DiagGmm:
    with open_object_reader(name) as reader:
        reader.expect("<DiagGMM>")
        return parse_gmm(reader)


def write_gmm(name: PathLike, gmm: DiagGmm, binary: bool = True) -> None:
    parts = {
        "<GCONSTS>": gmm.compute_log_density_coefficients()[:, 0],
        "<WEIGHTS>": gmm.weights,
        "<MEANS_INVVARS>": gmm.means / gmm.variances,
        "<INV_VARS>": 1 / gmm.variances,
    }
    with open_object_writer(name, binary) as writer:
        writer.write_token("<DiagGMM>")
        for token, array in parts.items():
            writer.write_token(token)
            writer.write_array(array.astype(np.float32))
        writer.write_token("</DiagGMM>")


def parse_plda(reader: ObjectReader) -> Plda:
    """Return the PLDA model that follows the token <Plda>."""
    mean = parse_array(reader, 1)
    transform = parse_array(reader, 2)
    psi = parse_array(reader, 1)
    reader.expect("</Plda>")
    # Kaldi's adaptation leaves variances that round to just below zero.
    has_valid_shapes = transform.shape == (len(psi), len(mean)) and (psi >= -1e-6 * psi.max(initial=1)).all()
    require(has_valid_shapes, "the model is corrupt; train it again")
    return Plda(mean, transform, np.maximum(psi, 0))


def read_plda(name: PathLike) -> Plda:
    with open_object_reader(name) as reader:
        reader.expect("<Plda>")
        return parse_plda(reader)


def write_plda(name: PathLike, plda: Plda, binary: bool = True) -> None:
    with open_object_writer(name, binary) as writer:
        writer.write_token("<Plda>")
        for array in (plda.mean, plda.transform, plda.psi):
            writer.write_array(array)
        writer.write_token("</Plda>")


def parse_accs(reader: ObjectReader) -> Stats:
    """Return the statistics that follow the token <GMMACCS>."""
    sizes = []
    for token in ("<VECSIZE>", "<NUMCOMPONENTS>", "<FLAGS>"):
        reader.expect(token)
        sizes.append(reader.read_size())
    dim, num_gauss, flags = sizes
    counts = parse_array(reader, 1, "<OCCUPANCY>")
    sums = parse_array(reader, 2, "<MEANACCS>")
    squares = parse_array(reader, 2, "<DIAGVARACCS>")
    reader.expect("</GMMACCS>")
    has_valid_shapes = sums.shape == (num_gauss, dim) == (len(counts), dim) and (
        squares.shape == sums.shape or not flags & _VARIANCES
    )
    require(has_valid_shapes, "the statistics are corrupt or have no means; accumulate them again")
    return Stats(counts, sums, squares if flags & _VARIANCES else None)


def read_accs(name: PathLike) -> Stats:
    with open_object_reader(name) as reader:
        reader.expect("<GMMACCS>")
        return parse_accs(reader)


def sum_accs(names: list[str]) -> Stats:
    total = read_accs(names[0])
    for name in names[1:]:
        stats = read_accs(name)
        require(stats.sums.shape == total.sums.shape, f"{name} and {names[0]} come from different models; redo one")
        total += stats
    return total


def write_accs(name: PathLike, stats: Stats, binary: bool = True) -> None:
    """Write the statistics in double precision, which Kaldi reads too.

    Float would lose the variance of offset features.
    """
    squares = np.zeros((0, 0)) if stats.squares is None else stats.squares
    with open_object_writer(name, binary) as writer:
        writer.write_token("<GMMACCS>")
        for token, size in ("<VECSIZE>", stats.sums.shape[1]), ("<NUMCOMPONENTS>", len(stats.counts)):
            writer.write_token(token)
            writer.write_size(size)
        writer.write_token("<FLAGS>")
        writer.write_size(_MEANS | _WEIGHTS | (_VARIANCES if squares.size else 0), short=True)
        for token, array in ("<OCCUPANCY>", stats.counts), ("<MEANACCS>", stats.sums), ("<DIAGVARACCS>", squares):
            writer.write_token(token)
            writer.write_array(array)
        writer.write_token("</GMMACCS>")
