"""Everything that a command needs to build environments, save fixtures and run cells."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .cache import Cache
from .cells import Cell
from .environments.layers import LockedEnvironment
from .environments.locking import Locker
from .fixtures import FixtureStore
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

    @property
    def workers(self) -> int:
        return self.options.workers or cores()

    @property
    def fixtures(self) -> FixtureStore:
        return FixtureStore(self.options.fixtures or self.cache.section("fixtures"), self.cache, self.code)

    def probe(self, environment: str, fresh: bool = False) -> Probe:
        return Probe(self.runtime, self.environments[environment], self.code, self.cache, fresh)


def environments_of(cells: Iterable[Cell]) -> list[str]:
    return list(dict.fromkeys(name for cell in cells for name in (cell.fixture.saver, cell.loader)))


@contextlib.contextmanager
def open_session(
    project: Project, cells: list[Cell], environments: list[str], options: Options, progress: Progress
) -> Iterator[Session]:
    """Reads and checks all of its input before it builds or downloads anything."""
    catalogue = Catalogue.read(project)
    expectations = Expectations(project, {cell.fixture.recipe for cell in cells})
    cache = Cache.from_settings()
    with cache.in_use(), cache.scratch() as scratch:
        locker = Locker(project, cache, progress)
        locked = {name: locker.lock(name) for name in environments}
        runtime = choose_runtime(options.runtime, cache, progress)
        code, timeout = Code.snapshot(scratch), project.config.timeout
        yield Session(
            options, cache, runtime, code, timeout, locked, project.recipes, catalogue, expectations
        )
