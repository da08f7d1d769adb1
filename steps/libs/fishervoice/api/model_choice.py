"""The choice of a call's model and networks, and the recordings that it skips."""

import logging
import os
from collections.abc import Sequence, Sized
from functools import cache
from typing import NamedTuple

from fishervoice.inference.loading import load_model
from fishervoice.inference.model import Model
from fishervoice.inference.pretrained import load_neural
from fishervoice.model_io.hub import UnavailableError, find_network
from fishervoice.model_io.networks import read_segmentation
from fishervoice.utils.errors import require
from fishervoice.vad.segmentation import Segmentation

ModelChoice = Model | str | os.PathLike[str] | None


class Skipped(NamedTuple):
    name: str
    reason: str


def require_usable_audio(usable: Sized, skipped: Sequence[Skipped], description: str) -> None:
    """Raise InputError, with the reasons for skipping, if `usable` is empty. `description` names the audio."""
    reasons = "".join(f"\n  {name}: {reason}" for name, reason in skipped[:10])
    require(len(usable), f"none of {description} can be used:{reasons}")


@cache
def _load_default_model(networks_directory: str | None) -> Model:
    """Return the default model.

    It is cached per value of FISHERVOICE_MODELS, so all calls of a program use one model.
    """
    try:
        return load_neural(force_retry=False)
    except UnavailableError as error:
        logging.warning("using the built-in models, which are less accurate: %s", error)
        return load_model("wideband")


def choose_model(choice: ModelChoice) -> Model:
    if choice is None:
        return _load_default_model(os.environ.get("FISHERVOICE_MODELS"))
    return choice if isinstance(choice, Model) else load_model(choice)


def find_segmentation(choice: ModelChoice, model: Model) -> Segmentation | None:
    """Return the segmentation network for the default model and `neural`, if it is available. Otherwise return None."""
    try:
        is_used = choice is None or model.name == "neural"
        return read_segmentation(find_network("segmentation", force_retry=False)) if is_used else None
    except UnavailableError as error:
        if model.name == "neural":  # Otherwise the warning about the built-in models has given the remedy.
            logging.warning("finding speech by the built-in detector alone: %s", error)
        return None
