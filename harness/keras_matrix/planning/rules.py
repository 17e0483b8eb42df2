"""Choosing names by a rule's list of patterns, and covering a product with a few of them."""

import hashlib
import os
import re
from collections.abc import Callable, Container, Iterable
from fnmatch import fnmatchcase
from itertools import product

from ..cells import ONLY_BY_NAME, Cell
from ..environments.on_demand import Choice
from ..errors import UsageError, suggest
from ..inspection import sharing_a_child
from ..project.config import Rule
from ..project.matrix_file import Project
from ..project.yaml_file import Location
from .targets import choose
from .user_models import declared_fixture


def picked(names: list[str], count: int | None, owner: str, ticket: Callable[[str], str] = str) -> list[str]:
    """Rendezvous hashing: a name's score depends on no other name, so a new one moves few cells.

    Names that have the same ticket are picked together, and count as one.
    """
    if count is None:
        return names
    tickets = {name: ticket(name) for name in names}
    best = sorted({*tickets.values()}, key=lambda one: hashlib.sha256(f"{owner}/{one}".encode()).digest())
    return [name for name in names if tickets[name] in best[:count]]


def is_built_in(project: Project, axis: object, name: str) -> bool:
    """No pattern matches some formats, or what the file does not declare. A full name does."""
    by_name: dict[object, Container[str]] = {"formats": ONLY_BY_NAME, "treatments": project.treatments}
    return name in (project.environments if axis in ("savers", "loaders") else by_name.get(axis, ()))


def chosen(project: Project, known: Iterable[str], patterns: list[str], location: Location) -> list[str]:
    if not patterns:
        raise project.file.error(location, f"this rule matches nothing: '{location[-1]}' is empty.")
    names: dict[str, None] = {}
    for index, pattern in enumerate(patterns):
        removes, glob = pattern.startswith("!"), pattern.removeprefix("!")
        glob = project.config.named(glob) if location[-1] in ("savers", "loaders") else glob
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


def expand_models(
    project: Project, rule: Rule, location: Location, loaders: list[str], loaders_at: Location
) -> list[Cell]:
    names = chosen(project, project.config.models, rule.models or [], (*location, "models"))
    treatments = chosen(project, project.treatment_names, rule.treatments, (*location, "treatments"))
    targets = _targets(project, loaders, loaders_at)
    with sharing_a_child():
        return [
            Cell(declared_fixture(project, name), *rest)
            for name in names
            for rest in product(picked(targets, rule.pick.loaders, name, project.forebear), treatments)
        ]


def _targets(project: Project, written: list[str], location: Location) -> list[str]:
    patterns = []
    for index, text in enumerate(written):
        try:
            patterns.append(target_choice(project, text).name)
        except UsageError as error:
            raise project.file.error((*location, index), str(error)) from error
    return chosen(project, project.config.environments, patterns, location)


def target_choice(project: Project, text: str) -> Choice:
    """A model's loader is a pattern over the declared environments, or anything that `check --on` takes."""
    if re.fullmatch(r"!.*|[^=<>~]*[*?\[][^=<>~]*", text):
        return Choice(text, text)
    file = project.root / text
    return choose(project, str(file) if os.path.isfile(file) else text, project.root)
