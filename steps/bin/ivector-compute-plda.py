#!/usr/bin/env python3
"""Train a PLDA model, in Kaldi's file format.

example: ivector-compute-plda.py ark:spk2utt scp:vectors.scp plda
"""

from typing import Annotated

from fishervoice.backend.plda import train_plda
from fishervoice.io.specifiers import parse_rspecifier
from fishervoice.model_io.backends import read_training_vectors
from fishervoice.model_io.kaldi_models import write_plda
from fishervoice.utils.errors import require
from fishervoice.utils.text import read_groups
from fishervoice.workflow.program import run

MAX_DIM = 2000


def main(
    spk2utt_rspecifier: Annotated[str, "ark:FILE of speakers and their utterances"],
    ivector_rspecifier: Annotated[str, "a vector per utterance, best centered and of unit length"],
    plda_out: Annotated[str, "the model"],
    *,
    num_em_iters: Annotated[int, "EM iterations"] = 10,
    binary: Annotated[bool, "write in binary"] = True,
) -> None:
    spk2utt = read_groups(parse_rspecifier(spk2utt_rspecifier).name)
    vectors, speakers = read_training_vectors(
        ivector_rspecifier, {key: speaker for speaker, keys in spk2utt.items() for key in keys}
    )
    require(vectors.shape[1] <= MAX_DIM, f"PLDA takes at most {MAX_DIM} dimensions; reduce them with train-subspace.py")
    write_plda(plda_out, train_plda(vectors, speakers, num_em_iters), binary)


if __name__ == "__main__":
    run(main)
