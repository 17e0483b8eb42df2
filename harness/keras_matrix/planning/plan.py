"""What a command was asked to cover: a profile, narrowed by patterns, and one shard of it."""

from dataclasses import dataclass

from ..cells import Cell, FixtureId
from ..environments.layers import LockedEnvironment
from ..environments.locking import Locker
from ..environments.on_demand import announce
from ..project.matrix_file import Project
from ..system.cache import Cache, digest
from ..system.progress import Progress
from .profiles import choices_in, plan_profile
from .selection import Shard, select
from .targets import stand_in
from .treatments import loading_of
from .user_models import declared_among, environments_needed, unusable_among


@dataclass(frozen=True)
class Plan:
    profile: str
    shard: Shard
    cells: list[Cell]  # Of every shard.
    locked: dict[str, LockedEnvironment]  # All but those that float.
    hash: str

    @classmethod
    def make(
        cls, project: Project, profile: str, patterns: list[str], shard: Shard, on: str | None = None
    ) -> "Plan":
        """With `on`, an environment that exists, only the cells that it can load."""
        cells = select(plan_profile(project, profile), patterns)
        if on:
            loaders = stand_in(project, on, {cell.loader for cell in cells})
            cells = [cell for cell in cells if cell.loader in loaders]
        locker = Locker(project, Cache.from_settings(), Progress())
        locked = {
            name: locker.lock(name) for name in environments_needed(project, cells) if not locker.floats(name)
        }
        announce(project, (one for one in choices_in(project, profile) if one.name in locked), Progress())
        models = {one.name: one for one in declared_among(project, (cell.fixture for cell in cells))}
        readable = {cell.fixture.recipe for cell in cells} - unusable_among(project, cells).keys()
        declared = sorted({cell.treatment for cell in cells} & project.treatments.keys())
        # A model's saver is left out, since only a shard that lacks the reference locks it.
        shared = {cell.loader for cell in cells}
        shared |= {cell.fixture.saver for cell in cells if cell.fixture.recipe not in project.config.models}
        whole = digest(
            sorted(cell.id for cell in cells),
            {name: environment.identity for name, environment in locked.items() if name in shared},
            {name: (models.get(name) or project.recipes[name]).source for name in readable},
            *(vars(loading_of(project, name)) for name in declared),
        )
        return cls(profile, shard, cells, locked, whole)

    def own_cells(self) -> list[Cell]:
        loaders = self.shard.share(cell.loader for cell in self.cells)
        return [cell for cell in self.cells if cell.loader in loaders]

    def fixtures(self) -> list[FixtureId]:
        return list(dict.fromkeys(cell.fixture for cell in self.cells))

    def own_fixtures(self) -> list[FixtureId]:
        savers = self.shard.share(fixture.saver for fixture in self.fixtures())
        return [fixture for fixture in self.fixtures() if fixture.saver in savers]
