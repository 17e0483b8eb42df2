"""Reading text as editors save it, and writing it so that no reader sees half a file."""

import ast
import os
import threading
from pathlib import Path

import chardet

from ..errors import UsageError

# What editors, shells and Windows consoles write. A longer list would make wild guesses at short files.
ENCODINGS = [
    "ascii",
    "cp1252",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "utf-32-le",
]
LARGEST_TEXT = 64 << 20  # Anything larger is a model or a data set that was named by mistake.


def decode(data: bytes) -> str:
    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)["encoding"]
    return data.decode(encoding or "utf-8", "replace")


def text_of(data: bytes) -> str:
    return decode(data).replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, largest: float = LARGEST_TEXT) -> str:
    return text_of(read_bytes(path, largest))


def read_bytes(path: Path, largest: float = LARGEST_TEXT) -> bytes:
    try:
        if (size := path.stat().st_size) > largest:
            raise UsageError(f"{path} has {size >> 20:,} MiB, too much for a text file. Check the path.")
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def parse_python(path: Path) -> ast.Module:
    try:
        return ast.parse(read_text(path))
    except SyntaxError as error:
        raise UsageError(f"{path}:{error.lineno or 1}: {error.msg}. Correct the Python file.") from error
    except (ValueError, MemoryError, RecursionError) as error:  # A null byte, or nesting without end.
        raise UsageError(f"{path}: Python cannot parse it. Check that it is the right file.") from error


def write_text(path: Path, text: str) -> None:
    folder = os.path.dirname(path) or "."  # A run writes a log for each cell, and pathlib doubles the time.
    if not os.path.isdir(folder):
        os.makedirs(folder, exist_ok=True)
    draft = os.path.join(folder, f".draft.{threading.get_native_id()}.{path.name[:100]}")
    try:
        with open(draft, "wb") as file:
            file.write(text.encode("utf-8", "backslashreplace"))
        os.replace(draft, path)
    except BaseException:
        Path(draft).unlink(missing_ok=True)
        raise
