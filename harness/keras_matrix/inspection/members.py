"""The models in a folder that holds several."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import h5py

from ..errors import UsageError
from .describing import SECONDS
from .failures import reading
from .isolation import in_child
from .kinds import FileKind, kind_of
from .locating import WHOLE, entries_of, likeliest_models, may_be_model
from .separate_weights import kind_or_other
from .shards import shard_index

KERAS_SUFFIXES = (".keras", ".h5", ".hdf5")


@dataclass(frozen=True)
class Members:
    models: list[Path]  # A damaged one is among them, so that it is reported.
    left_out: list[Path]  # What is not known to be a model, and might hold one.
    only: Path | None  # The model that the folder stands for, if it stands for one.


def members_of(folder: Path) -> Members | None:
    """None for a file, for a folder that is itself a model, and for one that holds at most one."""
    if not folder.is_dir() or kind_of(folder) is not FileKind.FOLDER:
        return None
    entries = dict(entries_of(folder, _kind))
    models = [path for path, kind in entries.items() if _is_member(path, kind)]
    if len(models) < 2:
        return None
    unopened = (FileKind.BUNDLE, FileKind.PICKLE, FileKind.OTHER_HDF5)
    others = [path for path, kind in entries.items() if kind in unopened or path.is_dir()]
    likeliest = likeliest_models(entries, wants_weights=False)
    return Members(
        models=list(dict.fromkeys(map(_whole, models))),
        left_out=[path for path in others if path not in models and path.suffix != ".npz"],
        only=likeliest[0] if len(likeliest) == 1 else None,
    )


def _kind(path: Path) -> FileKind:
    """One damaged file can crash the HDF5 library, and must not take the others with it."""
    try:
        with reading(path):
            is_hdf5 = h5py.is_hdf5(path)
        return in_child(path, SECONDS, partial(kind_of, path)) if is_hdf5 else kind_or_other(path)
    except UsageError:
        return FileKind.OTHER


def _is_member(path: Path, kind: FileKind) -> bool:
    if kind in (*WHOLE, FileKind.WEIGHTS, FileKind.PICKLE) and may_be_model(path, kind):
        return True
    return path.suffix.lower() in KERAS_SUFFIXES and kind is not FileKind.OTHER_HDF5


def _whole(path: Path) -> Path:
    """The shards of one model's weights all lead to their index."""
    try:
        with reading(path):
            return shard_index(path) or path
    except UsageError:
        return path
