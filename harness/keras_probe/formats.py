"""How each format is written and loaded. Every file comes from the running Keras."""

from __future__ import annotations

import contextlib
import importlib
import ntpath
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any, Callable, Iterator

from . import architectures, pickles

Writer = Callable[[Any, str], None]

# The name to save by, which tells Keras the format, and the name that the file ends up with.
FILE_NAMES = {
    "h5": ("model.h5", "model.h5"),
    "h5-as-keras": ("model.h5", "model.keras"),
    "keras": ("model.keras", "model.keras"),
    "keras-windows": ("model.keras", "model.keras"),
    "savedmodel": ("model", "model"),
    "json-weights": ("model", "model"),
    "export": ("model", "model"),
}
BUILT_BY_CODE = ("weights", "checkpoint")
ARCHITECTURE = "model.json"


def save(keras: Any, model: Any, format_name: str, folder: Path, write: Writer | None = None) -> str:
    """Save the model in the folder, and return the name to load it by. A recipe may do the writing."""
    saved_as, name = FILE_NAMES[format_name]
    path = folder / saved_as
    with path_separator("windows" if format_name == "keras-windows" else "posix"):
        if write:
            write(model, str(path))
        elif format_name == "json-weights":
            path.mkdir()
            (path / ARCHITECTURE).write_text(model.to_json(), encoding="utf-8")
            is_keras_3 = keras.__version__.startswith("3.")
            model.save_weights(str(path / ("model.weights.h5" if is_keras_3 else "weights.h5")))
        elif format_name == "export":
            _export(keras, model, str(path))
        elif format_name == "keras" and keras.__version__.startswith("2.12."):
            model.save(str(path), save_format="keras_v3")  # By the suffix alone, it would write HDF5.
        else:
            model.save(str(path))
    path.rename(folder / name)
    return name


def _export(keras: Any, model: Any, path: str) -> None:
    """A SavedModel with no record of the Keras model."""
    import tensorflow as tf

    if keras.__version__.startswith("3."):
        model.export(path)
    else:
        tf.saved_model.save(model, path)


def locate(path: str) -> tuple[str, str | None]:
    """The file to load, and its architecture if that is a file of its own."""
    architecture = Path(path, ARCHITECTURE)
    if architectures.is_folder_of(path):
        return architectures.weights_in(path), None
    if not architecture.is_file():
        return path, None
    return str(next(Path(path).glob("*.h5"))), str(architecture)


def load(keras: Any, path: str, custom_objects: dict[str, Any] | None, **arguments: Any) -> Any:
    """Load it as Keras's own documentation says, or a pickle as an app does."""
    if pickles.is_pickle(path):
        return pickles.load(keras, path, custom_objects)
    if architectures.is_folder_of(path):
        return architectures.load(keras, path)
    path, architecture = locate(path)
    if architecture is None:
        return keras.models.load_model(path, custom_objects, **arguments)
    model = keras.models.model_from_json(Path(architecture).read_text(encoding="utf-8"), custom_objects)
    model.load_weights(path)
    return model


@contextlib.contextmanager
def openable(keras: Any, job: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The first releases of Keras 3 open an archive for writing, so they get copies of a sandbox's inputs."""
    with contextlib.ExitStack() as folders:
        copies = {}
        for key, path in job.items() if keras.__version__.startswith(("3.0.", "3.1.")) else ():
            if str(path).endswith(".keras") and os.path.isfile(path):
                copies[key] = shutil.copy(path, folders.enter_context(tempfile.TemporaryDirectory()))
        yield {**job, **copies}


@contextlib.contextmanager
def path_separator(style: str, package: str = "keras.src") -> Iterator[None]:
    """Make Keras 2 join paths inside an archive as it does on Windows. Nothing else is simulated."""
    if style != "windows":
        yield
        return
    # Keras holds its own view of the TensorFlow API, so patching `tf.io.gfile` would not reach it.
    gfile = importlib.import_module(f"{package}.saving.saving_lib").tf.io.gfile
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
