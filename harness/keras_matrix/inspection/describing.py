"""From a path to a ModelFile."""

import dataclasses
import math
import re
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from keras_shims.assessing import lacks_backend
from keras_shims.reading import CannotRepair, parse_version

from .architectures import describe_built, is_function
from .bundles import unpack
from .bytecode import bytecode_in
from .code import code_in
from .configs import entries_in
from .custom_objects import custom_objects
from .failures import reading
from .headers import Header, read_archive, read_hdf5, read_pair
from .isolation import in_child
from .kinds import FileKind, kind_of
from .locating import Found, check_architecture, check_path, find_model
from .model_file import Container, ModelFile
from .one_reading import copy_companion, copy_model, shown_as
from .opening import open_found, unpickled
from .saved_models import read_saved_model
from .separate_weights import find_architecture
from .shards import join_shards, shard_index

# The processor time for a file or a folder, which is many times what a sound one takes.
SECONDS, FOLDER_SECONDS = 20, 300
_BYTES_A_SECOND = 10**5
_PICKLE = "it is a pickle, and unpickling can run anything"


def inspect_model(path: Path, architecture: Path | None = None, folder: Path | None = None) -> ModelFile:
    """Runs none of the file. Raises a UsageError if it is no Keras model, or leads outside itself.

    Given a `folder`, it copies the model's files there and reads only the copies, as all later steps do.
    """
    with reading(path):
        index = shard_index(path)
    if index:
        return in_child(path, FOLDER_SECONDS, partial(_inspect_shards, index, architecture, folder))
    if architecture is not None and is_function(architecture):
        return in_child(path, FOLDER_SECONDS, partial(describe_built, path, architecture, folder))
    with reading(path):
        check_path(path)
        seconds = FOLDER_SECONDS if path.is_dir() else SECONDS + path.stat().st_size // _BYTES_A_SECOND
    with tempfile.TemporaryDirectory() as scratch:
        return in_child(path, seconds, partial(_inspect, path, architecture, folder, Path(scratch)))


def _inspect_shards(index: Path, architecture: Path | None, folder: Path | None) -> ModelFile:
    with tempfile.TemporaryDirectory() as scratch:
        with reading(index):
            joined = join_shards(index, Path(scratch, "model.weights.h5"))
        with shown_as(joined, index):
            model = inspect_model(joined, architecture or find_architecture(joined, index.parent), folder)
    return dataclasses.replace(model, path=index.absolute())


def _inspect(path: Path, architecture: Path | None, folder: Path | None, scratch: Path) -> ModelFile:
    is_bundle = kind_of(path) is FileKind.BUNDLE
    own = Found(path, FileKind.BUNDLE, architecture) if is_bundle else find_model(path, architecture)
    read = own if folder is None else _copied(own, folder)
    with shown_as(read.path, own.path), shown_as(read.architecture, own.architecture):
        model = _describe_bundle(read, scratch) if is_bundle else _describe(read, scratch)
    if folder is None:
        return model
    shown = own.architecture
    if shown is None and model.architecture is not None:  # It is in the bundle.
        shown = own.path / model.architecture.relative_to(model.path)
    return dataclasses.replace(
        model,
        path=own.path.absolute(),
        architecture=shown.absolute() if shown else None,
        copies=(model.path, model.architecture),
    )


def _copied(own: Found, folder: Path) -> Found:
    architecture = own.architecture
    if architecture is not None:
        architecture = copy_companion(architecture, folder / "architecture", check_architecture)
    return Found(copy_model(own, folder / "model"), own.kind, architecture)


def _describe_bundle(packed: Found, scratch: Path) -> ModelFile:
    path, bundle = packed.path, scratch / "bundle"
    with shown_as(bundle, path):
        with reading(path):
            unpack(path, bundle)
        found = find_model(bundle, packed.architecture)
        model = _describe(found, scratch)
    if packed.architecture is None and found.architecture is not None:
        model = dataclasses.replace(
            model, architecture=path.absolute() / found.architecture.relative_to(bundle)
        )
    container: Container = "pickle" if found.kind is FileKind.PICKLE else "zipped"
    member = found.path.relative_to(bundle).as_posix()
    return dataclasses.replace(model, path=path.absolute(), container=container, member=member)


def _describe(found: Found, scratch: Path) -> ModelFile:
    with shown_as(scratch / "pickle", found.path), reading(found.path):
        plain = unpickled(found, scratch)
        header = read_header(plain)
        version = parse_version(header.release)
    step, needs_backend = _ask_the_readers(plain, header)
    is_pickle = found.kind is FileKind.PICKLE
    if is_pickle and header.format.startswith("keras"):
        # Keras 2.11 packs an archive that its `model.save` does not write.
        header.format = "keras" if version >= (2, 12) else "savedmodel"
    pythons, mended = bytecode_in(found.path, header.documents)
    return ModelFile(
        path=found.path.absolute(),
        architecture=found.architecture.absolute() if found.architecture else None,
        format=header.format,
        container="pickle" if is_pickle else "unzipped" if found.kind is FileKind.UNZIPPED else "plain",
        keras=header.release,
        records_keras=header.keras is not None,
        tensorflow=header.tensorflow,
        backend=header.backend,
        needs_backend=needs_backend,
        custom_objects=custom_objects(header),
        code=[_PICKLE] * is_pickle + code_in(header.documents) + header.code,
        config=header.config,
        step=step,
        weights_keras=header.weights_keras if header.weights_keras != header.release else None,
        pythons=pythons,
        mended=mended,
    )


def read_header(found: Found) -> Header:
    if found.architecture is not None:
        return read_pair(found)
    if found.kind is FileKind.SAVED_MODEL:
        return read_saved_model(found.path)
    if found.kind is FileKind.HDF5:
        return read_hdf5(found.path)
    return read_archive(found.path)


def _ask_the_readers(found: Found, header: Header) -> tuple[int | None, bool]:
    """The optimizer's step count, and whether the predictions depend on a backend that is not recorded."""
    is_in_doubt = header.backend is None
    with suppress(CannotRepair), open_found(found) as saved:
        counter = saved.training.optimizer.iterations if saved.training else None
        count = None if counter is None else counter.load().squeeze().tolist()
        step = int(count) if isinstance(count, int | float) and math.isfinite(count) else None
        return step, is_in_doubt and lacks_backend(saved)
    convolves = any(re.search("[Cc]onv", entry.kind) for entry in entries_in(header.entry))
    return None, is_in_doubt and convolves and parse_version(header.release).major < 3
