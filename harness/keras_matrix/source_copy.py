"""Copying one of our packages, for an environment or for a user's app."""

import shutil
from pathlib import Path


def copy_source(package: Path, target: Path) -> None:
    """Without bytecode, and without the permissions of an installation that may be read-only."""
    for path in package.rglob("*"):
        if path.is_file() and "__pycache__" not in path.relative_to(package).parts:
            copy = target / path.relative_to(package)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
