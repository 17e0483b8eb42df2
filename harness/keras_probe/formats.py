"""How each format is written. Every file comes from the running Keras, and none is edited afterwards."""

from __future__ import annotations

import contextlib
import importlib
import ntpath
import os
from pathlib import Path
from typing import Any, Iterator

# The name to save by, which tells Keras the format, and the name that the file ends up with.
FILE_NAMES = {
    "h5": ("model.h5", "model.h5"),
    "h5-as-keras": ("model.h5", "model.keras"),
    "keras": ("model.keras", "model.keras"),
    "keras-windows": ("model.keras", "model.keras"),
}


def save(model: Any, format_name: str, folder: Path) -> str:
    """Save the model in the folder, and return the name to load it by."""
    saved_as, name = FILE_NAMES[format_name]
    with path_separator("windows" if format_name == "keras-windows" else "posix"):
        model.save(str(folder / saved_as))
    (folder / saved_as).rename(folder / name)
    return name


@contextlib.contextmanager
def path_separator(style: str) -> Iterator[None]:
    """Make Keras 2 join paths inside an archive as it does on Windows. Nothing else is simulated."""
    if style != "windows":
        yield
        return
    # Keras holds its own view of the TensorFlow API, so patching `tf.io.gfile` would not reach it.
    gfile = importlib.import_module("keras.src.saving.saving_lib").tf.io.gfile
    original = gfile.join

    def join(first: str, *rest: str) -> Any:
        if os.path.isabs(first):  # A real folder, where Windows would take either separator.
            return original(first, *(part.replace("\\", "/") for part in rest))
        return ntpath.join(first, *rest)

    gfile.join = join
    try:
        yield
    finally:
        gfile.join = original
