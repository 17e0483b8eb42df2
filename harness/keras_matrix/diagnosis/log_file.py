"""From a log's bytes to its text, in bounded time and memory whatever its size and encoding."""

import codecs
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

from ..errors import UsageError

BLOCK = 32 * 1024
BLOCKS_AT_START, BLOCKS_AT_END = 2, 6
# Of a longer log, the surroundings of the last few of each of these are kept too.
LANDMARKS = ("most recent call last", "Exception encountered", "Error")
KEPT_OF_EACH = 3

_MODEL = "a model or an archive. For a model, run `keras-matrix check`; for a log, unpack it first"
_PACKED = "compressed. Unpack it first, or pipe it in: `zcat LOG | keras-matrix diagnose -`"
_PICTURE = "a picture. Copy the log's text into a file"
_NOT_TEXT = {
    b"\x89HDF": "an HDF5 file. For a model, run `keras-matrix check`",
    b"PK\x03\x04": _MODEL,
    b"\x1f\x8b": _PACKED,
    b"\xfd7zXZ": _PACKED,
    b"\x28\xb5\x2f\xfd": _PACKED,
    b"\x89PNG": _PICTURE,
    b"\xff\xd8\xff": _PICTURE,
}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_CONTROLS = re.compile(r"[\x01-\x06\x0e-\x1a\x1c-\x1f\ufffd]")


def read_log(stream: BinaryIO, name: str) -> str:
    first = stream.read(BLOCK)
    for start, what in _NOT_TEXT.items():
        if first.startswith(start):
            raise UsageError(f"{name} is not a log: it is {what}.")
    encoding = _encoding(first)
    opening = _decode(first, encoding)
    if len(_CONTROLS.findall(opening)) > 8 + len(opening) / 20 or (len(first) == BLOCK and not any(first)):
        raise UsageError(f"{name} is not a log: it is binary. Name the text file that holds the error.")
    blocks = chain([first], iter(lambda: stream.read(BLOCK), b""))
    text = _decode(_worth_reading(blocks, encoding), encoding).replace("\0", "").replace("\ufeff", "")
    if not text.strip():
        raise UsageError(f"{name} is empty. Errors go to standard error, so capture it with `2>&1`.")
    return text


def _encoding(start: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    # UTF-16 loses its mark when the start is cut off. Every other byte of its ASCII is zero.
    even, odd = start[::2].count(0), start[1::2].count(0)
    if abs(even - odd) > len(start) / 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def _decode(data: bytes, encoding: str) -> str:
    if encoding != "utf-8":
        return data.decode(encoding, "replace")
    # One log can mix UTF-8 with what a Windows console or a Latin-1 locale wrote.
    text = data.decode(encoding, "surrogateescape")
    return re.sub(r"[\udc80-\udcff]+", _as_windows_text, text)


def _as_windows_text(stray: re.Match[str]) -> str:
    return stray[0].encode("utf-8", "surrogateescape").decode("cp1252", "replace")


def _worth_reading(blocks: Iterator[bytes], encoding: str) -> bytes:
    """The two ends, and what surrounds the last errors. A line break stands for each gap."""
    seen = {mark.encode(encoding): deque[int](maxlen=KEPT_OF_EACH) for mark in LANDMARKS}
    kept: dict[int, bytes] = {}
    for number, block in enumerate(blocks):
        overlapping = kept.get(number - 1, b"")[-128:] + block
        for mark, places in seen.items():
            if mark in overlapping:
                places.append(number)
        kept[number] = block
        near = {place + step for places in seen.values() for place in places for step in (-1, 0, 1)}
        kept = {
            n: b for n, b in kept.items() if n in near or not BLOCKS_AT_START <= n <= number - BLOCKS_AT_END
        }
    gap = "\n".encode(encoding)
    return b"".join((gap if n and n - 1 not in kept else b"") + block for n, block in kept.items())
