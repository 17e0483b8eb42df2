"""A list of a folder's files, by which damage shows without reading gigabytes again."""

import json
import os
import zlib
from pathlib import Path

NAME = ".manifest.json"


def write(folder: Path) -> None:
    paths = [os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names]
    files = {os.path.relpath(path, folder): [*_stamp(path), _checksum(path)] for path in paths}
    (folder / NAME).write_text(json.dumps(files))


def holds(folder: Path) -> bool:
    """Whether each listed file is as it was. Only one with another time is read."""
    try:
        files = json.loads((folder / NAME).read_bytes())
        return all(_is_intact(os.path.join(folder, name), *facts) for name, facts in files.items())
    except (AttributeError, OSError, TypeError, ValueError):
        return False


def _is_intact(path: str, size: int, modified: int, checksum: int) -> bool:
    found = _stamp(path)
    return found == (size, modified) or (found[0] == size and _checksum(path) == checksum)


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
