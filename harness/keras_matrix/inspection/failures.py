"""Turns the ways in which a file can fail to be read into a UsageError."""

import errno
import lzma
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from keras_shims.reading import CannotRepair, is_damage, summarise

from ..errors import InfrastructureError, UsageError
from .foreign import FETCH_AGAIN

_UNPACKING = (MemoryError, tarfile.TarError, lzma.LZMAError)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """For the reading alone: an error in the logic around it is a bug, and must not pass for damage."""
    try:
        yield
    except CannotRepair as refusal:
        raise UsageError(str(refusal)) from refusal
    except PermissionError as error:
        raise UsageError(
            f"Cannot read {error.filename or path}: permission denied. Check its mode."
        ) from error
    except Exception as error:
        if not (is_damage(error) or isinstance(error, _UNPACKING)):
            raise
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise InfrastructureError(f"No disk space is left to copy {path}. Free some.") from error
        raise UsageError(f"{path} is truncated or damaged ({summarise(error)}). {FETCH_AGAIN}") from error
