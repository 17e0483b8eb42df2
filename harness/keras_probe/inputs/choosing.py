"""Choose inputs that a model takes, and that could expose a wrong copy of it."""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass, replace
from typing import Any, Iterator, Sequence

import numpy as np

from .. import layers, samples
from ..feeding import Block, Feed, flatten, plain
from ..report import Report, summary
from . import drawing, numbers
from .liveliness import liveliness
from .signature import InputsError, Signature, signature_of

# Sizes to try for the axes that a model leaves open, in images and volumes and in sequences.
IMAGE_SIZES = (32, 64, 96, 128, 224, 256, 299, 512)
SEQUENCE_SIZES = (12, 32, 64, 128, 256, 1024, 4096, 16384)
VALUES_PER_BLOCK = 500_000  # Of inputs and outputs. A model with larger rows gets fewer, down to two.
MOST_VALUES_IN_A_ROW = 4_000_000
ABOUT_VALUES = re.compile(r"is not in \[|out of (range|bounds)|in the range|vocabulary|[Aa]ssertion failed")
REMEDY = "Pass rows of real data with `--inputs FILE.npz`."


@dataclass(frozen=True)
class Tried:
    block: Block
    liveliness: list[float]  # Of each output.
    is_finite: bool

    @classmethod
    def of(cls, block: Block, outputs: Sequence[Any]) -> Tried:
        if not all(output.size for output in outputs):
            raise ValueError("an output is empty")
        is_finite = all(np.isfinite(output).all() for output in outputs if output.dtype.kind == "f")
        return cls(block, list(map(liveliness, outputs)), is_finite)


class Sampler:
    """One way to draw for a model. Each further open axis of an input is `growth` longer than the last."""

    def __init__(
        self, model: Any, signature: Signature, size: int, is_careful: bool, growth: int = 0, rows: int = 0
    ) -> None:
        self.model, self.signature, self.size, self.is_careful = model, signature, size, is_careful
        self.sources = [drawing.source_for(found, is_careful) for found in signature.inputs]
        row_shapes = [
            tuple(axis or size + growth * found.shape[:at].count(None) for at, axis in enumerate(found.shape))
            for found in signature.inputs
        ]
        rows = rows or rows_that_fit(model, row_shapes, size, samples.ROWS)
        self.feed = Feed([], signature.batch_size or rows, signature.layout, bool(signature.batch_size))
        self.shapes = [(rows + -rows % self.feed.batch_size, *shape) for shape in row_shapes]
        self.has_scales = any(source.has_scales for source in self.sources)

    def drop_false_tokens(self, rng: Any) -> None:
        """Floats that go into code with a table are no tokens, if the code takes a value beyond any table."""
        for at, (found, guess) in enumerate(zip(self.signature.inputs, self.sources)):
            if guess.is_a_guess and "float" in found.dtype:
                self.sources[at] = drawing.Source("", lambda _, __, shape: np.full(shape, 2.0**24))
                is_taken = bool(self.those_it_takes(self.scales()[:1], rng))
                self.sources[at] = drawing.numbers_for(found) if is_taken else guess
        self.has_scales = any(source.has_scales for source in self.sources)

    def scales(self) -> list[str]:
        """Those that every model gets, where it takes them."""
        inputs = zip(self.signature.inputs, self.shapes, self.sources)
        has_learned = any(
            source.has_scales and numbers.learned(found, shape) for found, shape, source in inputs
        )
        usual = list(numbers.USUAL)
        return [numbers.LEARNED] * has_learned + usual if self.has_scales else usual[: samples.SCALES]

    def draw(self, scale: str, rng: Any) -> Block:
        inputs = zip(self.signature.inputs, self.shapes, self.sources)
        return Block(
            scale, [cast(source.draw(scale, rng, shape), one.dtype) for one, shape, source in inputs]
        )

    def try_blocks(self, blocks: list[Block]) -> list[Tried]:
        """In one `predict`, which takes longer to start than a small model takes for a block."""
        arrays = list(map(np.concatenate, zip(*(block.arrays for block in blocks))))
        outputs = [np.atleast_1d(plain(one)) for one in flatten(self.feed.predict(self.model, arrays))]
        parts = zip(*(np.array_split(output, len(blocks)) for output in outputs))
        tried = list(map(Tried.of, blocks, parts))
        if len(blocks) > 1 and not all(one.is_finite for one in tried):  # A state would carry it onwards.
            return [one for block in blocks for one in self.try_blocks([block])]
        return tried

    def those_it_takes(self, scales: list[str], rng: Any) -> list[Tried]:
        try:
            return self.try_blocks([self.draw(scale, rng) for scale in scales]) if scales else []
        except Exception as error:
            if len(scales) > 1:
                return [one for scale in scales for one in self.those_it_takes([scale], rng)]
            print(f"The model takes no inputs of shape {self.shapes} that are {scales[0]}: {summary(error)}")
            return []


def choose(model: Any, rng: Any, report: Report) -> Feed:
    signature = signature_of(model)
    if signature is None:
        raise InputsError(f"The file does not record the shape of the model's inputs. {REMEDY}")
    sampler, tried = _first_that_works(model, signature, rng, report)
    tried += sampler.those_it_takes(sampler.scales()[samples.SCALES :], rng)
    for scale in numbers.WAKING if sampler.has_scales else []:
        if _cover(tried) < 1:
            tried += [
                one for one in sampler.those_it_takes([scale], rng) if _cover([*tried, one]) > _cover(tried)
            ]
    # Releases differ in what they make of an overflow. The liveliest block is first, for training on.
    tried = sorted([one for one in tried if one.is_finite] or tried, key=lambda one: -_cover([one]))
    resized = list(_other_sizes(sampler, tried[0].block.label, rng))
    report.facts["notes"].append(_describe(sampler, [one.block for one in tried], resized))
    return replace(sampler.feed, blocks=[one.block for one in tried] + resized)


def added_to(own: Feed, model: Any, rng: Any, report: Report) -> Feed:
    """A recipe's or a user's rows, and then drawn ones where the model takes any."""
    stage = report.facts["stage"]
    try:
        drawn = choose(model, rng, report)
    except Exception as error:
        report.facts["stage"] = stage
        report.facts.setdefault("not_compared", []).append(f"inputs beyond those given ({summary(error)})")
        return own
    return replace(own, blocks=own.blocks + drawn.blocks)


def _first_that_works(
    model: Any, signature: Signature, rng: Any, report: Report
) -> tuple[Sampler, list[Tried]]:
    samplers, failures = list(_samplers(model, signature)), []
    for sampler in samplers:
        try:
            sampler.drop_false_tokens(rng)
            blocks = [sampler.draw(scale, rng) for scale in sampler.scales()[: samples.SCALES]]
            return sampler, sampler.try_blocks(blocks)
        except Exception as error:
            failures.append(error)
            narrower = _with_tokens(signature, sampler, error)
            if narrower:
                with contextlib.suppress(InputsError):
                    return _first_that_works(model, narrower, rng, report)
    if len(samplers) == 1 and signature.is_declared and not ABOUT_VALUES.search(str(failures[0])):
        with report.stage("predict"):  # Nothing was guessed, so the fault is the model's.
            raise failures[0]
    inputs = ", ".join(map(str, signature.inputs))
    raise InputsError(
        f"The model takes none of the inputs drawn for {inputs}. {REMEDY} It raised {summary(failures[0])}"
    ) from failures[0]


def _with_tokens(signature: Signature, sampler: Sampler, error: Exception) -> Signature | None:
    """Code may look its input up in a table that no layer shows. TensorFlow's error gives its size."""
    stated = re.search(r"is not in \[0, (\d+)\)", str(error))
    unknown = [
        one for one, source in zip(signature.inputs, sampler.sources) if source.has_scales or one.tokens
    ]
    chosen = [one for one in unknown if "int" in one.dtype] or unknown
    if not (stated and chosen) or 0 < chosen[0].tokens <= int(stated[1]):
        return None
    inputs = [replace(one, tokens=int(stated[1])) if one in chosen else one for one in signature.inputs]
    return replace(signature, inputs=inputs)


def _open_axes(signature: Signature) -> int:
    return max(found.shape.count(None) for found in signature.inputs)


def _samplers(model: Any, signature: Signature) -> Iterator[Sampler]:
    open_axes = _open_axes(signature)
    sizes = IMAGE_SIZES if open_axes > 1 else SEQUENCE_SIZES if open_axes else SEQUENCE_SIZES[:1]
    for size in (size for size in sizes if size**open_axes <= MOST_VALUES_IN_A_ROW or size == sizes[0]):
        sampler = Sampler(model, signature, size, is_careful=False)
        yield sampler
        if any(source.is_a_guess for source in sampler.sources):
            yield Sampler(model, signature, size, is_careful=True)


def _other_sizes(first: Sampler, scale: str, rng: Any) -> Iterator[Block]:
    """One larger and one smaller: odd and oblong if the model takes that, and else a multiple."""
    size, rows = first.size, first.shapes[0][0]
    larger = [(size + size // 4 | 1, 3), (size + size // 4 | 1, 0), (2 * size, 0)]
    smaller = [(size * 5 // 8 | 1, 3), (size // 2, 0)]
    for choices in (larger, smaller) if _open_axes(first.signature) else ():
        samplers = (Sampler(first.model, first.signature, s, first.is_careful, g, rows) for s, g in choices)
        taken = (one for sampler in samplers for one in sampler.those_it_takes([scale], rng) if one.is_finite)
        for one in taken:
            yield one.block
            break


def rows_that_fit(model: Any, row_shapes: list[tuple[int, ...]], size: int, most: int) -> int:
    outputs = [layers.shape_of(tensor) or [] for tensor in getattr(model, "outputs", None) or []]
    shapes = [*row_shapes, *(tuple(axis or size for axis in shape[1:]) for shape in outputs)]
    return int(np.clip(VALUES_PER_BLOCK // max(sum(np.prod(shape) for shape in shapes), 1), 2, most))


def cast(array: Any, dtype: str) -> Any:
    return np.asarray(array).astype({"string": "U", "bfloat16": "float32"}.get(dtype, dtype))


def _cover(tried: list[Tried]) -> float:
    """1 if each output is lively in some block."""
    return float(np.minimum(np.max([one.liveliness for one in tried], axis=0), 1).mean())


def _describe(sampler: Sampler, blocks: list[Block], resized: list[Block]) -> str:
    inputs = [
        f"{source.description} for `{found.names[0]}` {list(shape[1:])}"
        for found, source, shape in zip(sampler.signature.inputs, sampler.sources, sampler.shapes)
    ]
    listed = "; ".join(inputs[:6]) + (f"; and {len(inputs) - 6} more" if len(inputs) > 6 else "")
    scales = f" The numbers are {'; '.join(block.label for block in blocks)}." if sampler.has_scales else ""
    shapes = " and ".join(str(list(max(block.arrays, key=np.size).shape[1:])) for block in resized)
    rows = (len(blocks) + len(resized)) * sampler.shapes[0][0]
    return f"Drew {rows} rows of inputs: {listed}.{scales}" + f" Some rows have the shape {shapes}." * bool(
        shapes
    )
