"""Everything that a command needs to build environments, save fixtures and run cells."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from .cache import Cache
from .cells import Cell, Verdict
from .environments.layers import LockedEnvironment
from .environments.locking import Locker
from .errors import MatrixError
from .fixtures import FixtureStore
from .gpus import NoGpu, find_gpus, holding_one
from .judging.catalogue import Catalogue
from .judging.expectations import Expectations
from .probe import Code, Probe
from .progress import Progress
from .project import Project
from .recipes import Recipe
from .runtimes import RuntimeChoice, choose_runtime
from .runtimes.interface import Runtime
from .tools import cores


@dataclass(frozen=True)
class Options:
    runtime: RuntimeChoice = RuntimeChoice.AUTO
    workers: int = 0  # One for each core.
    use_cache: bool = True
    fresh: bool = False
    update_expected: bool = False
    fixtures: Path | None = None


@dataclass(frozen=True)
class Session:
    options: Options
    cache: Cache
    runtime: Runtime
    code: Code
    timeout: float
    environments: dict[str, LockedEnvironment]
    recipes: dict[str, Recipe]
    catalogue: Catalogue
    expectations: Expectations
    gpus: list[str]
    # By name, why an environment's cells cannot run here, and the verdict that they get for it.
    unavailable: dict[str, tuple[Verdict, str]]

    @property
    def workers(self) -> int:
        return self.options.workers or cores()

    @property
    def fixtures(self) -> FixtureStore:
        return FixtureStore(self.options.fixtures or self.cache.section("fixtures"), self.cache, self.code)

    @contextlib.contextmanager
    def probe(self, name: str, fresh: bool = False) -> Iterator[Probe]:
        """In a GPU environment it holds a GPU while it lives, and never forks: that is untried there."""
        environment = self.environments[name]
        with contextlib.ExitStack() as held:
            if environment.spec.device == "gpu":
                environment = replace(environment, gpu=held.enter_context(holding_one(self.gpus, self.cache)))
            yield held.enter_context(
                Probe(self.runtime, environment, self.code, self.cache, fresh or bool(environment.gpu))
            )


def environments_of(cells: Iterable[Cell]) -> list[str]:
    return list(dict.fromkeys(name for cell in cells for name in (cell.fixture.saver, cell.loader)))


@contextlib.contextmanager
def open_session(
    project: Project, cells: list[Cell], environments: list[str], options: Options, progress: Progress
) -> Iterator[Session]:
    """Reads and checks all of its input before it builds or downloads anything."""
    catalogue = Catalogue.read(project)
    expectations = Expectations(project, {cell.fixture.recipe for cell in cells})
    gpus, unavailable = _gpus_for(project, environments)
    cache = Cache.from_settings()
    with cache.in_use(), cache.scratch() as scratch:
        locker, locked = Locker(project, cache, progress), {}
        for name in sorted(environments, key=locker.floats):
            try:
                locked[name] = locker.lock(name)
            except MatrixError as error:
                if not locker.floats(name):
                    raise
                unavailable[name] = Verdict.ERROR, str(error)  # Today's releases; not the user's mistake.
        yield Session(
            options=options,
            cache=cache,
            runtime=choose_runtime(options.runtime, cache, progress),
            code=Code.snapshot(scratch),
            timeout=project.config.timeout,
            environments=locked,
            recipes=project.recipes,
            catalogue=catalogue,
            expectations=expectations,
            gpus=gpus,
            unavailable=unavailable,
        )


def _gpus_for(project: Project, environments: list[str]) -> tuple[list[str], dict[str, tuple[Verdict, str]]]:
    wanting = [name for name in environments if project.environment(name).device == "gpu"]
    try:
        return find_gpus() if wanting else [], {}
    except NoGpu as reason:
        return [], dict.fromkeys(wanting, (Verdict.SKIP, str(reason)))
