"""SavedModel folders."""

from __future__ import annotations

from contextlib import ExitStack

from ..errors import CannotRepair
from ..form import Saved


def read_saved_model(path: str, resources: ExitStack, training: bool) -> Saved:
    raise CannotRepair(
        f"{path} is a folder, such as a SavedModel, and only `.h5` and `.keras` files can be read.",
        "Load it with the Keras release that saved it, and save it as `.h5`.",
    )
