"""Expand a rule about the user's own models into cells."""

import os
import re
from itertools import product

from .cells import TREATMENTS, Cell
from .config import Rule
from .environments.on_demand import environment_for
from .errors import UsageError
from .patterns import chosen, picked
from .project import Project
from .user_models import declared_model
from .yaml_file import Location


def expand_models(
    project: Project, rule: Rule, location: Location, loaders: list[str], loaders_at: Location
) -> list[Cell]:
    names = chosen(project, project.config.models, rule.models or [], (*location, "models"))
    treatments = chosen(project, TREATMENTS, rule.treatments, (*location, "treatments"))
    targets = _targets(project, loaders, loaders_at)
    return [
        Cell(declared_model(project, name).fixture, *rest)
        for name in names
        for rest in product(picked(targets, rule.pick.loaders, name), treatments)
    ]


def _targets(project: Project, written: list[str], location: Location) -> list[str]:
    """Each is a pattern over the declared environments, or anything that `check --on` takes."""
    patterns = []
    for index, text in enumerate(written):
        if re.fullmatch(r"!.*|[^=<>~]*[*?\[][^=<>~]*", text):
            patterns.append(text)
            continue
        file = project.root / text
        try:
            patterns.append(environment_for(project, str(file) if os.path.isfile(file) else text))
        except UsageError as error:
            raise project.file.error((*location, index), str(error)) from error
    return chosen(project, project.config.environments, patterns, location)
