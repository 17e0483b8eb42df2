"""A user's model file, which takes a recipe's place in the pipeline."""

import ast
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from keras_shims.reading import layer_kinds, reading_as_custom

from ..cells import Cell, FixtureId, environments_of
from ..environments.installed import Installed
from ..environments.locking import Locker
from ..environments.on_demand import Saver, savers_for
from ..errors import UsageError
from ..inspection import Blocker, CopyFolder, ModelFile, blockers, copy_companion, inspect_model
from ..judging.catalogue import Catalogue
from ..project.matrix_file import Project
from ..system.cache import Cache, digest, digest_files
from ..system.progress import Progress
from ..system.text_files import parse_python, read_text
from . import kept_references
from .given_inputs import check_inputs
from .kept_references import KeptReference
from .targets import existing

UNREAD = "unknown"  # The saver and the format in the cells of a model that cannot be read.
_savers_for = cache(savers_for)  # The models of a gate mostly come from a few releases.


@dataclass(frozen=True)
class Companions:
    """What a user may hand over with a model."""

    architecture: Path | None = None
    custom_objects: Path | None = None
    inputs: Path | None = None
    backend: str | None = None
    target_objects: Path | None = None

    @property
    def objects_for_targets(self) -> Path | None:
        return self.target_objects or self.custom_objects

    @property
    def files(self) -> dict[str, Path]:
        """By field, all but the architecture, which is read with the model."""
        paths = {field: path for field, path in vars(self).items() if isinstance(path, Path)}
        return {field: path for field, path in paths.items() if field != "architecture"}

    def as_arguments(self) -> list[str]:
        given = {
            "--architecture": self.architecture,
            "--custom-objects": self.custom_objects,
            "--target-objects": self.target_objects,
            "--inputs": self.inputs,
            "--assume-backend": self.backend,
        }
        return [word for flag, value in given.items() if value for word in (flag, str(value))]


@dataclass(frozen=True)
class UserModel:
    name: str
    given: Path  # As the user wrote it.
    file: ModelFile
    companions: Companions  # The copies, which are all that is ever read.
    savers: list[Saver]  # Where to take the reference, best first.
    originals: Companions  # The user's own paths, for messages.
    copy_folder: CopyFolder  # It holds the copies.
    kept: KeptReference | None = None  # With one, no saver is needed.

    @property
    def fixture(self) -> FixtureId:
        return FixtureId(self.name, self.kept.saver if self.kept else self.savers[0].name, self.file.format)

    @property
    def backend(self) -> str | None:
        return self.file.backend or self.companions.backend

    @property
    def unported(self) -> "UserModel":
        """The model as its saver gets it."""
        return replace(self, companions=replace(self.companions, target_objects=None))

    def with_inputs(self, rows: Path) -> "UserModel":
        """For a model that was given none. Its files are not read again."""
        copy = copy_companion(rows, self.copy_folder.folder / "inputs", check_inputs)
        return replace(self, companions=replace(self.companions, inputs=copy), kept=None)

    @property
    def paths(self) -> list[Path]:
        """Every file and folder of the user's that was read."""
        others = [self.file.architecture, *self.originals.files.values()]
        return [self.file.path, *(path for path in others if path and path.exists())]

    @property
    def supplied(self) -> frozenset[str]:
        """The custom objects that the user's file mentions. Only running it can say more."""
        text = read_text(path) if (path := self.companions.objects_for_targets) else ""
        words = set(re.findall(r"\w+", text))
        return frozenset(one.name for one in self.file.custom_objects if one.name in words)

    @cached_property
    def namesakes(self) -> frozenset[str]:
        """The classes in the user's file that share no more than a name with a built-in layer."""
        module = parse_python(path) if (path := self.companions.objects_for_targets) else None
        return frozenset(
            node.name
            for node in (ast.walk(module) if module else ())
            if isinstance(node, ast.ClassDef)
            and node.name in layer_kinds.PORTABLE
            and not any(node.name in ast.unparse(base) for base in node.bases)
        )

    @cached_property
    def contents(self) -> str:
        """Stands for everything that the user supplied."""
        contents = digest_files(self.copy_folder.folder, self.copy_folder.folder.rglob("*"))
        facts = asdict(self.file) | {"path": None, "architecture": None, "copies": None}
        return digest(contents, facts, self.backend)

    @property
    def source(self) -> str:
        """As a recipe's source is for a recipe."""
        return digest(self.contents, [saver.name for saver in self.savers])


def describe_model(
    project: Project, path: Path, companions: Companions, name: str = "", targets: Iterable[str] = ()
) -> UserModel:
    """Copies and checks all that the user supplied, and runs none of it. `targets` are ENV arguments."""
    copy_folder = CopyFolder(Cache.from_settings())
    file = inspect_model(path, companions.architecture, copy_folder.folder)
    copies = _copied(companions, file, copy_folder.folder)
    if companions.backend and file.backend not in (None, companions.backend):
        raise UsageError(
            f"{path} records that {file.backend} saved it, not {companions.backend}. Assume no backend."
        )
    pythons = None if file.pythons is None else tuple(file.pythons)
    savers = _savers_for(project, file.keras, file.tensorflow, file.backend or companions.backend, pythons)
    # An inferred release is not worth a download, and is never the saver's own. An export needs no Keras.
    if not file.records_keras and file.format != "export":
        declared = [saver for saver in savers if saver.name not in project.environments.on_demand]
        savers = [Saver(saver.name, False) for saver in declared or savers]
    model = UserModel(name or name_for(path), path, file, copies, savers, companions, copy_folder)
    if project.references:
        if kept := kept_references.find(project.references, model.contents, Catalogue.read(project)):
            return replace(model, kept=kept)
        Progress().say(f"{project.references} holds no reference for {path} with these options yet.")
    own = [saver for text in targets if (saver := _as_saver(project, model, text))]
    return replace(model, savers=_from_first_lockable(project, [*own[:1], *savers]))


@cache
def _declared(project: Project, name: str) -> UserModel | UsageError:
    """One of those under `models` in matrix.yaml, or what is wrong with it."""
    spec = project.config.models[name]

    def located(written: str | None) -> Path | None:
        return project.root / Path(written.replace("\\", "/")).expanduser() if written else None

    files = located(spec.architecture), located(spec.custom_objects), located(spec.inputs)
    try:
        companions = Companions(*files, spec.backend, located(spec.target_objects))
        return describe_model(project, located(spec.path) or project.root, companions, name)
    except UsageError as error:
        return project.file.error(("models", name), str(error))


def declared_fixture(project: Project, name: str) -> FixtureId:
    """A model that cannot be read has cells too, so that a run can report it and go on."""
    model = _declared(project, name)
    return model.fixture if isinstance(model, UserModel) else FixtureId(name, UNREAD, UNREAD)


def _among(project: Project, fixtures: Iterable[FixtureId]) -> dict[str, UserModel | UsageError]:
    names = dict.fromkeys(fixture.recipe for fixture in fixtures)
    return {name: _declared(project, name) for name in names if name in project.config.models}


def declared_among(project: Project, fixtures: Iterable[FixtureId]) -> list[UserModel]:
    return [one for one in _among(project, fixtures).values() if isinstance(one, UserModel)]


def unusable_among(project: Project, cells: Iterable[Cell]) -> dict[str, UsageError]:
    models = _among(project, (cell.fixture for cell in cells))
    return {name: one for name, one in models.items() if isinstance(one, UsageError)}


def require_usable(project: Project, cells: Iterable[Cell]) -> None:
    """For a command that has no results in which to report a bad model."""
    for error in unusable_among(project, cells).values():
        raise error


def environments_needed(project: Project, cells: list[Cell]) -> list[str]:
    """Their loaders and their savers, but for those of the models that need no reference taken."""
    models = _among(project, (cell.fixture for cell in cells))
    spared = {name for name, one in models.items() if isinstance(one, UsageError) or one.kept}
    needed = {cell.loader for cell in cells} | {
        c.fixture.saver for c in cells if c.fixture.recipe not in spared
    }
    return [name for name in environments_of(cells) if name in needed]


def blockers_in(project: Project, model: UserModel, loader: str) -> list[Blocker]:
    environment, supplied = project.environment(loader), model.supplied | model.namesakes
    with reading_as_custom(model.namesakes):
        return blockers(model.file, environment.version, supplied, model.backend, environment)


def name_for(path: Path) -> str:
    """The file's name, as a segment of a cell's id."""
    letters = unicodedata.normalize("NFKD", path.resolve().name if not path.stem else path.stem)
    plain = letters.encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9._+-]+", "-", plain).strip("._+-")[:80] or "model"


def _copied(companions: Companions, file: ModelFile, folder: Path) -> Companions:
    copies: dict[str, Any] = {
        field: copy_companion(path, folder / field, check_inputs if field == "inputs" else parse_python)
        for field, path in companions.files.items()
    }
    return replace(companions, architecture=companions.architecture and file.as_read[1], **copies)


def _as_saver(project: Project, model: UserModel, target: str) -> Saver | None:
    """A target that exists may be the saver, if it has all that the file records of that."""
    if not (choice := existing(project, target, Path())):
        return None
    file, spec = model.file, project.environment(choice.name)
    stack = project.stacks[spec.stack]
    assert isinstance(stack, Installed)
    census = stack.census
    series = re.match(r"(\d+\.){2}|", file.tensorflow or "") if spec.module == "tensorflow.keras" else None
    is_the_same = (
        file.records_keras
        and census.keras == (spec.module, file.keras)
        and spec.runs_on == (model.backend or "tensorflow")
        and (file.pythons is None or census.python in file.pythons)
        and (not series or (census.version_of("tensorflow") or "").startswith(series[0]))
    )
    # A name of its own, since a target on another machine may be at the same path.
    return (
        Saver(project.environments.add(f"k{spec.keras}-{choice.name}", spec), True) if is_the_same else None
    )


def _from_first_lockable(project: Project, savers: list[Saver]) -> list[Saver]:
    """The first one names the cells, so it has to exist."""
    refusals = []
    for index, saver in enumerate(savers):
        if not (refusal := _why_not_lockable(project, saver.name)):
            return savers[index:]
        refusals.append(refusal)
    raise UsageError("\n".join(["No release near the one that saved the model can be installed.", *refusals]))


@cache
def _why_not_lockable(project: Project, name: str) -> str | None:
    with (folder := Cache.from_settings()).in_use():
        try:
            Locker(project, folder, Progress()).lock(name)
        except UsageError as error:
            return str(error)
    return None
