"""What a block of outputs is worth as a reference. This only steers the choice of inputs: the host judges."""

from __future__ import annotations

from typing import Any

import numpy as np

# The host asks for a tenth of this variation, and counts as saturated what is a hundred times nearer.
VARIATION_WANTED = 50
SATURATED_WITHIN = 1e-4


def tolerance(architecture: str) -> float:
    return 1e-2 if "float16" in architecture else 1e-4


def liveliness(output: Any, tolerance: float) -> float:
    """How far the output moves with the input. At 1 or more, it would expose a wrong model with ease."""
    if output.dtype.kind != "f":
        return float((output != output[:1]).any()) if output.ndim else 0.0
    block = np.atleast_1d(output).astype("float64")
    if not block.size or not np.isfinite(block).all() or not block.any():
        return 0.0
    size = np.abs(block).max()
    margin = SATURATED_WITHIN * min(size, 1)
    live = (np.abs(block) > margin) & (np.abs(np.abs(block) - 1) > margin)
    # Beside the other scales, the host holds an output that all but vanishes to a looser measure.
    wanted = max(size, 1e-2) * min(VARIATION_WANTED * tolerance, 0.1)
    among_live = (np.where(live, block, -size).max(axis=0) - np.where(live, block, size).min(axis=0)).max()
    # Rows that flip from one end to the other satisfy the host, but show only gross faults.
    among_all = np.where(live.any(axis=0), np.ptp(block, axis=0), 0).max()
    return float(max(among_live / wanted, min(among_all / wanted, 1) / 2))


def distance(first: list[Any], second: list[Any]) -> float:
    """The largest difference of any output, as a share of that output's size."""
    return max((_distance(*pair) for pair in zip(first, second)), default=0.0)


def _distance(first: Any, second: Any) -> float:
    if first.shape != second.shape:
        return np.inf
    if first.dtype.kind != "f":
        return np.inf if (first != second).any() else 0.0
    finite = np.isfinite(first)
    if (finite != np.isfinite(second)).any():
        return np.inf
    first, second = first[finite].astype("float64"), second[finite].astype("float64")
    return float(np.abs(first - second).max(initial=0) / (np.abs(first).max(initial=0) or 1))
