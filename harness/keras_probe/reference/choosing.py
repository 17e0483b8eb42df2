"""Choose inputs that a model takes, and that could expose a wrong copy of it."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any, Iterator

import numpy as np

from .. import layers, samples
from ..feeding import Feed
from ..report import Report, summary
from . import drawing, measures, numbers
from .signature import Input, InputsError, Signature, signature_of

# Sizes to try for the axes that a model leaves open, in images and volumes and in sequences.
IMAGE_SIZES = (32, 64, 96, 128, 224, 256, 299, 512)
SEQUENCE_SIZES = (12, 32, 64, 128, 256, 1024, 4096, 16384)
VALUES_PER_BLOCK = 2_000_000  # Of inputs and outputs. A model with larger rows gets fewer, down to two.
# Inputs are moved by about this share of themselves, to see what rounding can do to the outputs.
NUDGE = 2e-7
ABOUT_VALUES = re.compile(r"is not in \[|out of (range|bounds)|in the range|vocabulary|[Aa]ssertion failed")
REMEDY = "Pass rows of real data with `--inputs FILE.npz`."


@dataclass(frozen=True)
class Block:
    scale: str
    feed: Feed
    liveliness: list[float]  # Of each output.
    is_steady: bool

    @property
    def worth(self) -> tuple[bool, float]:
        return self.is_steady, float(np.minimum(self.liveliness, 1).sum())


class Sampler:
    """One way to draw for a model: a size for its open axes, and a source for each input."""

    def __init__(self, model: Any, signature: Signature, size: int, is_careful: bool) -> None:
        self.model, self.signature, self.size = model, signature, size
        self.sources = [drawing.source_for(found, is_careful) for found in signature.inputs]
        row_shapes = [tuple(axis or size for axis in found.shape) for found in signature.inputs]
        rows = rows_that_fit(model, row_shapes, size, samples.ROWS)
        self.batch_size = signature.batch_size or rows
        self.shapes = [(rows + -rows % self.batch_size, *shape) for shape in row_shapes]

    def scales(self) -> list[str]:
        inputs = zip(self.signature.inputs, self.shapes, self.sources)
        has_learned = any(
            source.has_scales and numbers.learned(found, shape) for found, shape, source in inputs
        )
        return [numbers.LEARNED] * has_learned + list(numbers.SCALES)

    def draw(self, scale: str, rng: Any) -> Feed:
        arrays = [
            cast(source.draw(scale, rng, shape), found.dtype)
            for found, shape, source in zip(self.signature.inputs, self.shapes, self.sources)
        ]
        return Feed(arrays, self.batch_size, self.signature.layout)

    def block(self, scale: str, rng: Any, tolerance: float) -> Block:
        feed = self.draw(scale, rng)
        outputs = feed.predict(self.model)
        if not all(output.size for output in outputs):
            raise ValueError("an output is empty")
        liveliness = [measures.liveliness(output, tolerance) for output in outputs]
        nudged = [
            (array * (1 + NUDGE * rng.randn(*array.shape))).astype(array.dtype) if moves else array
            for array, moves in zip(feed.arrays, self._movable(feed))
        ]
        again = replace(feed, arrays=nudged).predict(self.model) if any(self._movable(feed)) else outputs
        return Block(scale, feed, liveliness, measures.distance(outputs, again) <= tolerance / 4)

    def _movable(self, feed: Feed) -> list[bool]:
        """A padded step must keep its exact value."""
        return [
            source.has_scales and array.dtype.kind == "f" and not _pads_with_a_number(found)
            for found, source, array in zip(self.signature.inputs, self.sources, feed.arrays)
        ]


def _pads_with_a_number(found: Input) -> bool:
    return any(layer.mask_value for layer in found.reached("Masking"))


def choose(model: Any, rng: Any, tolerance: float, report: Report) -> Feed:
    signature = signature_of(model)
    if signature is None:
        raise InputsError(f"The file does not record the shape of the model's inputs. {REMEDY}")
    sampler, blocks = _first_that_works(model, signature, rng, tolerance, report)
    has_scales = any(source.has_scales for source in sampler.sources)
    for scale in sampler.scales()[samples.SCALES :] if has_scales else []:
        best = _best(blocks)
        if all(block.is_steady and max(block.liveliness) >= 1 for block in best) and _cover(best) == 1:
            break
        try:
            blocks.append(sampler.block(scale, rng, tolerance))
        except Exception as error:
            print(f"The model takes no inputs that are {scale}: {summary(error)}")
    best = _best(blocks)
    arrays = [np.concatenate(parts) for parts in zip(*(block.feed.arrays for block in best))]
    report.facts["notes"].append(_describe(sampler, best, has_scales))
    if not all(block.is_steady for block in best):
        report.facts["notes"].append(
            "The outputs move at the least change of the inputs, so rounding alone may pass for a difference."
        )
    return replace(best[0].feed, arrays=arrays)


def _first_that_works(
    model: Any, signature: Signature, rng: Any, tolerance: float, report: Report
) -> tuple[Sampler, list[Block]]:
    samplers, failures = list(_samplers(model, signature)), []
    for sampler in samplers:
        try:
            return sampler, [
                sampler.block(scale, rng, tolerance) for scale in sampler.scales()[: samples.SCALES]
            ]
        except Exception as error:
            failures.append(error)
    if len(samplers) == 1 and signature.is_declared and not ABOUT_VALUES.search(str(failures[0])):
        with report.stage("predict"):  # Nothing was guessed, so the fault is the model's.
            raise failures[0]
    inputs = ", ".join(map(str, signature.inputs))
    raise InputsError(
        f"The model takes none of the inputs drawn for {inputs}. {REMEDY} It raised {summary(failures[0])}"
    ) from failures[0]


def _samplers(model: Any, signature: Signature) -> Iterator[Sampler]:
    open_axes = max(found.shape.count(None) for found in signature.inputs)
    sizes = IMAGE_SIZES if open_axes > 1 else SEQUENCE_SIZES if open_axes else SEQUENCE_SIZES[:1]
    for size in (size for size in sizes if size**open_axes <= 2 * VALUES_PER_BLOCK or size == sizes[0]):
        sampler = Sampler(model, signature, size, is_careful=False)
        yield sampler
        if any(source.is_a_guess for source in sampler.sources):
            yield Sampler(model, signature, size, is_careful=True)


def rows_that_fit(model: Any, row_shapes: list[tuple[int, ...]], size: int, most: int) -> int:
    outputs = [layers.shape_of(tensor) or [] for tensor in getattr(model, "outputs", None) or []]
    shapes = [*row_shapes, *(tuple(axis or size for axis in shape[1:]) for shape in outputs)]
    return int(np.clip(VALUES_PER_BLOCK // max(sum(np.prod(shape) for shape in shapes), 1), 2, most))


def cast(array: Any, dtype: str) -> Any:
    return np.asarray(array).astype({"string": "U", "bfloat16": "float32"}.get(dtype, dtype))


def _best(blocks: list[Block]) -> list[Block]:
    """Steady blocks before others, then those that wake an output that still sleeps, then the earliest."""
    chosen: list[int] = []
    for _ in range(samples.SCALES):
        taken = [blocks[index] for index in chosen]
        left = [index for index in range(len(blocks)) if index not in chosen]
        chosen.append(
            max(left, key=lambda i: (blocks[i].is_steady, _cover([*taken, blocks[i]]), blocks[i].worth))
        )
    return [blocks[index] for index in chosen]


def _cover(blocks: list[Block]) -> float:
    """1 if each output is lively in some block."""
    return float(np.minimum(np.max([block.liveliness for block in blocks], axis=0), 1).mean())


def _describe(sampler: Sampler, blocks: list[Block], has_scales: bool) -> str:
    inputs = [
        f"{source.description} for `{found.names[0]}` {list(shape[1:])}"
        for found, source, shape in zip(sampler.signature.inputs, sampler.sources, sampler.shapes)
    ]
    listed = "; ".join(inputs[:6]) + (f"; and {len(inputs) - 6} more" if len(inputs) > 6 else "")
    scales = f" The numbers are {'; '.join(block.scale for block in blocks)}." if has_scales else ""
    return f"Drew {len(blocks) * sampler.shapes[0][0]} rows of inputs: {listed}.{scales}"
