"""What a model's file is by its bytes. Keras gives one message for several of these."""

import zipfile
from pathlib import Path
from typing import Literal

Content = Literal["hdf5", "zip", "partial-zip", "lfs-pointer", "folder", "other"]


def content_of(path: Path) -> Content:
    if path.is_dir():
        return "folder"
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"\x89HDF\r\n\x1a\n"):
        return "hdf5"
    if start.startswith(b"PK\x03\x04"):
        return "zip" if zipfile.is_zipfile(path) else "partial-zip"
    return "lfs-pointer" if start.startswith(b"version https://git-lfs.") else "other"
