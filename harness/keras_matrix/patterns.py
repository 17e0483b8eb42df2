"""Choosing names by a rule's list of patterns, and covering a product with a few of them."""

import hashlib
from collections.abc import Iterable
from fnmatch import fnmatchcase

from .errors import suggest
from .project import Project
from .yaml_file import Location


def picked(names: list[str], count: int | None, owner: str) -> list[str]:
    """Rendezvous hashing: a name's score depends on no other name, so a new one moves few cells."""
    if count is None:
        return names
    best = sorted(names, key=lambda name: hashlib.sha256(f"{owner}/{name}".encode()).digest())[:count]
    return [name for name in names if name in best]


def is_built_in(project: Project, axis: object, name: str) -> bool:
    """No pattern matches an environment that the file does not declare, but its full name does."""
    return axis in ("savers", "loaders") and name in project.environments


def chosen(project: Project, known: Iterable[str], patterns: list[str], location: Location) -> list[str]:
    if not patterns:
        raise project.file.error(location, f"this rule matches nothing: '{location[-1]}' is empty.")
    names: dict[str, None] = {}
    for index, pattern in enumerate(patterns):
        removes, glob = pattern.startswith("!"), pattern.removeprefix("!")
        is_named = is_built_in(project, location[-1], glob)
        found = dict.fromkeys([glob] if is_named else (name for name in known if fnmatchcase(name, glob)))
        if not found:
            message = f"'{pattern}' matches nothing in {location[-1]}. {suggest(glob, known)}"
            raise project.file.error((*location, index), message)
        names = {name: None for name in names if name not in found} if removes else names | found
    if not names:
        message = (
            f"this rule matches nothing: '!' leaves no {location[-1]}. It removes from what is before it."
        )
        raise project.file.error(location, message)
    return list(names)
