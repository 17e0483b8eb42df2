"""Cache entries that carry a digest of their files, so that a damaged one is dropped and not believed."""

import shutil
from pathlib import Path

from .cache import digest_files

SEAL = "digest.txt"


def seal(folder: Path) -> None:
    (folder / SEAL).write_text(_contents(folder))


def verified_digest(folder: Path) -> str | None:
    """The entry's digest, or None if there is no whole entry."""
    if not folder.is_dir():
        return None
    contents = _contents(folder)
    if (folder / SEAL).is_file() and (folder / SEAL).read_bytes() == contents.encode():
        return contents
    shutil.rmtree(folder, ignore_errors=True)
    return None


def _contents(folder: Path) -> str:
    return digest_files(folder, (path for path in folder.rglob("*") if path != folder / SEAL))
