"""One cell, from observation to result."""

import contextlib
import time
from dataclasses import dataclass

from pydantic import BaseModel

from .arrays import read_arrays
from .cache import digest
from .cells import Cell, FixtureId, Verdict
from .errors import InfrastructureError
from .facts import Versions
from .fixtures import Fixture
from .judging import reproduction
from .judging.catalogue import UNKNOWN, Evidence
from .judging.expectations import Outcome, is_expected
from .judging.verdicts import Judgement, judge
from .observations import OUTPUTS, Observation, ObservationStore, observe
from .probe import Probe
from .results import CellResult, Expected
from .session import Session


class Finished(BaseModel):
    """A result with the evidence that is stored apart from it."""

    result: CellResult
    log: str
    versions: Versions | None = None


def not_run(cell: Cell, verdict: Verdict, explanation: str) -> Finished:
    reason = explanation.partition("\n")[0]
    return Finished(
        result=CellResult(**CellResult.fields_of(cell), verdict=verdict, reason=reason), log=explanation
    )


@dataclass
class CellRunner(contextlib.AbstractContextManager["CellRunner"]):
    """Keeps one loader's fork server alive from one cell to the next."""

    session: Session
    fixtures: dict[FixtureId, Fixture]
    _probe: Probe | None = None

    def __exit__(self, *_: object) -> None:
        if self._probe:
            self._probe.__exit__()
        self._probe = None

    def recall(self, cell: Cell) -> Finished | None:
        """The result from a cached observation. A surprise is never taken from the cache."""
        if not self.session.options.use_cache or cell.fixture not in self.fixtures:
            return None
        observation = ObservationStore(self.session.cache).find(self._key(cell))
        if observation is None:
            return None
        finished = self._conclude(cell, observation)
        finished.result.cached = True
        return None if finished.result.verdict is Verdict.ERROR or self._is_in_doubt(finished) else finished

    def run(self, cell: Cell) -> Finished:
        started = time.monotonic()
        try:
            observation = self._observe(cell, self._probe_for(cell.loader))
            finished = self._conclude(cell, observation)
            if self._is_in_doubt(finished) and not self.session.options.fresh:
                self._confirm(cell, finished)
            if observation.report.finished and finished.result.verdict.is_about_the_model:
                ObservationStore(self.session.cache).keep(self._key(cell), observation)
        except (InfrastructureError, OSError) as error:
            finished = not_run(cell, Verdict.ERROR, str(error))
        finished.result.seconds = round(time.monotonic() - started, 2)
        return finished

    def _is_in_doubt(self, finished: Finished) -> bool:
        return finished.result.unexpected and not self.session.options.update_expected

    def _confirm(self, cell: Cell, first: Finished) -> None:
        with self.session.probe(cell.loader, fresh=True) as probe:
            second = self._conclude(cell, self._observe(cell, probe))
        if second.result.verdict.is_about_the_model and second.result.outcome != first.result.outcome:
            first.result.flaky = True
            first.result.surprises.append(f"flaky: a fresh process gave {second.result.outcome}")
            first.log += f"--- again, in a fresh process\n{second.log}"

    def _probe_for(self, loader: str) -> Probe:
        environment = self.session.environments[loader]
        if self._probe is None or self._probe.environment.process_identity != environment.process_identity:
            self.__exit__()
            self._probe = self.session.probe(loader, self.session.options.fresh)
        self._probe.environment = environment
        return self._probe

    def _observe(self, cell: Cell, probe: Probe) -> Observation:
        return observe(probe, self.fixtures[cell.fixture], cell.treatment, self.session.timeout)

    def _key(self, cell: Cell) -> str:
        session = self.session
        shims = cell.treatment != "stock" and session.code.shims_digest
        where = session.environments[cell.loader].identity, session.runtime.name, session.options.fresh
        return digest(
            where, self.fixtures[cell.fixture].digest, cell.treatment, session.code.probe_digest, shims
        )

    def _conclude(self, cell: Cell, observation: Observation) -> Finished:
        fixture, report, catalogue = self.fixtures[cell.fixture], observation.report, self.session.catalogue
        saver = fixture.saver_report()
        judgement = judge(saver, read_arrays(fixture.folder / OUTPUTS), report, observation.outputs, "cpu")
        modes = catalogue.modes_of(Evidence(cell, saver, report, judgement))
        if report.stage == "import" and modes == [UNKNOWN]:
            judgement, modes = Judgement(Verdict.ERROR, f"{cell.loader} cannot start: {judgement.reason}"), []
        result = CellResult(
            **CellResult.fields_of(cell),
            **vars(judgement),
            modes=modes,
            passes=report.passes,
            stage=report.stage if report.error or not report.finished else None,
            error=report.error,
            warnings=report.warnings,
            noise=catalogue.noise_in(report.log),
            reference="memory",
            device="cpu",
        )
        finished = Finished(result=result, log=report.log, versions=report.environment)
        if result.verdict.is_about_the_model:
            hold_to_expectation(result, self.session)
            for name, mode in catalogue.modes.items():
                if mode.cell == cell.id and mode.deployment_log:
                    found = reproduction.departures(mode.deployment_log, report, result.noise)
                    result.surprises += [f"not the log of {name}: {departure}" for departure in found]
            result.unexpected = bool(result.surprises)
        return finished


def hold_to_expectation(result: CellResult, session: Session) -> None:
    expected = session.expectations.of(result.cell)
    if expected:
        result.expected = Expected(verdict=expected.verdict, modes=list(expected.modes))
    if not is_expected(Outcome(result.verdict, tuple(result.modes)), expected):
        result.surprises.insert(0, f"expected {result.expected or 'pass, as nothing is recorded'}")
