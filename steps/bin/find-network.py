#!/usr/bin/env python3
"""Print the path of a pretrained network: in $FISHERVOICE_MODELS, or else from the Hugging Face hub, fetched once.

example: find-network.py speaker
"""

from typing import Annotated, Literal

from fishervoice.model_io.hub import BUILTIN_VAD_PATH, find_network
from fishervoice.workflow.program import run


def main(
    name: Annotated[
        Literal["speaker", "segmentation", "detector"],
        "CAM++, pyannote's segmentation, or the built-in speech detector",
    ],
) -> None:
    print(BUILTIN_VAD_PATH if name == "detector" else find_network(name))


if __name__ == "__main__":
    run(main)
