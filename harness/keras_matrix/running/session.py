"""Everything that a command needs to build environments, save fixtures and run cells."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ..cells import Cell, FixtureId, Verdict
from ..environments.layers import LockedEnvironment
from ..environments.locking import Locker
from ..errors import InfrastructureError, MatrixError, UsageError
from ..inspection import ModelFile
from ..judging.catalogue import Catalogue
from ..judging.expectations import Expectations
from ..planning.kept_references import what_spoils
from ..planning.successors import Successor
from ..planning.treatments import environment_name
from ..planning.user_models import UserModel, declared_among, unusable_among
from ..project.matrix_file import Project
from ..runtimes import RuntimeChoice, choose_runtime, runtime_in
from ..runtimes.existing import InterpreterRuntime
from ..runtimes.interface import Runtime
from ..runtimes.local import LocalRuntime
from ..runtimes.probe import CodeSnapshot, Probe
from ..schemas.probe_report import Versions
from ..schemas.results import EnvironmentResult, ModeText
from ..system.cache import Cache, digest
from ..system.gpus import NoGpu, find_gpus, holding_one, keeping_kernels
from ..system.host import cores, memory_limit
from ..system.progress import Progress
from .fixtures import FixtureStore, Provenance


@dataclass(frozen=True)
class Options:
    runtime: RuntimeChoice = RuntimeChoice.AUTO
    workers: int = 0  # One for each core.
    use_cache: bool = True
    fresh: bool = False
    update_expected: bool = False
    fixtures: Path | None = None
    trust: bool = False
    timeout: float | None = None  # The project's.
    has_expectations: bool = True
    keep_going: bool = False  # Bad input in one model costs only that model's cells.
    fixed_copy: Path | None = None  # Where a `fix` cell leaves its copy. The suffix chooses the format.
    no_code: bool = False  # A `fix` cell lifts the user's classes, even those that would run.
    successor: Successor | None = None  # What a cell loads in the place of its fixture's file.
    makes_images: bool = False  # Under Docker, each environment becomes an image that stands alone.


@dataclass(frozen=True)
class Session:
    project: Project
    options: Options
    cache: Cache
    code: CodeSnapshot
    timeout: float
    environments: dict[str, LockedEnvironment]
    models: dict[str, UserModel]
    catalogue: Catalogue
    expectations: Expectations
    gpus: dict[str, list[str]]  # By name, those that an environment can use.
    # By name, why an environment's cells cannot run here, and the verdict that they get for it.
    unavailable: dict[str, tuple[Verdict, str]]
    unusable: dict[str, UsageError] = field(default_factory=dict)  # By name, what is wrong with a model.

    @cached_property
    def runtime(self) -> Runtime:
        """That of the environments which are built here."""
        return choose_runtime(self.options.runtime, self.cache, Progress(), self.options.makes_images)

    def runtime_of(self, environment: LockedEnvironment) -> Runtime:
        runtime = self.unchecked_runtime(environment)
        self.require_sandbox(runtime)
        return runtime

    def unchecked_runtime(self, environment: LockedEnvironment) -> Runtime:
        return runtime_in(environment.census, self.cache) if environment.census else self.runtime

    def require_sandbox(self, runtime: Runtime) -> None:
        """For files that hold code, unless they are trusted."""
        usable = [model for name, model in self.models.items() if name not in self.unusable]
        files: list[ModelFile | Successor | None] = [*(one.file for one in usable), self.options.successor]
        for file in filter(None, files):
            _refuse_code(file, runtime, self.options.trust)

    def screen(self, runtimes: Iterable[Runtime]) -> None:
        """Sets aside each model for which `require_sandbox` would stop the whole run."""
        for runtime in runtimes:
            for name, model in self.models.items():
                with self.blaming(name):
                    _refuse_code(model.file, runtime, self.options.trust)
            self.require_sandbox(runtime)

    @contextlib.contextmanager
    def blaming(self, name: str) -> Iterator[None]:
        """Bad input in this block is that model's. None of its cells runs afterwards."""
        try:
            yield
        except UsageError as error:
            if not (self.options.keep_going and name in self.models):
                raise
            self.unusable.setdefault(name, error)

    def build(self, name: str, progress: Progress) -> None:
        environment = self.lock(name, progress)
        self.runtime_of(environment).build(environment, progress)

    @property
    def workers(self) -> int:
        return self.options.workers or cores()

    @property
    def fixtures(self) -> FixtureStore:
        return FixtureStore(self.options.fixtures or self.cache.section("fixtures"), self.cache, self.code)

    def source(self, name: str) -> str:
        """What that recipe's or model's fixtures are made from."""
        if name in self.models:
            return digest(self.models[name].source, what_spoils(self.catalogue))
        return self.project.recipes[name].source

    def lock(self, name: str, progress: Progress) -> LockedEnvironment:
        """For an environment that is found to be needed after the session has opened."""
        if name not in self.environments:
            self.environments[name] = Locker(self.project, self.cache, progress).lock(name)
        return self.environments[name]

    def environment_of(self, cell: Cell) -> LockedEnvironment:
        return self.environments[environment_name(self.project, cell)]

    def require_all(self) -> None:
        """For a command that cannot do without any of its environments."""
        for name, (_, reason) in self.unavailable.items():
            raise InfrastructureError(f"{name} cannot run here: {reason}")

    @contextlib.contextmanager
    def probe(self, name: str, fresh: bool = False) -> Iterator[Probe]:
        """In a GPU environment it holds a GPU while it lives, and never forks: that is untried there."""
        environment = self.environments[name]
        with contextlib.ExitStack() as held:
            if environment.spec.device == "gpu":
                gpu = held.enter_context(holding_one(self.gpus[name], self.cache))
                environment = replace(environment, gpu=gpu)
            runtime = self.runtime_of(environment)
            probe = Probe(runtime, environment, self.code, self.cache, fresh or bool(environment.gpu))
            held.enter_context(probe)
            if environment.gpu:  # A user's model may be hostile, so what it leaves serves no other.
                key = digest(environment.lock_hash, [model.source for model in self.models.values()])
                held.enter_context(keeping_kernels(probe.workspace.outputs / "home", key, self.cache))
            yield probe


@contextlib.contextmanager
def open_session(
    project: Project,
    cells: list[Cell],
    environments: list[str],
    options: Options,
    progress: Progress,
    models: Sequence[UserModel] = (),
) -> Iterator[Session]:
    """Reads and checks all of its input before it builds or downloads anything."""
    memory_limit()  # A bad setting stops the command here, and not in its first cell.
    catalogue = Catalogue.read(project)
    expectations = Expectations(project, {cell.fixture.recipe for cell in cells})
    models = models or declared_among(project, (cell.fixture for cell in cells))
    enlarged = {environment_name(project, cell) for cell in cells} - set(environments)
    environments = [*environments, *sorted(enlarged)]
    gpus, unavailable = _gpus_for(project, environments)
    cache = Cache.from_settings()
    with cache.in_use(), cache.scratch() as scratch:
        locker, locked = Locker(project, cache, progress), {}
        for name in sorted(environments, key=locker.floats):
            try:
                locked[name] = locker.lock(name)
            except MatrixError as error:
                if not locker.floats(name) and name not in enlarged:
                    raise
                unavailable[name] = Verdict.ERROR, str(error)  # It costs only its own cells.
        session = Session(
            project=project,
            options=options,
            cache=cache,
            code=CodeSnapshot.snapshot(scratch),
            timeout=options.timeout or project.config.timeout,
            environments=locked,
            models={model.name: model for model in models},
            catalogue=catalogue,
            expectations=expectations,
            gpus=gpus,
            unavailable=unavailable,
            unusable=unusable_among(project, cells),
        )
        existing = [one for one in locked.values() if one.census]
        # With one that exists nothing may have to be built, not even Docker's base.
        session.screen(map(session.unchecked_runtime, existing) if existing else [session.runtime])
        if not options.use_cache and options.fixtures is None:
            _forget_references(session)
        yield session


def _forget_references(session: Session) -> None:
    for name, model in session.models.items():
        if saver := session.environments.get(model.fixture.saver):
            session.fixtures.discard(model.fixture, session.source(name), saver)


def _refuse_code(file: ModelFile | Successor, runtime: Runtime, is_trusted: bool) -> None:
    is_own = isinstance(runtime, InterpreterRuntime)
    where, other = ("your own Python", "image:NAME") if is_own else ("the local runtime", "--runtime docker")
    if file.code and isinstance(runtime, LocalRuntime) and not is_trusted:
        raise UsageError(
            f"Loading {file.path} runs code ({'; '.join(file.code)}), and {where} is no sandbox. "
            f"Use {other} or, if you trust the file, --trust."
        )


def _gpus_for(
    project: Project, environments: list[str]
) -> tuple[dict[str, list[str]], dict[str, tuple[Verdict, str]]]:
    gpus, skipped = {}, {}
    for name in (name for name in environments if project.environment(name).device == "gpu"):
        try:
            gpus[name] = find_gpus(project.stacks[project.environment(name).stack].compute_capability)
        except NoGpu as reason:
            skipped[name] = Verdict.SKIP, str(reason)
    return gpus, skipped


def environments_found(
    session: Session, loaders: dict[str, Versions], fixtures: Iterable[tuple[FixtureId, Provenance]]
) -> dict[str, EnvironmentResult]:
    readers = {
        provenance.origin.taken_in if provenance.origin else fixture.saver: provenance.saver.environment
        for fixture, provenance in fixtures
    }
    usual = session.runtime.name if "runtime" in vars(session) else None  # It may never have been needed.
    runtimes = {
        name: session.runtime_of(one).name for name, one in session.environments.items() if one.census
    }
    hashes = {name: environment.lock_hash for name, environment in session.environments.items()}
    return {
        name: EnvironmentResult(
            **dict(loaders.get(name) or readers.get(name) or {}),
            title=session.project.title_of(name) if name in session.project.environments else None,
            runtime=runtimes.get(name, usual),
            lock_hash=hashes.get(name),
        )
        for name in dict.fromkeys([*hashes, *filter(None, readers)])
    }


def modes_among(names: Iterable[str], catalogue: Catalogue) -> dict[str, ModeText]:
    seen = set(names)
    return {
        name: ModeText(**mode.model_dump(include=set(ModeText.model_fields)))
        for name, mode in catalogue.modes.items()
        if name in seen
    }
