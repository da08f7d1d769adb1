#!/usr/bin/env python3
"""Compute PLP cepstra, equal to Kaldi's at the same options. Dither is off unless asked for.

example: compute-plp-feats.py --window-type=hamming scp:wav.scp ark,scp:feats.ark,feats.scp
"""

from typing import Annotated

from fishervoice.data.features import Compression, write_features
from fishervoice.data.utterances import AudioOptions
from fishervoice.features.cepstra import Plp
from fishervoice.features.options import PlpOptions
from fishervoice.workflow.program import run


def main(
    wav_rspecifier: Annotated[str, "audio files or pipes"],
    feats_wspecifier: Annotated[str, "a row per frame"],
    *,
    options: PlpOptions,
    audio: AudioOptions,
    compression: Compression,
) -> None:
    write_features(Plp(options), wav_rspecifier, feats_wspecifier, audio, compression)


if __name__ == "__main__":
    run(main)
