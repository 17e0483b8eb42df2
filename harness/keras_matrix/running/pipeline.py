"""A run, as its steps: environments, fixtures, observations, verdicts."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from ..cells import Cell, FixtureId, Verdict
from ..errors import BAD_INPUT, UsageError
from ..planning.treatments import environment_name
from ..system.progress import Progress
from .fixtures import Fixture
from .preparing import build_environments, find_fixtures, save_fixtures
from .runner import CellRunner, FinishedCell, not_run
from .session import Session


@dataclass
class Run:
    session: Session
    progress: Progress
    on_finished: Callable[[FinishedCell], None]
    fixtures: dict[FixtureId, Fixture] = field(default_factory=dict)
    runner: CellRunner | None = None  # With these fixtures. It runs all cells in this process, in turn.

    def execute(self, cells: list[Cell]) -> None:
        """Calls `on_finished` once for each cell."""
        cells = self._settle(cells, self._if_unusable)
        cells = self._settle(cells, self._if_unavailable)
        self.fixtures |= find_fixtures(self.session, (cell.fixture for cell in cells))
        with ExitStack() as own:
            runner = self.runner or own.enter_context(closing(CellRunner(self.session, self.fixtures)))
            cells = self._build_environments(self._settle(cells, runner.recall))
            if len(cells) == 1:  # One core saves its model, and another is idle.
                runner.warm_up(self.session.environment_of(cells[0]).name)
            is_alone = bool(self.runner) or len(cells) == 1
            if cells := self._settle(self._save_fixtures(cells), self._if_unusable):
                self._observe(runner, cells, is_alone)

    def _settle(self, cells: list[Cell], conclude: Callable[[Cell], FinishedCell | None]) -> list[Cell]:
        """Finish the cells that need not or cannot run, and return the rest."""
        left = []
        for cell in cells:
            if finished := conclude(cell):
                self.on_finished(finished)
            else:
                left.append(cell)
        return left

    def _if_unusable(self, cell: Cell) -> FinishedCell | None:
        if not (error := self.session.unusable.get(cell.fixture.recipe)):
            return None
        finished = not_run(cell, Verdict.ERROR, str(error))
        finished.result.stage = BAD_INPUT
        return finished

    def _if_unavailable(self, cell: Cell) -> FinishedCell | None:
        names = environment_name(self.session.project, cell), cell.fixture.saver
        obstacle = next(filter(None, map(self.session.unavailable.get, names)), None)
        return not_run(cell, *obstacle) if obstacle else None

    def _fail(self, cells: list[Cell], why: Callable[[Cell], str | None]) -> list[Cell]:
        return self._settle(cells, lambda c: not_run(c, Verdict.ERROR, text) if (text := why(c)) else None)

    def _build_environments(self, cells: list[Cell]) -> list[Cell]:
        def needs(cell: Cell) -> list[str]:
            loader = self.session.environment_of(cell).name
            return [loader] if cell.fixture in self.fixtures else [cell.fixture.saver, loader]

        needed = map(self.session.environments.__getitem__, {name for cell in cells for name in needs(cell)})
        self.session.screen(map(self.session.unchecked_runtime, needed))
        cells = self._settle(cells, self._if_unusable)
        failures = build_environments(self.session, (n for cell in cells for n in needs(cell)), self.progress)
        return self._fail(cells, lambda cell: next(filter(None, map(failures.get, needs(cell))), None))

    def _save_fixtures(self, cells: list[Cell]) -> list[Cell]:
        missing = dict.fromkeys(cell.fixture for cell in cells if cell.fixture not in self.fixtures)
        failures: dict[str, str] = {}

        def save(wanted: list[FixtureId]) -> None:
            saved, unsaved = save_fixtures(self.session, wanted, self.progress)
            self.fixtures |= saved
            failures.update(unsaved)

        try:
            save(list(missing))
        except UsageError:
            if not self.session.options.keep_going:
                raise
            self.fixtures |= find_fixtures(self.session, missing)
            for one in (one for one in missing if one not in self.fixtures):  # To learn whose it is.
                with self.session.blaming(one.recipe):
                    save([one])
        return self._fail(cells, lambda cell: failures.get(str(cell.fixture)))

    def _observe(self, runner: CellRunner, cells: list[Cell], is_alone: bool) -> None:
        with self.progress.counting("loads tried" if self.session.models else "cells", len(cells)) as advance:

            def finish(finished: FinishedCell) -> None:
                self.on_finished(finished)
                advance()

            if is_alone:
                for cell in cells:
                    finish(runner.run(cell))
            else:
                from .pytest_plugin import run_cells  # pytest is slow to import.

                run_cells(runner, cells, finish)
