"""A list of a folder's files, by which damage shows without reading gigabytes again."""

import json
import os
import zlib
from pathlib import Path

from .text_files import write_text

NAME = ".manifest.json"


def write(folder: Path) -> None:
    paths = [os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names]
    _store(folder, {path.removeprefix(f"{folder}/"): [*_stamp(path), _checksum(path)] for path in paths})


def holds(folder: Path) -> bool:
    """Whether each listed file is as it was. Only one with another time is read, and only once."""
    try:
        files, touched = json.loads((folder / NAME).read_bytes()), {}
        for name, (size, modified, checksum) in files.items():
            path = os.path.join(folder, name)
            if (found := _stamp(path)) != (size, modified):
                if _checksum(path) != checksum:
                    return False
                touched[name] = [*found, checksum]
    except (AttributeError, OSError, TypeError, ValueError):
        return False
    if touched:
        _store(folder, files | touched)
    return True


def _store(folder: Path, files: dict[str, list[int]]) -> None:
    write_text(folder / NAME, json.dumps(files))


def _stamp(path: str) -> tuple[int, int]:
    status = os.lstat(path)
    return status.st_size, status.st_mtime_ns


def _checksum(path: str) -> int:
    if os.path.islink(path):
        return zlib.crc32(os.fsencode(os.readlink(path)))
    checksum = 0
    with open(path, "rb", buffering=0) as file:
        while block := file.read(1 << 18):
            checksum = zlib.crc32(block, checksum)
    return checksum
