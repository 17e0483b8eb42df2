"""Compare a loader's outputs, and then its layers, with the saver's."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from ..schemas.arrays import Arrays
from ..schemas.probe_report import Measure, ProbeReport
from ..schemas.results import LayerDifference
from .allowances import ENDLESS, Allowance, Array, Gap, as_rows

DRAWS = 32  # Of a random output, as the probe takes them.
STANDARD_ERRORS = 7  # By which the mean of a random value may be off.
SPREAD_TOLERANCE = 0.15  # For the mean of (a - b) / (a + b), which is a ratio of 1.35.
MOST_NAMED = 5

Measured = list[tuple[Measure, Array]]


class Reference:
    """What the saver computed, with the allowance of each value."""

    def __init__(self, saver: ProbeReport, arrays: Arrays, rounding: Arrays, device: str) -> None:
        self.measured: Measured = list(zip(saver.measures, arrays, strict=True))
        self.allowances = [
            (one, array, Allowance(array, noise, saver.blocks[one.group], saver.precision, device))
            for (one, array), noise in zip(self.measured, rounding, strict=True)
            if one.kind not in ("mean", "spread")
        ]
        unsteady: dict[int, set[int]] = defaultdict(set)
        on_rows = [(one, allowance) for one, _, allowance in self.allowances if one.kind != "table"]
        for one, allowance in (each for each in on_rows if not each[0].is_random):
            unsteady[one.group] |= allowance.unsteady_blocks
        for one, allowance in on_rows:
            allowance.widen(unsteady[one.group])
        self.random = {one.name for one in saver.measures if one.kind == "output" and one.is_random}
        self._saver = saver

    @property
    def is_saturated(self) -> bool:
        """Whether an output has probabilities within 1e-7 of 0 or 1, in the rows that are trained on."""
        rows = self._saver.blocks[0][0]
        outputs = [np.atleast_1d(a)[:rows] for m, a in self.measured if (m.kind, m.group) == ("output", 0)]
        distances = [
            np.abs(a.astype("float64") - 0.5).max() for a in outputs if a.dtype.kind == "f" and a.size
        ]
        return any(0.5 - 1e-7 < distance <= 0.5 for distance in distances)

    def contradicts_itself(self) -> bool:
        """Whether the saver, when it was called to show its layers, gave other outputs than `predict` did."""
        names, rows = (
            self._saver.interface.output_names if self._saver.interface else [],
            self._saver.blocks[0][0],
        )
        last = {one.name: array for one, array in self.measured if (one.kind, one.group) == ("activation", 0)}
        outputs = [entry for entry in self.allowances if (entry[0].kind, entry[0].group) == ("output", 0)]
        for name, (one, _, allowance) in zip(names, outputs, strict=False):
            predicted, called = allowance.want, last.get(name)
            if called is not None and called.shape == predicted.shape and called.dtype.kind == "f":
                # Only the first block, since a stateful model goes on from batch to batch in `predict` alone.
                mixed = np.where(
                    np.isnan(called) | (np.arange(len(called)) >= rows)[:, None], predicted, called
                )
                is_only_call = (
                    sum((m.kind, m.group, m.name) == ("activation", 0, name) for m, _ in self.measured) == 1
                )
                if is_only_call and not one.is_random and not allowance.gap(mixed).is_allowed:
                    return True
        return False


@dataclass
class Comparison:
    difference: str | None = None  # How the predictions differ, if they do.
    blind_spot: str | None = None  # Why agreement would prove nothing, if so.
    max_abs_diff: float | None = None
    first_difference: str | None = None
    layer_differences: list[LayerDifference] = field(default_factory=list)
    not_compared: list[str] = field(default_factory=list)


def compare(
    reference: Reference, loader: ProbeReport, arrays: Arrays, same_layers: bool = True
) -> Comparison:
    """Without `same_layers`, a layer's name says nothing of its meaning, so only the outputs decide."""
    got, found = list(zip(loader.measures, arrays, strict=True)), Comparison()
    _compare_outputs(reference, got, found)
    gaps, missing = _compare_layers(reference, got, outputs_differ=bool(found.difference))
    differing = [place for place, gap in gaps.items() if not gap.is_allowed]
    if differing and not found.difference and reference.contradicts_itself():
        found.not_compared.append(
            "the layers, since the original's `model(x)` differs from its own `predict(x)`"
        )
    elif differing and (found.difference or same_layers):
        within, found.first_difference = differing[0]
        where = f"`{found.first_difference}`" + f" in `{within}`" * bool(within)
        outputs = found.difference or "the outputs agree on these inputs, and hide a difference within"
        found.difference = (
            f"{outputs}; the first layer that differs is {where}, {_amount(gaps[differing[0]])}"
        )
    else:
        missing += [name for _, name in differing]
    if found.difference:
        found.layer_differences = [
            LayerDifference(
                layer=name,
                within=within,
                max_abs_diff=_finite(gap.largest),
                times_allowed=_finite(gap.times_allowed),
            )
            for (within, name), gap in gaps.items()
        ]
    if missing:
        found.not_compared.append(f"the layers that have no equal in the loaded model: {named(missing)}")
    if random := [one.name for one, _ in reference.measured if one.kind == "activation" and one.is_random]:
        found.not_compared.append(f"the layers whose results are random: {named(random)}")
    return found


def _compare_outputs(reference: Reference, got: Measured, found: Comparison) -> None:
    sides = [{(m.kind, m.group, m.name): array for m, array in side} for side in (reference.measured, got)]
    want_shapes, shapes = ([a.shape for key, a in side.items() if key[0] == "output"] for side in sides)
    if shapes != want_shapes:
        found.difference = f"the outputs have shapes {shapes}, and the original's {want_shapes}"
        return
    gap, allowances = Gap(), defaultdict(list)
    for one, _, allowance in (entry for entry in reference.allowances if entry[0].kind == "output"):
        if one.name not in reference.random:
            gap |= allowance.gap(sides[1]["output", one.group, one.name])
            allowances[one.name].append(allowance)
        elif all(("mean", one.group, one.name) in side for side in sides):
            statistics = [side[kind, one.group, one.name] for side in sides for kind in ("mean", "spread")]
            if fault := _random_fault(*map(as_rows, statistics)):
                found.difference = f"output {one.name} is random, and its {fault} differs from the original's"
    found.max_abs_diff = _finite(gap.largest) if allowances else None
    if not gap.is_allowed:
        found.difference = f"the predictions differ from the original's {_amount(gap)}"
    found.not_compared += [
        f"the values of output {name}, which is random, beyond their mean and spread"
        for name in sorted(reference.random)
    ]
    found.not_compared += _swamped(allowances)
    found.blind_spot = _blind_spot(allowances, bool(reference.random))


def _random_fault(want_mean: Array, want_spread: Array, mean: Array, spread: Array) -> str | None:
    with np.errstate(all="ignore"):
        rounding = 1e-4 * np.nan_to_num(np.abs(want_mean)).max(axis=1, keepdims=True)
        error = np.sqrt((want_spread**2 + spread**2) / DRAWS)
        is_near = np.abs(mean - want_mean) <= STANDARD_ERRORS * error + rounding
        shares = ((spread - want_spread) / (spread + want_spread))[spread + want_spread > rounding]
    if shares.size and abs(shares.mean()) > SPREAD_TOLERANCE + 0.5 / math.sqrt(shares.size):
        return "spread"
    return None if (is_near | ~np.isfinite(want_mean + want_spread)).all() else "mean"


def _swamped(allowances: dict[str, list[Allowance]]) -> Iterator[str]:
    for name, (first, *_) in allowances.items():
        if first.want.size and (count := int((first.moving() & first.swamped()).sum())):
            yield f"{count} of the {first.want.shape[1]} units of output {name}, which rounding swamps"


def _blind_spot(allowances: dict[str, list[Allowance]], is_random: bool) -> str | None:
    for name, groups in allowances.items():
        if not any(allowance.is_telling() for allowance in groups):
            if all(one.want.dtype.kind == "f" and np.isnan(one.want).all() for one in groups):
                return f"output {name} is NaN on every row, in the original too"
            return f"output {name} is constant, saturated, swamped by rounding or not finite at every scale"
    if allowances:
        return None
    return (
        "the model is random at inference, and has no steady output to compare "
        "(look for sampling, or for dropout or noise called with `training=True`)"
        if is_random
        else "the model has no outputs"
    )


def _compare_layers(
    reference: Reference, got: Measured, outputs_differ: bool
) -> tuple[dict[tuple[str, str], Gap], list[str]]:
    """Each layer's gap, by its place and in the saver's order, and the layers that have no equal.

    A repair may move a layer's result to another name, as when it transposes around it. So a result that
    its namesake does not give is looked for among the loader's results that nothing else has explained.
    """
    wanted = [entry for entry in reference.allowances if entry[0].kind != "output" and not entry[0].is_random]
    free: dict[tuple[str, int], Measured] = defaultdict(list)
    for one, array in got:
        free[one.kind, one.group].append((one, array))
    for pool in free.values():  # Code that was lifted is a nested model, whose last layer gives its result.
        lasts = {one.within.rpartition("/")[2]: (one, array) for one, array in pool if one.within}
        pool += [(one.model_copy(update={"name": name}), array) for name, (one, array) in lasts.items()]
    gaps: dict[int, Gap] = {}
    for by_name in (True, False):
        for index, (one, _, allowance) in enumerate(wanted):
            pool = free[one.kind, one.group]
            for position, (other, array) in enumerate(
                pool if index not in gaps or not gaps[index].is_allowed else []
            ):
                is_namesake = same_name(one.name) == same_name(other.name)
                if is_namesake != by_name:
                    continue
                gap = allowance.gap(array, skips_nan=True) if one.units == other.units else None
                if gap and gap.is_allowed:
                    gaps[index] = gap
                    del pool[position : position + by_name]
                    break
                if is_namesake and (gap or outputs_differ):
                    gaps.setdefault(index, gap or ENDLESS)
    places: dict[tuple[str, str], Gap] = {}
    for index, (one, *_) in enumerate(wanted):
        if index in gaps:
            places[one.within, one.name] = places.get((one.within, one.name), Gap()) | gaps[index]
    return places, [one.name for one, *_ in wanted if (one.within, one.name) not in places]


def same_name(layer: str) -> str:
    """Keras 3 allows no slash in a name."""
    return layer.replace("/", "_")


def named(names: Iterable[str]) -> str:
    quoted = [f"`{name}`" for name in dict.fromkeys(names)]
    return ", ".join(quoted[:MOST_NAMED]) + f" and {len(quoted) - MOST_NAMED} more" * (
        len(quoted) > MOST_NAMED
    )


def _amount(gap: Gap) -> str:
    if not math.isfinite(gap.largest):
        return "in shape, in text, or in which values are finite"
    times = f"{float(f'{gap.times_allowed:.3g}'):,.10g} times what is allowed"
    return f"by up to {gap.largest:.3g} ({times if math.isfinite(gap.times_allowed) else 'exact values'})"


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
