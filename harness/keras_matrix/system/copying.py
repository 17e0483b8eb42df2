"""Copying files for an environment or for a user's app to read."""

import os
import shutil
import stat
from pathlib import Path

from ..errors import InfrastructureError


def copy_source(package: Path, target: Path) -> None:
    """Without bytecode, and without the permissions of an installation that may be read-only."""
    for path in package.rglob("*"):
        if path.is_file() and "__pycache__" not in path.relative_to(package).parts:
            copy = target / path.relative_to(package)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)


def copy_plain(source: Path, target: Path) -> None:
    """Copy a file or folder for any user to read. A link is refused: a model may have planted it."""
    if source.is_symlink() or not (source.is_dir() or source.is_file()):
        raise InfrastructureError(f"{source.name} is missing, or is not a plain file or folder.")
    if source.is_dir():
        make_folder(target, 0o755)
        for child in source.iterdir():
            copy_plain(child, target / child.name)
    else:
        shutil.copyfile(source, target)
        target.chmod(0o644)


def make_folder(path: Path, mode: int) -> None:
    path.mkdir(exist_ok=True)
    path.chmod(mode)


def open_to_all(folder: Path) -> None:
    """A strict umask would hide it from a container's user. The folder itself is opened last, as the sign."""
    if folder.stat().st_mode & stat.S_IXOTH:
        return
    for parent, _, names in os.walk(folder, topdown=False):
        for path in [*(Path(parent, name) for name in names), Path(parent)]:
            if not path.is_symlink():
                path.chmod(0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644)
