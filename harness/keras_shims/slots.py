"""The order in which each generation of optimizers lists its state.

The same table takes a file's arrays apart and finds the variables of the optimizer that receives them.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Sequence

from .form import Family

# The slots that each weight always has, and those that a setting turns on.
_ROLES: dict[str, tuple[tuple[str, ...], dict[str, str]]] = {
    "Adadelta": (("squared_gradient", "squared_update"), {}),
    "Adagrad": (("accumulator",), {}),
    "Adam": (("momentum", "velocity"), {"amsgrad": "peak_velocity"}),
    "AdamW": (("momentum", "velocity"), {"amsgrad": "peak_velocity"}),
    "Adamax": (("momentum", "norm"), {}),
    "Ftrl": (("accumulator", "linear"), {}),
    "Lamb": (("momentum", "velocity"), {}),
    "Lion": (("momentum",), {}),
    "Nadam": (("momentum", "velocity"), {}),
    "RMSprop": (("velocity",), {"momentum": "momentum", "centered": "mean_gradient"}),
    "SGD": ((), {"momentum": "momentum"}),
}

KNOWN_OPTIMIZERS = frozenset(_ROLES)


@dataclass
class State:
    """An optimizer's arrays or variables, sorted by what they mean."""

    counters: list[Any]  # the scalars, of which the step count is the first
    slots: list[dict[str, Any]]  # for each weight, by role


def sort_state(
    items: Sequence[Any], shapes: Sequence[tuple[int, ...]], kind: str, config: dict[str, Any], family: Family
) -> State | None:
    """Sorts the state of an optimizer that trains weights of these shapes. None if it does not fit them."""
    if kind not in _ROLES:
        return None
    order = _slot_order(len(shapes), kind, config, family)
    remaining = _without_placeholders(list(items), len(shapes), kind, config, family)
    counters = []
    # Counters come first, except that some releases put Nadam's product last.
    for end in (0, -1):
        while len(remaining) > len(order) and tuple(remaining[end].shape) == ():
            counters.append(remaining.pop(end))
    if [tuple(item.shape) for item in remaining] != [shapes[index] for index, _ in order]:
        return None
    slots: list[dict[str, Any]] = [{} for _ in shapes]
    for (index, role), item in zip(order, remaining):
        slots[index][role] = item
    return State(counters, slots)


def _slot_order(count: int, kind: str, config: dict[str, Any], family: Family) -> list[tuple[int, str]]:
    always, optional = _ROLES[kind]
    if kind == "SGD" and family in (Family.STANDALONE, Family.KERAS_2):
        always, optional = ("momentum",), {}
    weights = range(count)
    if family in (Family.KERAS_2, Family.KERAS_3) or kind == "Ftrl":
        order = [(index, role) for index in weights for role in always]
    else:
        order = [(index, role) for role in always for index in weights]
    averages = [(index, "moving_average") for index in weights if config.get("use_ema")]
    return (
        averages
        + order
        + [(index, role) for when, role in optional.items() if config.get(when) for index in weights]
    )


def _without_placeholders(
    items: list[Any], count: int, kind: str, config: dict[str, Any], family: Family
) -> list[Any]:
    """Standalone Adam stores a one-element array for each weight in place of AMSGrad's slot."""
    has_placeholders = family is Family.STANDALONE and kind == "Adam" and config.get("amsgrad") is False
    real = 1 + 2 * count
    if has_placeholders and [tuple(item.shape) for item in items[real:]] == [(1,)] * count:
        return items[:real]
    return items
