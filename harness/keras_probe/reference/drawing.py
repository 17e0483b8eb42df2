"""Draw rows for one input: tokens, text, a mask or numbers, by what the input reaches."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable

import numpy as np

from . import numbers
from .numbers import Shape
from .signature import Input

UNKNOWN_WORDS = ["qzxv", "Wugs", "naïve", "42", "don't"]
PUNCTUATION = [",", ".", "!", "?"]
LONGEST_SENTENCE = 40
COMMON = 50  # Vocabularies begin with their commonest entries, whose weights have been trained the most.


@dataclass(frozen=True)
class Source:
    description: str
    draw: Callable[[str, Any, Shape], Any]  # From a scale, a generator and a shape.
    has_scales: bool = False
    is_a_guess: bool = False


def source_for(found: Input, is_careful: bool) -> Source:
    """A careful source keeps to what any model takes, for when a guess has failed."""
    if found.dtype == "string":
        return _text(found)
    is_integer = "int" in found.dtype
    sizes = [_vocabulary_size(layer) for layer in found.reached("Embedding", "CategoryEncoding")]
    if sizes:
        return _tokens(min(sizes))
    if found.reached("IntegerLookup"):
        return _listed_integers(found)
    if found.dtype == "bool" or ("mask" in found.names[0].lower() and (is_integer or len(found.shape) == 1)):
        return Source("a mask", lambda _, rng, shape: _mask(rng, shape))
    sizes = [_vocabulary_size(layer) for layer in found.enclosed("Embedding", "CategoryEncoding")]
    if sizes and (is_integer or len(found.shape) <= 1):
        return _tokens(min(sizes) if is_careful else sizes[0], is_a_guess=True)
    return _integers(found, is_careful) if is_integer else _floats(found)


def _vocabulary_size(layer: Any) -> int:
    sizes = (getattr(layer, name, None) for name in ("input_dim", "num_tokens", "max_tokens", "_max_tokens"))
    return int(next((size for size in sizes if size), 2))


def _tokens(size: int, is_a_guess: bool = False) -> Source:
    def draw(_: str, rng: Any, shape: Shape) -> Any:
        if not _is_sequence(shape):
            return _indices(rng, size, shape)
        return (_indices(rng, max(size - 1, 1), shape) + (size > 1)) * _unpadded(rng, shape)

    return Source(f"tokens below {size}", draw, is_a_guess=is_a_guess)


def _indices(rng: Any, size: int, shape: Shape) -> Any:
    anywhere, common = rng.randint(0, size, shape), rng.randint(0, min(size, COMMON), shape)
    return np.where(rng.rand(*shape) < 0.7, anywhere, common)


def _is_sequence(shape: Shape) -> bool:
    return len(shape) > 1 and shape[1] > 1


def _unpadded(rng: Any, shape: Shape) -> Any:
    """False where a row is padded. Of four rows, one is full, two end early and one starts late."""
    kept = np.ones(shape, bool)
    for row in range(shape[0] if _is_sequence(shape) else 0):
        length = rng.randint(1, shape[1])
        if row % 2:
            kept[row, length:] = False
        elif row % 4 == 2:
            kept[row, :-length] = False
    return kept


def _mask(rng: Any, shape: Shape) -> Any:
    if len(shape) == 2 and _is_sequence(shape):
        return _unpadded(rng, shape)
    mask = rng.rand(*shape) < 0.6
    if len(shape) > 1 and shape[-1] > 1:
        mask[..., 0] = True  # Attention to nothing is not defined.
    return mask


def _listed_integers(found: Input) -> Source:
    lookups = found.reached("IntegerLookup")
    known = [int(value) for layer in lookups for value in _vocabulary(layer)] or [1]
    if lookups[0].get_config().get("invert"):
        return _tokens(len(known))
    unknown = [max(known) + 1, max(known) + 2, 0] if _takes_unknown(lookups) else []
    return Source("integers from its vocabulary", lambda _, rng, shape: _mixed(rng, known, unknown, shape))


def _vocabulary(layer: Any) -> list[Any]:
    """Without the entries for padding and for unknown words."""
    config = layer.get_config()
    special = ("", "[UNK]", config.get("mask_token"), config.get("oov_token"))
    try:
        entries = layer.get_vocabulary()
    except Exception:  # It has none yet, or one that is not UTF-8.
        return []
    entries = [entry.decode(errors="replace") if isinstance(entry, bytes) else entry for entry in entries]
    return [entry for entry in entries if entry not in special]


def _takes_unknown(lookups: list[Any]) -> bool:
    return all(getattr(layer, "num_oov_indices", 1) for layer in lookups)


def _mixed(rng: Any, known: list[Any], unknown: list[Any], shape: Shape) -> Any:
    entries = np.array(known)[_indices(rng, len(known), shape)]
    return np.where(rng.rand(*shape) < 0.15, rng.choice(unknown, shape), entries) if unknown else entries


def _text(found: Input) -> Source:
    classes = "TextVectorization", "StringLookup"
    lookups = found.reached(*classes) or found.enclosed(*classes)
    entries = [str(entry) for layer in lookups for entry in _vocabulary(layer)]
    known = entries or [f"word{number}" for number in range(COMMON)]
    unknown = UNKNOWN_WORDS if _takes_unknown(lookups) else []
    origin = "from its vocabulary" if entries else "of made-up words"
    splitting = [layer for layer in lookups if layer.get_config().get("split")]
    if not splitting and (lookups or found.reached("Hashing", "HashedCrossing")):
        return Source(f"strings {origin}", lambda _, rng, shape: _mixed(rng, known, unknown, shape))

    def draw(_: str, rng: Any, shape: Shape) -> Any:
        sentences = [_sentence(rng, known, unknown) for _ in range(int(np.prod(shape)))]
        return np.array(sentences).reshape(shape)

    return Source(f"sentences {origin}", draw, is_a_guess=not lookups)


def _sentence(rng: Any, known: list[str], unknown: list[str]) -> str:
    words = []
    for word in _mixed(rng, known, unknown, (int(LONGEST_SENTENCE ** rng.rand()) + 1,)):
        cased = rng.choice([word, word.title(), word.upper()], p=[0.8, 0.15, 0.05])
        words.append(str(cased) + (rng.choice(PUNCTUATION) if rng.rand() < 0.15 else ""))
    return " ".join(words)


def _integers(found: Input, is_careful: bool) -> Source:
    if is_careful:
        return Source("zeros and ones", lambda _, rng, shape: rng.randint(0, 2, shape), is_a_guess=True)
    top = min(255, np.iinfo(found.dtype).max)

    def draw(scale: str, rng: Any, shape: Shape) -> Any:
        values = np.abs(numbers.draw(found, scale, rng, shape))
        return np.clip(np.rint(values), 0, None if scale == numbers.LEARNED else top)

    return Source("whole numbers", draw, has_scales=True, is_a_guess=found.dtype != "uint8")


def _floats(found: Input) -> Source:
    def draw(scale: str, rng: Any, shape: Shape) -> Any:
        values = numbers.draw(found, scale, rng, shape)
        for masking in found.reached("Masking")[:1]:
            values = np.where(_unpadded(rng, shape), values, masking.mask_value)
        return values

    return Source("numbers", draw, has_scales=True)
