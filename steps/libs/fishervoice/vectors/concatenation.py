"""Weighted concatenation of several types of embedding."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fishervoice.utils.arrays import Array, has_speech
from fishervoice.utils.errors import require


@dataclass(frozen=True)
class ConcatenationOptions:
    weights: Annotated[str, "a weight for each type of vector, comma-separated; 1 if not given"] = ""

    def resolve_weights(self, count: int) -> list[float]:
        """Return the weight of each of `count` inputs."""
        return parse_weights(self.weights, count, "type of vector") or [1.0] * count


def parse_weights(text: str, count: int, noun: str) -> list[float]:
    """Return the `count` numbers in `text`, or none if it is empty. `noun` names what they weight, for the error."""
    tokens = text.replace(",", " ").split()
    is_valid = len(tokens) in (0, count) and all(re.fullmatch(r"\d+\.?\d*|\.\d+", token) for token in tokens)
    require(is_valid, f"--weights needs {count} numbers, one for each {noun}, got '{text}'")
    return [float(token) for token in tokens]


def concatenate_vectors(parts: Sequence[Array], weights: Sequence[float]) -> Array:
    """Return the weighted parts concatenated along the last axis. A row is zero if any part's row has no speech."""
    concatenated = np.concatenate(
        [weight * part for part, weight in zip(parts, weights, strict=True)], axis=-1, dtype=np.float32
    )
    concatenated[~np.all([has_speech(part) for part in parts], axis=0)] = 0
    return concatenated
