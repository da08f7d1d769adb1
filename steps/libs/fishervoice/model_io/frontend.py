"""Feature tables with stage 2's feature transform applied as they are read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np

from fishervoice.features.frontend import Frontend, FrontendOptions
from fishervoice.io.tables import ConvertedTable, open_table, read_table
from fishervoice.model_io.kaldi_models import read_array
from fishervoice.options import UnrecordedOptions, read_options
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import InputError, error_context
from fishervoice.utils.streams import PathLike


@dataclass(frozen=True)
class FrameSource(UnrecordedOptions):
    frontend: Annotated[str, "a frontend.conf to apply, with the final.mat beside it if there is one"] = ""
    vad: Annotated[str, "rspecifier of VAD decisions; only speech frames are used"] = ""


def read_frontend(conf: PathLike) -> Frontend:
    matrix = Path(conf).with_name("final.mat")
    transform = read_array(matrix, 2).astype(np.float32) if matrix.exists() else None
    return Frontend(read_options(FrontendOptions, conf), transform)


class _FrameTransformer:
    def __init__(self, rspecifier: str, source: FrameSource) -> None:
        self._rspecifier = rspecifier
        self._vad = source.vad
        self._dim = 0
        self._frontend = read_frontend(source.frontend) if source.frontend else Frontend(FrontendOptions())
        self._vad_table = open_table(source.vad, "vector") if source.vad else None

    def __call__(self, key: str, feats: Array) -> Array:
        with error_context(f"{self._rspecifier}, key {key}"):
            if self._vad_table is not None and key not in self._vad_table:
                raise InputError(f"it is not in {self._vad}; rerun stage 1")
            self._dim = self._dim or feats.shape[1]
            if len(feats) and feats.shape[1] != self._dim:
                raise InputError(
                    f"{feats.shape[1]} dimensions, after entries of {self._dim}; "
                    "make all features with the same options"
                )
            return self._frontend(feats, None if self._vad_table is None else self._vad_table[key])


def read_frames(rspecifier: str, source: FrameSource) -> Iterator[tuple[str, Array]]:
    transform_frames = _FrameTransformer(rspecifier, source)
    return ((key, transform_frames(key, feats)) for key, feats in read_table(rspecifier, "matrix"))


def open_frames(rspecifier: str, source: FrameSource) -> Mapping[str, Array]:
    return ConvertedTable(open_table(rspecifier, "matrix"), _FrameTransformer(rspecifier, source))
