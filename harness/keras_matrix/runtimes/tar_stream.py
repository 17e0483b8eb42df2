"""Tar archives as streams of bytes for the engine. The SDK would first write gigabytes to disk."""

import gzip
import os
import stat
import tarfile
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any

from ..system.host import cores

BLOCK_BYTES = 1024**2
BLOCKS_AHEAD = 64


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
        """A file or folder, or a link to one, owned by root and readable by all.

        Links inside it stay links. `consume` deletes each file once sent.
        """
        self._parts.append(self._members(path.resolve(), name, consume))

    def wait_for(self, work: Future[Any]) -> None:
        """The later parts are read once it is done. If it fails, so does the stream."""

        def nothing() -> Iterator[bytes]:
            work.result()
            yield b""

        self._parts.append(nothing())

    def stream(self) -> Iterator[bytes]:
        """A thread reads ahead while the engine unpacks, or each would wait for the other."""
        blocks = self._blocks()
        with ThreadPoolExecutor(1) as reader:
            pending = deque(reader.submit(next, blocks, b"") for _ in range(BLOCKS_AHEAD))
            while block := pending.popleft().result():
                pending.append(reader.submit(next, blocks, b""))
                yield block

    def _blocks(self) -> Iterator[bytes]:
        """Large ones: each is an HTTP chunk, and thousands of small ones are slow."""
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


def lightly_gzipped(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Each block is a gzip member of its own, so that every core can take one."""
    pending: deque[Future[bytes]] = deque()
    with ThreadPoolExecutor(workers := cores()) as pool:
        for block in blocks:
            pending.append(pool.submit(gzip.compress, block, compresslevel=1, mtime=0))
            if len(pending) > workers:
                yield pending.popleft().result()
        yield from (member.result() for member in pending)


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
