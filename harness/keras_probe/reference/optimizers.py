"""Give the optimizer the state that the file holds, where the saver's `load_model` leaves it out.

Otherwise a loader that keeps that state would seem to have changed it. Only Keras's public calls are used.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any


def restore(keras: Any, model: Any, path: str) -> None:
    if Path(path).is_dir():
        _from_checkpoint(model, path)
    elif keras.__version__.startswith("3."):
        _from_hdf5(model, path)


def _from_checkpoint(model: Any, path: str) -> None:
    optimizer = getattr(model.optimizer, "inner_optimizer", model.optimizer)
    if not hasattr(optimizer, "get_slot_names"):
        optimizer.build(model.trainable_variables)
    optimizer.iterations  # noqa: B018  Before Keras 2.11, the counter is made when it is first read.
    model.load_weights(str(Path(path, "variables", "variables"))).expect_partial()


def _from_hdf5(model: Any, path: str) -> None:
    """Keras 3 builds the optimizer for no variables, and then cannot train with it."""
    import h5py

    if not h5py.is_hdf5(path):
        return
    with h5py.File(path, "r") as file:
        group = file.get("optimizer_weights")
        stored = [group[name][()] for name in group.attrs["weight_names"]] if group else []
    optimizer = type(model.optimizer).from_config(model.optimizer.get_config())
    optimizer.build(model.trainable_variables)
    if stored:
        optimizer.set_weights(stored)
    model.optimizer = optimizer
