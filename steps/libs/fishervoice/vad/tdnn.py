"""A small time-delay neural network (Waibel et al. 1989) with one logistic output per frame."""

from collections.abc import Sequence

import numpy as np

from fishervoice.utils.arrays import Array

Layers = Sequence[Array]  # Each has a column per unit, and the biases in its last row.


def list_dilations(hidden_layer_count: int) -> list[int]:
    """Return each hidden layer's dilation. A layer sees three frames of the one below, at that distance."""
    return [2**index for index in range(hidden_layer_count)]


def count_context_frames(hidden_layer_count: int) -> int:
    """Return the number of frames that are lost at each end of the input."""
    return sum(list_dilations(hidden_layer_count))


def _splice_frames(values: Array, dilation: int) -> Array:
    return np.hstack([values[: -2 * dilation], values[dilation:-dilation], values[2 * dilation :]])


def _apply_affine(values: Array, layer: Array) -> Array:
    return values @ layer[:-1] + layer[-1]


def compute_logits(layers: Layers, frames: Array) -> Array:
    """Return the logits of all but the context frames. Hidden layers after the first have residual connections."""
    values = frames
    for index, (layer, dilation) in enumerate(zip(layers[:-1], list_dilations(len(layers) - 1), strict=True)):
        activations = np.maximum(_apply_affine(_splice_frames(values, dilation), layer), 0)
        values = activations + values[dilation:-dilation] if index else activations
    return _apply_affine(values, layers[-1]).ravel()


def compute_layer_shapes(dim: int, width: int, hidden_layer_count: int) -> list[tuple[int, int]]:
    return [(3 * dim + 1, width), *[(3 * width + 1, width)] * (hidden_layer_count - 1), (width + 1, 1)]
