#!/usr/bin/env python3
"""Train the stopping criterion of Ward clustering, on speakers that the vectors' back end has not seen.

example: train-stopping-rule.py scp:exp/best/dev/vectors.scp data/dev/utt2spk stopping.vec
"""

from typing import Annotated

from fishervoice.clustering.stopping import train_stopping_rule
from fishervoice.model_io.backends import read_training_vectors
from fishervoice.model_io.kaldi_models import write_array
from fishervoice.utils.text import read_mapping
from fishervoice.workflow.program import run


def main(
    vectors_rspecifier: Annotated[str, "vectors of held-out speakers"],
    utt2spk: Annotated[str, "their speakers"],
    rule_out: Annotated[str, "a Kaldi vector of weights"],
    *,
    srand: Annotated[int, "random seed"] = 0,
) -> None:
    vectors, speakers = read_training_vectors(vectors_rspecifier, read_mapping(utt2spk, one_word=True))
    write_array(rule_out, train_stopping_rule(vectors, speakers, srand), binary=False)


if __name__ == "__main__":
    run(main)
