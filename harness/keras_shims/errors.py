"""The one error that the shims raise."""

from __future__ import annotations

import struct
import zipfile
import zlib

USE_THE_SAVER = "Load the model with the Keras release that saved it."
FETCH_AGAIN = "Fetch or save the file again."
# What is raised on bytes or settings that are not as their format has them.
DAMAGE = (
    OSError,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    ArithmeticError,
    RuntimeError,  # from h5py and zipfile, and a RecursionError
    StopIteration,
    struct.error,
    zipfile.BadZipFile,
    zlib.error,
)


class CannotRepair(ValueError):
    """The file cannot be loaded faithfully. A ValueError, as Keras's own refusals are."""

    def __init__(self, cause: str, remedy: str = USE_THE_SAVER) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}"


def summarise(error: BaseException) -> str:
    """Another library's error on one line, short enough to quote."""
    text = " ".join(str(error).split())
    if len(text) > 400:
        # Keras puts a whole config between the start of a message and its cause.
        text = f"{text[:150]} ... {text[-250:]}"
    return f"{type(error).__name__}: {text.rstrip('.')}"
