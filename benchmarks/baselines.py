"""Two other ways to do a profile's work, in the same environments and on the same fixtures."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from keras_matrix.cells import Cell, FixtureId, Verdict, environments_of
from keras_matrix.planning.selection import group
from keras_matrix.planning.treatments import loading_in
from keras_matrix.project.matrix_file import Project
from keras_matrix.running.fixtures import Fixture
from keras_matrix.running.preparing import find_fixtures
from keras_matrix.running.session import Options, Session, open_session
from keras_matrix.runtimes import RuntimeChoice
from keras_matrix.runtimes.interface import Workspace
from keras_matrix.runtimes.local import LocalRuntime
from keras_matrix.schemas.probe_report import ProbeReport
from keras_matrix.schemas.results import Results
from keras_matrix.system.processes import in_parallel
from keras_matrix.system.progress import Progress

from .measuring import timed

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Baseline:
    """Each method gives its seconds, once it has seen that every cell ended as it did in `results`."""

    session: Session
    fixtures: dict[FixtureId, Fixture]
    results: Results
    folder: Path

    @property
    def cells(self) -> list[Cell]:
        return [result.cell for result in self.results.cells]

    def fork_loop(self) -> float:
        workers = self.session.workers
        groups = group(self.cells, workers, lambda cell: self.session.environment_of(cell).process_identity)
        launches = [self._launch("loop", cells) for cells in sorted(groups, key=len, reverse=True)]
        started = time.monotonic()
        in_parallel(lambda command: timed(command, self.folder), launches, workers)
        return self._checked(time.monotonic() - started)

    def process_for_each_cell(self, manner: str) -> float:
        """One nox for each worker, since nox's own `--parallel` would add a start-up to each cell."""
        workers = self.session.workers
        shares = [self.folder / f"share-{number}.json" for number in range(workers)]
        launches = [self._launch(manner, [cell]) for cell in self.cells]
        for number, share in enumerate(shares):
            share.write_text(json.dumps(launches[number::workers]))
        nox = [sys.executable, "-m", "nox", "--noxfile", str(HERE / "per_cell_noxfile.py")]
        started = time.monotonic()
        in_parallel(lambda share: timed(nox, self.folder, {"BENCH_LAUNCHES": str(share)}), shares, workers)
        return self._checked(time.monotonic() - started)

    def _launch(self, manner: str, cells: list[Cell]) -> list[str]:
        runtime, loader = LocalRuntime(self.session.cache), self.session.environment_of(cells[0])
        jobs = self.folder / f"{cells[0].id.replace('/', '_')}.json"
        (self.folder / "home").mkdir(parents=True, exist_ok=True)
        jobs.write_text(json.dumps([self._job(cell) for cell in cells]))
        variables = runtime.variables(loader, Workspace(self.folder, self.folder))
        variables["PYTHONPATH"] = str(self.session.code.folder)
        # None of the host's variables, as in a cell. PYTHONDONTWRITEBYTECODE alone would slow a baseline.
        alone = ["env", "-i", *map("=".join, variables.items())]
        return [*alone, str(runtime.python(loader)), str(HERE / "bare_loop.py"), manner, str(jobs)]

    def _job(self, cell: Cell) -> dict[str, str]:
        fixture, loader = self.fixtures[cell.fixture], self.session.environments[cell.loader].spec
        loading = loading_in(self.session.project, cell)
        job = {
            "action": cell.treatment,
            "model": str(
                fixture.folder / fixture.provenance().file_for("stock" if loading else cell.treatment)
            ),
            "backend": fixture.provenance().backend,
            "outputs": str(self.folder / cell.id),
            "separator": loader.separator,
            "device": loader.device,
            **{name: str(path) for name, path in fixture.companions().items()},
        }
        if loading:
            job |= {"action": "stock", "arguments": json.dumps(loading.arguments)}
            if loading.source:
                (lines := self.folder / f"{cell.id.replace('/', '_')}.py").write_text(loading.source)
                job["lines"] = str(lines)
        return job

    def _checked(self, seconds: float) -> float:
        for result in self.results.cells:
            last = max((self.folder / result.id).rglob("report.json"), key=lambda path: len(path.parts))
            report = ProbeReport.model_validate_json(last.read_bytes())
            has_predicted = last.with_name("outputs.npz").exists()
            should_predict = result.verdict not in (Verdict.FAIL, Verdict.REFUSED)
            same_error = (report.error and report.error.type) == (result.error and result.error.type)
            if not (report.finished and same_error and has_predicted == should_predict):
                raise SystemExit(f"{result.id} did other work in the baseline: {report.error}")
        return seconds


@contextmanager
def baselines_of(results: Results) -> Iterator[Callable[[Path], Baseline]]:
    """For a local run of built-in cells. Each baseline needs a new folder."""
    cells, options = [result.cell for result in results.cells], Options(RuntimeChoice.LOCAL)
    with open_session(Project(), cells, environments_of(cells), options, Progress()) as session:
        yield partial(Baseline, session, find_fixtures(session, (cell.fixture for cell in cells)), results)
