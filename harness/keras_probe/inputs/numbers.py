"""Floating-point inputs at each of the scales that may wake a model."""

from __future__ import annotations

import inspect
import re
from typing import Any, Callable, Tuple

import numpy as np

from .signature import Input

Shape = Tuple[int, ...]


def _patches(rng: Any, shape: Shape) -> Any:
    """Coarse patches in [0, 1). A deep network averages noise away, and finds all noisy images alike."""
    cells = [min(size, 4) for size in shape[1:]]
    values = rng.rand(shape[0], *cells)
    for axis, (size, count) in enumerate(zip(shape[1:], cells), start=1):
        values = values.take(np.arange(size) * count // size, axis)
    return 0.9 * values + 0.1 * rng.rand(*shape)


def _sparse(rng: Any, shape: Shape) -> Any:
    share = min(0.3, max(0.01, 3 / np.prod(shape[1:])))
    return rng.rand(*shape) * (rng.rand(*shape) < share)


def _row_sizes(rng: Any, shape: Shape) -> Any:
    sizes = 10 ** rng.uniform(-3, 1, (shape[0],) + (1,) * (len(shape) - 1))
    return sizes * (2 * _patches(rng, shape) - 1)


def _levels(rng: Any, shape: Shape) -> Any:
    """Pooling averages noise away, and leaves only these levels. Rows come in opposite pairs."""
    each_row = (shape[0],) + (1,) * (len(shape) - 1)
    levels = rng.randn(*each_row[:-1], shape[-1])
    levels[1::2] = -levels[:-1:2]
    return 10 ** rng.uniform(0, 2, each_row) * (levels + 0.1 * rng.randn(*shape))


LEARNED = "around the values that the model has learned"
LARGE, PADDED = "in [0, 10000)", "normal, with rows padded by zeros"
NEGATIVE = "negative, and missing where the model looks for that"
# Every model gets these. The least and the greatest reach epsilons and upper limits.
USUAL: dict[str, Callable[[Any, Shape], Any]] = {
    "in [0, 1)": lambda rng, shape: rng.rand(*shape),
    "normal with width 3": lambda rng, shape: 3 * rng.randn(*shape),
    "in [0, 255)": lambda rng, shape: 255 * rng.rand(*shape),
    PADDED: lambda rng, shape: rng.randn(*shape),
    "normal with width 0.003": lambda rng, shape: 0.003 * rng.randn(*shape),
    LARGE: lambda rng, shape: 10000 * rng.rand(*shape),
    NEGATIVE: lambda rng, shape: -30 * rng.rand(*shape),
    "at another level in each channel": _levels,
}
# These are tried in turn while some output has not yet moved.
WAKING: dict[str, Callable[[Any, Shape], Any]] = {
    "patches in [0, 1)": _patches,
    "normal with width 0.3": lambda rng, shape: 0.3 * rng.randn(*shape),
    "patches in [0, 255)": lambda rng, shape: 255 * _patches(rng, shape),
    "mostly zero": _sparse,
    "of another size in each row": _row_sizes,
}


def draw(found: Input, scale: str, rng: Any, shape: Shape) -> Any:
    if scale == NEGATIVE and any(map(_looks_for_nan, found.reaches)):
        return np.where(rng.rand(*shape) < 0.2, np.nan, USUAL[scale](rng, shape))
    if scale != LEARNED:
        return {**USUAL, **WAKING}[scale](rng, shape)
    centre, width = learned(found, shape) or (0.5, 0.25)
    return centre + width * rng.randn(*shape)


def _looks_for_nan(layer: Any) -> bool:
    """By the names in its code. Elsewhere NaN is of no use, since what an op makes of it varies by chance."""
    function = getattr(layer, "function", None) or getattr(type(layer), "call", None)
    code = getattr(inspect.unwrap(function), "__code__", None) if function else None
    names = [type(layer).__name__, getattr(layer, "symbol", ""), *(code.co_names if code else ())]
    return any(re.search("is_?(nan|finite)|nan_?to_?num", str(name), re.IGNORECASE) for name in names)


def learned(found: Input, shape: Shape) -> tuple[Any, Any] | None:
    """The centre and width of the data that the model saw, where a layer has kept them."""
    for layer in found.reached("Normalization", "BatchNormalization", "BatchNormalizationBase"):
        mean, variance = _statistics(layer)
        if mean.size and not getattr(layer, "invert", False) and (mean.any() or (variance != 1).any()):
            fits = mean.shape == variance.shape == shape[len(shape) - mean.ndim :]
            width = np.sqrt(np.abs(variance))
            return (mean, width) if fits else (mean.mean(), width.mean())
    for layer in found.reached("Rescaling"):
        scale, offset = np.broadcast_arrays(*(np.squeeze(one) for one in (layer.scale, layer.offset)))
        if np.abs(offset).max() > 3 and scale.all():  # Data that lies nearer to 0 is drawn in any case.
            centre, width = -offset / scale, 1 / np.abs(scale)
            fits = centre.shape == shape[len(shape) - centre.ndim :]
            return (centre, width) if fits else (centre.mean(), width.mean())
    for layer in found.reached("Discretization"):
        edges = np.asarray(getattr(layer, "bin_boundaries", None) or [], "float64")
        if edges.size > 1:
            return np.median(edges), edges.std()
    return None


def _statistics(layer: Any) -> list[Any]:
    if getattr(layer, "input_mean", None) is not None:
        values = [layer.input_mean, layer.input_variance]
    else:
        stored = list(zip(layer.weights, layer.get_weights()))
        values = [
            next((value for weight, value in stored if any(word in _role(weight) for word in words)), [])
            for words in (["mean"], ["variance", "running_std"])
        ]
    return [np.squeeze(np.asarray(value, "float64")) for value in values]


def _role(weight: Any) -> str:
    return str(weight.name).rpartition("/")[2]
