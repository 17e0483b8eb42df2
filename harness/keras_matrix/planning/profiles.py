"""Expand a profile's rules into cells."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import product

from ..cells import FORMATS, ONLY_BY_NAME, TREATMENTS, Cell, FixtureId
from ..environments.on_demand import Choice
from ..errors import UsageError, suggest
from ..judging.catalogue import Catalogue
from ..project.config import Pick, Profile, Rule
from ..project.matrix_file import Project
from ..project.yaml_file import Location, YamlFile
from .rules import chosen, expand_models, is_built_in, picked, target_choice
from .selection import matches
from .treatments import why_not_treated
from .user_models import require_usable


def plan_profile(project: Project, name: str) -> list[Cell]:
    profiles = project.config.profiles
    if name not in profiles:
        raise UsageError(f"There is no profile '{name}'. {suggest(name, profiles)}")
    planned: dict[str, list[Cell]] = {}
    chain = [name]  # Each waits for the next, which it includes.
    while chain:
        if other := _next_included(project, chain, planned):
            chain.append(other)
        else:
            last = chain.pop()
            planned[last] = _cells_of(project, last, planned)
    return planned[name]


def choices_in(project: Project, name: str) -> Iterator[Choice]:
    """How the models' loaders were met, in a planned profile and in those that it includes."""
    names = [name]
    for profile in map(project.config.profiles.__getitem__, names):
        names += [other for other in profile.include if other not in names]
        for rule in (rule for rule in profile.rules if rule.models):
            yield from (target_choice(project, text) for text in rule.loaders or profile.loaders or [])


def _next_included(project: Project, chain: list[str], planned: Container[str]) -> str | None:
    profiles = project.config.profiles
    for index, other in enumerate(profiles[chain[-1]].include):
        location = ("profiles", chain[-1], "include", index)
        if other not in profiles:
            raise project.file.error(location, f"'{other}' is no profile. {suggest(other, profiles)}")
        if other in chain:
            raise project.file.error(location, f"'{other}' includes itself.")
        if other not in planned:
            return other
    return None


def _cells_of(project: Project, name: str, planned: dict[str, list[Cell]]) -> list[Cell]:
    profile = project.config.profiles[name]
    cells: dict[Cell, None] = {}
    for index, rule in enumerate(profile.rules):
        cells |= dict.fromkeys(_expand(project, profile, rule, ("profiles", name, "rules", index)))
    if profile.modes:
        location, names = ("profiles", name, "remedies"), project.treatment_names
        remedies = chosen(project, names, profile.remedies, location) if profile.remedies else []
        cells |= dict.fromkeys(_reproductions(project, remedies))
    cells = {cell: None for cell in cells if not why_not_treated(project, cell)}
    if profile.controls:
        cells |= dict.fromkeys(_controls(project, dict.fromkeys(cell.fixture for cell in cells)))
    for other in profile.include:
        cells |= dict.fromkeys(planned[other])
    if not cells:
        raise project.file.error(
            ("profiles", name), f"the profile {name} needs 'rules', 'modes' or 'include'."
        )
    for index, pattern in enumerate(profile.exclude):
        kept = {cell: None for cell in cells if not matches(cell.id, pattern)}
        if len(kept) == len(cells):
            message = f"'{pattern}' excludes nothing. Correct it or remove it."
            raise project.file.error(("profiles", name, "exclude", index), message)
        cells = kept
    return list(cells)


def parse_cell(project: Project, cell_id: str) -> Cell:
    """The cell with that id. It need not be in a profile."""
    segments = cell_id.strip().strip("/").split("/")
    if len(segments) != len(_axes(project)):
        shape = "recipe/saver/format/loader/treatment"
        raise UsageError(f"Unknown cell '{cell_id}': an id is {shape}. `keras-matrix list` shows them.")
    if segments[0] in project.config.models:
        return _model_cell(project, "/".join(segments))
    for segment, (axis, known) in zip(segments, _axes(project).items(), strict=True):
        if segment not in known and not is_built_in(project, axis, segment):
            advice = suggest(segment, known)
            raise UsageError(f"Unknown cell '{cell_id}': there is no {axis[:-1]} '{segment}'. {advice}")
    fixture = FixtureId(*segments[:3])
    if obstacle := _obstacle(project, fixture):
        raise UsageError(f"Unknown cell '{cell_id}': {obstacle}. Choose another saver or format.")
    cell = Cell(fixture, *segments[3:])
    if obstacle := why_not_treated(project, cell):
        raise UsageError(f"Unknown cell '{cell_id}': {obstacle}. Choose another treatment.")
    return cell


def _model_cell(project: Project, cell_id: str) -> Cell:
    """Its loader may be named after requirements, which only a profile holds."""
    cells = {cell.id: cell for name in project.config.profiles for cell in plan_profile(project, name)}
    name = cell_id.partition("/")[0]
    require_usable(project, (cell for cell in cells.values() if cell.fixture.recipe == name))
    if cell_id not in cells:
        advice = suggest(cell_id, [known for known in cells if known.startswith(f"{name}/")])
        raise UsageError(f"Unknown cell '{cell_id}': no profile has it. {advice}")
    return cells[cell_id]


def _axes(project: Project) -> dict[str, Iterable[str]]:
    environments = project.config.environments
    return {
        "recipes": project.recipes,
        "savers": environments,
        "formats": [name for name in FORMATS if name not in ONLY_BY_NAME],
        "loaders": environments,
        "treatments": project.treatment_names,
    }


def _expand(project: Project, profile: Profile, rule: Rule, location: Location) -> list[Cell]:
    written = {axis: (value, (*location, axis)) for axis, value in rule}
    if rule.loaders is None:
        if profile.loaders is None:
            raise project.file.error(location, "this rule needs the key 'loaders', as its profile has none.")
        written["loaders"] = profile.loaders, (*location[:2], "loaders")
    _check_keys(project, rule, location)
    if rule.models is not None:
        return expand_models(project, rule, location, *written["loaders"])
    recipes, savers, formats, loaders, treatments = (
        chosen(project, known, *written[axis]) for axis, known in _axes(project).items()
    )
    _refuse_namesakes(project, recipes)
    fixtures = [one for recipe in recipes for one in _fixtures(project, recipe, savers, formats, rule.pick)]
    if not fixtures:
        obstacle = _obstacle(project, FixtureId(recipes[0], savers[0], formats[0]))
        raise project.file.error(location, f"this rule matches nothing: {obstacle}. Correct it or remove it.")
    cells = []
    for fixture in fixtures:
        owner = str(replace(fixture, saver=project.forebear(fixture.saver)))
        sample = picked(loaders, rule.pick.loaders, owner, project.forebear)
        cells += [Cell(fixture, *names) for names in product(sample, treatments)]
    return cells


def _refuse_namesakes(project: Project, recipes: Iterable[str]) -> None:
    """A model may have a recipe's name, unless that recipe runs too: their cells would have the same ids."""
    for name in filter(project.config.models.__contains__, recipes):
        message = f"the profile also runs the recipe called '{name}'. Give the model another name."
        raise project.file.error(("models", name), message)


def _check_keys(project: Project, rule: Rule, location: Location) -> None:
    for key in ("recipes", "savers", "formats"):
        if rule.models is None and getattr(rule, key) is None:
            raise project.file.error(location, f"{'.'.join(map(str, location))} needs the key '{key}'.")
        if rule.models is not None and getattr(rule, key) is not None:
            message = f"a rule with 'models' takes no '{key}': each file has its own. Make it two rules."
            raise project.file.error((*location, key), message)


def _fixtures(
    project: Project, recipe: str, savers: list[str], formats: list[str], pick: Pick
) -> Iterator[FixtureId]:
    written = {s: [f for f in formats if not _obstacle(project, FixtureId(recipe, s, f))] for s in savers}
    for saver in picked([saver for saver in savers if written[saver]], pick.savers, recipe, project.forebear):
        for name in picked(written[saver], pick.formats, f"{recipe}/{project.forebear(saver)}"):
            yield FixtureId(recipe, saver, name)


def _obstacle(project: Project, fixture: FixtureId) -> str | None:
    """Why the saver cannot make the fixture, if it cannot."""
    recipe, version = project.recipes[fixture.recipe], project.environment(fixture.saver).version
    if not any(fnmatchcase(fixture.saver, pattern) for pattern in recipe.savers):
        return f"the recipe {recipe.name} is saved only by {', '.join(recipe.savers)}"
    if not any(fnmatchcase(fixture.format, pattern) for pattern in recipe.formats):
        return f"the recipe {recipe.name} is saved only as {', '.join(recipe.formats)}"
    if version not in (needed := recipe.keras):
        return f"the recipe {fixture.recipe} needs Keras {needed}, which {fixture.saver} is not"
    if version not in (needed := FORMATS[fixture.format]):
        return f"the format {fixture.format} is written by Keras {needed}, which {fixture.saver} is not"
    return None


def _reproductions(project: Project, remedies: list[str]) -> Iterator[Cell]:
    """The cell that each mode names, with the shim and the fix, and the remedies if it is stock Keras's."""
    paths = project.files("fixtures/modes", ".yaml")
    for name, mode in Catalogue.read(project).modes.items():
        _refuse_namesakes(project, [mode.cell.partition("/")[0]])
        try:
            cell = parse_cell(project, mode.cell)
        except UsageError as error:
            raise YamlFile(paths[name]).error(("cell",), str(error)) from error
        treatments = [*TREATMENTS, *(remedies if cell.treatment == "stock" else [cell.treatment])]
        yield from (replace(cell, treatment=treatment) for treatment in treatments)


def _controls(project: Project, fixtures: Iterable[FixtureId]) -> Iterator[Cell]:
    """Each fixture in its own saver; a Windows file in the twin that has the same separator."""
    for fixture in (fixture for fixture in fixtures if fixture.recipe not in project.config.models):
        loader = fixture.saver
        if fixture.format == "keras-windows":
            twin = project.environment(loader).model_copy(update={"separator": "windows"})
            own = project.config.environments
            peers = own if loader in own else project.environments
            loader = next((name for name, environment in peers.items() if environment == twin), loader)
        yield Cell(fixture, loader, "stock")
