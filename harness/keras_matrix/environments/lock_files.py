"""Lock files: a short header, then names, versions and hashes.

A lock is found by the digest of what it was resolved from, so equal declarations share one file,
and a changed declaration finds none.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from ..errors import UsageError
from ..text_files import read_text, write_text

SCHEMA = 1
HEADER = "# Written by `keras-matrix lock`.\n# schema: {schema}\n# inputs: {inputs}\n"


class LockFiles:
    def __init__(self, folders: Iterable[Path]) -> None:
        self._found = {path: _parse(path) for folder in folders for path in sorted(folder.glob("*/*.txt"))}

    def pins(self, inputs: str) -> str | None:
        """The pins that were resolved from these inputs. A later folder overrides an earlier one."""
        return next((pins for found, pins in reversed(self._found.values()) if found == inputs), None)

    def write(self, path: Path, inputs: str, pins: str) -> None:
        write_text(path, HEADER.format(schema=SCHEMA, inputs=inputs) + pins)
        self._found.pop(path, None)
        self._found[path] = (inputs, pins)


def versions_in(pins: str) -> dict[str, str]:
    return dict(re.findall(r"^([\w.-]+)==(\S+)", pins, re.MULTILINE))


def _parse(path: Path) -> tuple[str | None, str]:
    text = read_text(path)
    header = dict(re.findall(r"^# (schema|inputs): (\S+)$", text, re.MULTILINE))
    if header.get("schema", str(SCHEMA)) != str(SCHEMA):
        raise UsageError(f"{path} has schema {header['schema']}, not {SCHEMA}. Upgrade keras-matrix.")
    return header.get("inputs"), re.sub(r"^#.*\n", "", text, flags=re.MULTILINE)
