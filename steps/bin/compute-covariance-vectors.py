#!/usr/bin/env python3
"""Write the matrix logarithm of each utterance's feature covariance, as a vector.

example: compute-covariance-vectors.py --frontend=frontend.conf scp:feats.scp ark,scp:vectors.ark,vectors.scp
"""

from typing import Annotated

from fishervoice.inference.extractors import CovarianceExtractor
from fishervoice.io.tables import write_entries
from fishervoice.model_io.frontend import FrameSource, read_frames, read_frontend
from fishervoice.utils.errors import require
from fishervoice.vectors.covariance import CovarianceOptions
from fishervoice.workflow.program import run


def main(
    feats_rspecifier: Annotated[str, "a row per frame"],
    vectors_wspecifier: Annotated[str, "a vector per utterance"],
    *,
    options: CovarianceOptions,
    source: FrameSource,
) -> None:
    require(source.frontend, "the frames must be whitened; name a --frontend from 02_train_frame_lda.sh")
    extractor = CovarianceExtractor(read_frontend(source.frontend), options)
    utterances = read_frames(feats_rspecifier, source)
    write_entries(vectors_wspecifier, ((key, extractor.from_frames(frames)) for key, frames in utterances))


if __name__ == "__main__":
    run(main)
