"""Lock files: a short header, then names, versions and hashes.

A lock is found by the digest of what it was resolved from, so equal declarations share one file,
and a changed declaration finds none.
"""

import re
from collections.abc import Iterable
from functools import cache
from itertools import filterfalse
from pathlib import Path

from ..errors import UsageError
from ..system.text_files import read_bytes, text_of, write_text
from .layers import LayerKind

SCHEMA = 1
HEADER = "# Written by `keras-matrix lock`.\n# schema: {schema}\n# inputs: {inputs}\n"
CONDA_LINE = re.compile(r"[\w-]+/[\w.+-]+-[\w.+!]+-[\w.+]+\.(conda|tar\.bz2) sha256:[0-9a-f]{64}", re.ASCII)
# uv reads these itself, and refuses a pin whose hashes are missing.
PYPI_LINE = re.compile(
    r"[\w.-]+===?[\w.+!-]+( ; [ -~]+)?( \\)?| +--hash=\w+:[0-9a-f]+( \\)?| *(#.*)?", re.ASCII
)


class LockFiles:
    def __init__(self, folders: Iterable[Path]) -> None:
        paths = [path for folder in folders for path in sorted(folder.glob("*/*.txt"))]
        self._found = {path: _parse(path, read_bytes(path)) for path in paths}

    def pins(self, inputs: str) -> str | None:
        """The pins that were resolved from these inputs. A later folder overrides an earlier one."""
        for path, (found, pins) in reversed(self._found.items()):
            if found == inputs:
                _check(path, pins)
                return pins
        return None

    def write(self, path: Path, inputs: str, pins: str) -> None:
        write_text(path, HEADER.format(schema=SCHEMA, inputs=inputs) + pins)
        self._found.pop(path, None)
        self._found[path] = (inputs, pins)


def versions_in(pins: str) -> dict[str, str]:
    return dict(re.findall(r"^([\w.-]+)==(\S+)", pins, re.MULTILINE))


@cache
def _check(path: Path, pins: str) -> None:
    shape = CONDA_LINE if path.parent.name == LayerKind.PYTHON else PYPI_LINE
    for line in filterfalse(shape.fullmatch, pins.splitlines()):
        raise UsageError(
            f"{path} is damaged: {line[:100]!r} is not a pin. "
            "Restore it, or delete it and run `keras-matrix lock`."
        )


@cache  # Several steps of a command look at all of the locks.
def _parse(path: Path, contents: bytes) -> tuple[str | None, str]:
    text = text_of(contents)
    header = dict(re.findall(r"^# (schema|inputs): (\S+)$", text, re.MULTILINE))
    if header.get("schema", str(SCHEMA)) != str(SCHEMA):
        raise UsageError(f"{path} has schema {header['schema']}, not {SCHEMA}. Upgrade keras-matrix.")
    return header.get("inputs"), re.sub(r"^#.*\n", "", text, flags=re.MULTILINE)
