"""Tar archives as streams of bytes for the engine. The SDK would first write gigabytes to disk."""

import os
import stat
import tarfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

BLOCK_BYTES = 1024**2


class Archive:
    """Parts are read only as it is sent. The engine refuses a path twice, so the first one stands."""

    def __init__(self) -> None:
        self._parts: list[Iterator[bytes]] = []
        self._names: set[str] = set()

    def add_archive(self, path: Path) -> None:
        """Another archive's members. It must be the first part."""
        with tarfile.open(path, "r:") as other:
            self._names.update(other.getnames())
            self._parts.append(_read(path, other.offset))  # Up to the blocks that end it.

    def leave_out(self, name: str) -> None:
        self._names.add(name)

    def add(self, path: Path, name: str, consume: bool = False) -> None:
        """A file or folder, owned by root and readable by all. `consume` deletes each file once sent."""
        self._parts.append(self._members(path, name, consume))

    def stream(self) -> Iterator[bytes]:
        """In large blocks: each is an HTTP chunk, and thousands of small ones are slow."""
        block = bytearray()
        for piece in chain.from_iterable(self._parts):
            block += piece
            if len(block) >= BLOCK_BYTES:
                yield bytes(block)
                block.clear()
        yield bytes(block) + bytes(2 * tarfile.BLOCKSIZE)

    def _members(self, path: Path, name: str, consume: bool) -> Iterator[bytes]:
        member = _describe(path, name)
        if name not in self._names:
            self._names.add(name)
            yield member.tobuf()
            if member.isfile():
                yield from _read(path, member.size)
                yield bytes(-member.size % tarfile.BLOCKSIZE)
        if member.isdir():
            for child in sorted(os.listdir(path)):
                yield from self._members(path / child, f"{name}/{child}", consume)
        elif consume:
            path.unlink()


def _describe(path: Path, name: str) -> tarfile.TarInfo:
    status = path.lstat()
    member = tarfile.TarInfo(name)
    member.mtime = int(status.st_mtime)  # Bytecode is valid only for a source file of the same age.
    member.mode = 0o755 if status.st_mode & 0o100 else 0o644
    if stat.S_ISLNK(status.st_mode):
        member.type, member.linkname = tarfile.SYMTYPE, os.readlink(path)
    elif stat.S_ISDIR(status.st_mode):
        member.type = tarfile.DIRTYPE
    else:
        member.size = status.st_size
    return member


def _read(path: Path, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        while piece := file.read(min(BLOCK_BYTES, size)):
            size -= len(piece)
            yield piece
