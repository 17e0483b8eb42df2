"""A log that keeps its two ends, so that a flood fills neither memory nor disk."""

from __future__ import annotations

KEPT_AT_EACH_END = 512 * 1024


class CappedLog:
    def __init__(self, start: bytes = b"") -> None:
        self._kept = bytearray()
        self._dropped = 0
        self.write(start)

    def write(self, chunk: bytes) -> None:
        self._kept += chunk
        excess = len(self._kept) - 2 * KEPT_AT_EACH_END
        if excess > 0:
            del self._kept[KEPT_AT_EACH_END : KEPT_AT_EACH_END + excess]
            self._dropped += excess

    def contents(self) -> bytes:
        gap = f"\n[{self._dropped} bytes left out]\n".encode() if self._dropped else b""
        return bytes(self._kept[:KEPT_AT_EACH_END] + gap + self._kept[KEPT_AT_EACH_END:])
