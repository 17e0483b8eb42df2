"""A user's model in some environments: the small plan behind `check`, `fix` and `bisect`."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from .cells import Cell
from .fixtures import Provenance
from .pipeline import Run
from .preparing import ensure_fixtures
from .progress import Progress
from .project import Project
from .runner import Finished
from .session import Options, Session, open_session
from .user_models import UserModel


@dataclass(frozen=True)
class Trial:
    session: Session
    model: UserModel
    provenance: Provenance
    progress: Progress

    def run(self, loaders: Sequence[str], treatments: Sequence[str]) -> list[Finished]:
        """Each treatment in each loader, in that order. The loaders are locked and built as needed."""
        cells = [Cell(self.model.fixture, *names) for names in product(loaders, treatments)]
        for loader in loaders:
            self.session.lock(loader, self.progress)
        done: list[Finished] = []
        Run(self.session, self.progress, done.append).execute(cells)
        return sorted(done, key=lambda finished: cells.index(finished.result.cell))


@contextlib.contextmanager
def open_trial(
    project: Project, model: UserModel, loaders: list[str], options: Options, progress: Progress
) -> Iterator[Trial]:
    """Takes the reference. `loaders` are locked before that, so that a bad one costs no download."""
    options = replace(options, has_expectations=False)
    environments = [model.fixture.saver, *loaders]
    with open_session(project, [], environments, options, progress, [model]) as session:
        session.require_all()
        fixture = ensure_fixtures(session, [model.fixture], progress)[model.fixture]
        yield Trial(session, model, fixture.provenance(), progress)
