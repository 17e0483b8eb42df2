"""The one folder that holds everything built: keyed by content, made under a lock, published by a rename."""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock

from .errors import InfrastructureError, UsageError

ENVIRONMENT_SECTIONS = ("layers", "venvs", "downloads", "tmp")
SECTIONS = (*ENVIRONMENT_SECTIONS, "fixtures", "observations", "floating-locks", "file-locks")


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:20]


def digest_files(folder: Path, files: Iterable[Path]) -> str:
    def content(path: Path) -> str:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    return digest({str(path.relative_to(folder)): content(path) for path in files if path.is_file()})


@dataclass(frozen=True)
class Cache:
    root: Path

    @classmethod
    def from_settings(cls) -> "Cache":
        chosen = os.environ.get("KERAS_MATRIX_CACHE") or platformdirs.user_cache_dir("keras-matrix")
        return cls(Path(chosen).expanduser().resolve())

    def section(self, name: str) -> Path:
        folder = self.root / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def lock(self, name: str) -> FileLock:
        return FileLock(self.section("file-locks") / name)

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.section("tmp"), ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def ensure(self, section: str, key: str, make: Callable[[Path], None]) -> Path:
        """The entry's folder. `make` fills an empty one if no process has finished doing so."""
        entry = self.section(section) / key
        if not entry.exists():
            with self.lock(f"{section}-{key}"):
                if not entry.exists():
                    with self.publishing(entry) as draft:
                        make(draft)
        return entry

    @contextlib.contextmanager
    def publishing(self, entry: Path) -> Iterator[Path]:
        """An empty folder that becomes the entry if the block finishes, unless another process is first."""
        with self.scratch() as scratch:
            draft = scratch / entry.name
            draft.mkdir()
            yield draft
            try:
                draft.rename(entry)
            except OSError:
                if not entry.is_dir():
                    raise

    @contextlib.contextmanager
    def in_use(self, alone: bool = False) -> Iterator[None]:
        """Runs share the cache, and cleaning needs it alone. The first in sweeps up after killed runs."""
        marker = self.section(".") / "in-use.lock"
        if any(self.root.iterdir()) and not marker.exists():  # Its tmp/ or fixtures/ may be the user's own.
            raise UsageError(
                f"{self.root} holds other files. Set KERAS_MATRIX_CACHE to an empty or new folder."
            )
        with marker.open("a") as handle:
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self.remove(["tmp"])
            except BlockingIOError:
                if alone:
                    raise InfrastructureError(f"A run is using {self.root}. Wait for it to end.") from None
            if not alone:
                fcntl.flock(handle, fcntl.LOCK_SH)
            yield

    def remove(self, sections: Iterable[str]) -> None:
        for name in sections:
            if (self.root / name).exists():
                # Moved away first, so that an interrupted removal leaves no partial entry in view.
                doomed = self.root / name
                if name != "tmp":
                    doomed = doomed.rename(Path(tempfile.mkdtemp(dir=self.section("tmp"))))
                shutil.rmtree(doomed, ignore_errors=True)
