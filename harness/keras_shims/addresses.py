"""Weights of layers whose insides only their own code knows, and what a file says about where they go."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Callable, NamedTuple

from .form import Weight


class Step(NamedTuple):
    """One folder of an archive: an attribute, or a member of a list such as `dense_2`."""

    name: str
    rank: int = 0  # its place among the folders beside it that have the same stem
    peers: int = 1  # how many those are


@dataclass(eq=False)
class Loose(Weight):
    """A weight that can be matched to its variable only when the layer has been built."""

    owner: tuple[Step, ...] | None = None  # the way from the layer to the sublayer, if the file gives it
    position: int = 0  # among the variables of that sublayer
    # To be called when the model's weights are in order and marked as learned or not. It finds their slots.
    share_slots: Callable[[], None] | None = None


def stem_of(name: str) -> str:
    """What a class and its folders have in common: `Conv2D` and `conv2d_3` both give `conv2d`."""
    return re.sub(r"_\d+$", "", name).replace("_", "").lower()


def number_of(name: str) -> int:
    match = re.search(r"_(\d+)$", name)
    return int(match.group(1)) if match else 0
