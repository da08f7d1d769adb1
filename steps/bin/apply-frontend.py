#!/usr/bin/env python3
"""Write features as the models see them: in stage 2's feature transform, and with --vad only speech.

example: apply-frontend.py --frontend=exp/plp_lda/frontend.conf --vad=scp:vad.scp scp:feats.scp ark,t:-
"""

from typing import Annotated

from fishervoice.io.tables import write_entries
from fishervoice.model_io.frontend import FrameSource, read_frames
from fishervoice.workflow.program import run


def main(
    feats_rspecifier: Annotated[str, "stage 1's features"],
    feats_wspecifier: Annotated[str, "a row per frame"],
    *,
    source: FrameSource,
) -> None:
    write_entries(feats_wspecifier, read_frames(feats_rspecifier, source))


if __name__ == "__main__":
    run(main)
