"""One cell: observe it or find it in the cache, judge it, and try a surprise once more."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

from pydantic import BaseModel

from ..cells import TREATMENTS, Cell, FixtureId, Verdict
from ..errors import InfrastructureError
from ..inspection import Blocker
from ..judging.catalogue import UNKNOWN, Catalogue, Circumstances, Content, Evidence
from ..judging.content import content_of
from ..judging.forecasts import bind, unseen_faults
from ..judging.predictions import Reference
from ..judging.verdicts import Judgement, judge
from ..planning.treatments import loading_in
from ..runtimes.probe import Probe
from ..schemas.arrays import read_arrays
from ..schemas.probe_report import ProbeReport, Versions, Wiring
from ..schemas.results import CellResult
from ..system.cache import digest
from ..system.progress import Progress
from .cached_blockers import forecast
from .comparing import conclude_succession
from .fixtures import KEPT_IN_MEMORY, Fixture, Origin
from .observations import (
    OUTPUTS,
    ROUNDING,
    Observation,
    ObservationStore,
    observe,
    observe_loading,
    observe_successor,
)
from .session import Session
from .surprises import hold_to_expectations


class FinishedCell(BaseModel):
    """A result with the evidence that is stored apart from it."""

    result: CellResult
    log: str
    versions: Versions | None = None
    wiring: Wiring | None = None
    lifted: list[str] = []
    custom_objects: list[str] = []  # Those that the model was loaded with.


def not_run(cell: Cell, verdict: Verdict, explanation: str) -> FinishedCell:
    reason = explanation.partition("\n")[0]
    return FinishedCell(
        result=CellResult(**CellResult.fields_of(cell), verdict=verdict, reason=reason), log=explanation
    )


@dataclass
class CellRunner:
    """Keeps one loader's fork server alive from one cell to the next."""

    session: Session
    fixtures: dict[FixtureId, Fixture]
    _probe: Probe | None = None
    _running: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)

    def close(self) -> None:
        self._running.close()
        self._probe = None

    def warm_up(self, loader: str) -> None:
        """Starts its fork server, which imports TensorFlow while the host does something else."""
        if not self.session.options.fresh and self.session.environments[loader].spec.device != "gpu":
            with contextlib.suppress(InfrastructureError, OSError):  # Its first cell tries again.
                self._server(loader).start()

    def recall(self, cell: Cell) -> FinishedCell | None:
        """The result from a cached observation. One in doubt counts once a fresh process agrees."""
        options = self.session.options
        if not options.use_cache or options.fixed_copy or cell.fixture not in self.fixtures:
            return None
        finished = self._recall(cell, self._key(cell))
        if finished and self._is_in_doubt(finished):
            second = self._recall(cell, self._key(cell, is_second=True))
            return finished if second and second.result.outcome == finished.result.outcome else None
        return finished

    def _recall(self, cell: Cell, key: str) -> FinishedCell | None:
        observation = ObservationStore(self.session.cache).find(key)
        if observation is None:
            return None
        finished = self._conclude(cell, observation)
        finished.result.cached = True
        return None if finished.result.verdict is Verdict.ERROR else finished

    def run(self, cell: Cell) -> FinishedCell:
        started, options = time.monotonic(), self.session.options
        try:
            first, second = self._observe(cell, options.fresh or self._device(cell) == "gpu"), None
            finished = self._conclude(cell, first)
            if self._is_in_doubt(finished):
                second = self._observe(cell, fresh=True)
                finished = _confirmed(finished, self._conclude(cell, second))
            if finished.result.verdict.is_about_the_model and not options.fixed_copy:
                store = ObservationStore(self.session.cache)
                for key, observation in (self._key(cell), first), (self._key(cell, is_second=True), second):
                    if observation and observation.report.finished and not finished.result.flaky:
                        store.keep(key, observation)
                    else:
                        store.forget(key)  # Or an earlier pass would hide this.
        except (InfrastructureError, OSError) as error:
            finished = not_run(cell, Verdict.ERROR, str(error))
        finished.result.seconds = round(time.monotonic() - started, 2)
        return finished

    def _is_in_doubt(self, finished: FinishedCell) -> bool:
        is_news = finished.result.unexpected and not self.session.options.update_expected
        return is_news and not self._is_foreseen(finished)

    def _is_foreseen(self, finished: FinishedCell) -> bool:
        """A known error is no matter of chance where reading the file has shown that it cannot load."""
        cell, versions = finished.result.cell, finished.versions
        is_known = finished.result.verdict is Verdict.FAIL and UNKNOWN not in finished.result.modes
        if not (is_known and versions and cell.treatment == "stock" and finished.result.stage == "load"):
            return False
        fixture, keras = self.fixtures[cell.fixture], versions.keras.removesuffix("-tf")
        found = forecast(self.session, fixture, cell.fixture.recipe, cell.loader, keras) or []
        return any(one.is_certain and not one.is_silent and one.name != "training-state" for one in found)

    def _server(self, loader: str) -> Probe:
        environment = self.session.environments[loader]
        if self._probe is None or self._probe.environment.process_identity != environment.process_identity:
            self.close()
            self._probe = self._running.enter_context(self.session.probe(loader))
        self._probe.environment = environment
        return self._probe

    def _observe(self, cell: Cell, fresh: bool) -> Observation:
        first = self._observe_once(cell, fresh)
        return self._observe_once(cell, fresh=True) if first.report.ending.was_killed else first

    def _observe_once(self, cell: Cell, fresh: bool) -> Observation:
        fixture, session = self.fixtures[cell.fixture], self.session
        loader = session.environment_of(cell).name
        with session.probe(loader, fresh) if fresh else contextlib.nullcontext(self._server(loader)) as probe:
            if successor := session.options.successor:
                return observe_successor(probe, fixture, successor, session.timeout)
            if loading := loading_in(session.project, cell):
                return observe_loading(probe, fixture, loading, session.timeout)
            return observe(
                probe,
                fixture,
                cell.treatment,
                session.timeout,
                session.options.fixed_copy,
                session.options.no_code,
            )

    def _device(self, cell: Cell) -> str:
        return "gpu" if self.session.environments[cell.loader].spec.device == "gpu" else "cpu"

    def _key(self, cell: Cell, is_second: bool = False) -> str:
        session = self.session
        shims = cell.treatment != "stock" and session.code.shims_digest
        runtime = session.runtime_of(loader := session.environment_of(cell))
        where = loader.identity, runtime.name, runtime.identity(loader), session.options.fresh
        treatment = session.options.successor.digest if session.options.successor else cell.treatment
        loading, gpus = loading_in(session.project, cell), session.gpus.get(loader.name, False)
        code = session.code.probe_digest, shims, loading and vars(loading)
        return (
            digest(where, self.fixtures[cell.fixture].digest, treatment, code, gpus) + "-second" * is_second
        )

    def _is_wrong_untreated(self, cell: Cell) -> bool:
        """Whether the inputs bring out a silent fault in plain `load_model`, where a remedy is tried."""
        if cell.treatment in TREATMENTS:
            return False
        stock, store = replace(cell, treatment="stock"), ObservationStore(self.session.cache)
        observation = store.find(self._key(stock)) if self.session.options.use_cache else None
        if observation is None:
            self.session.build(self.session.environment_of(stock).name, Progress())
            observation = self._observe(stock, fresh=True)
            if observation.report.finished:
                store.keep(self._key(stock), observation)
        return self._conclude(stock, observation).result.verdict is Verdict.WRONG

    def _conclude(self, cell: Cell, observation: Observation) -> FinishedCell:
        report, fixture = observation.report, self.fixtures[cell.fixture]
        blockers_in = partial(forecast, self.session, fixture, cell.fixture.recipe, cell.loader)
        facts = cell, fixture, observation, self._device(cell), self.session.catalogue
        if self.session.options.successor:
            result = conclude_succession(*facts)
        else:
            result = conclude(*facts, blockers_in, partial(self._is_wrong_untreated, cell))
        if self.session.options.has_expectations:
            hold_to_expectations(result, report, self.session.expectations, self.session.catalogue)
        return FinishedCell(
            result=result,
            log=report.log,
            versions=report.environment,
            wiring=report.wiring,
            lifted=report.lifted,
            custom_objects=report.custom_objects,
        )


def _confirmed(first: FinishedCell, second: FinishedCell) -> FinishedCell:
    if not second.result.verdict.is_about_the_model:
        return second
    if second.result.outcome != first.result.outcome:
        first.result.flaky = True
        first.result.surprises.append(f"flaky: a fresh process gave {second.result.outcome}")
        first.log += f"--- again, in a fresh process\n{second.log}"
    return first


def conclude(
    cell: Cell,
    fixture: Fixture,
    observation: Observation,
    device: str,
    catalogue: Catalogue,
    blockers_in: Callable[[str], list[Blocker] | None] = lambda keras: None,
    is_wrong_untreated: Callable[[], bool] = lambda: False,
) -> CellResult:
    """`blockers_in` gives the file's blockers in the loader, from the release of Keras that ran there."""
    provenance, report = fixture.provenance(), observation.report
    saver, origin = provenance.saver, provenance.origin
    reference = _reference(fixture, device) if provenance.reference else None
    if origin:
        saver = _as_the_file_has_it(saver, origin)
    doubt = origin.doubt_in(report.environment, provenance.saver.environment) if origin else None
    judgement = judge(saver, reference, report, observation.outputs, device, doubt)
    # With no pass, a shim or a fix leaves the loading to Keras as well.
    if judgement.verdict in (Verdict.PASS, Verdict.DEGRADED) and not report.passes:
        releases = _keras_of(saver), _keras_of(report)
        known = Circumstances(
            cell.fixture.format, saver.architecture, *releases, saver.backend, report.backend
        )
        faults = unseen_faults(blockers_in(_keras_of(report)), catalogue, known, saver, report)
        # Where stock Keras is wrong and one fault is foreseen, the inputs have brought that one out.
        judgement = judgement if len(faults) == 1 and is_wrong_untreated() else bind(judgement, faults)
    content = _content(fixture, cell.treatment)
    modes = catalogue.modes_of(Evidence(cell, saver, report, judgement.verdict, judgement.lost, content))
    if report.stage == "import" and modes == [UNKNOWN]:
        judgement, modes = Judgement(Verdict.ERROR, f"{cell.loader} cannot start: {judgement.reason}"), []
    return CellResult(
        **CellResult.fields_of(cell),
        **vars(judgement),
        modes=modes,
        passes=report.passes,
        stage=report.stage if report.error or not report.finished else None,
        error=report.error,
        warnings=report.warnings,
        noise=catalogue.noise_in(report.log),
        reference=provenance.reference,
        device="gpu" if report.device and report.device.gpus else "cpu",
        device_facts=report.device,
    )


def _keras_of(report: ProbeReport) -> str:
    assert report.environment, "A probe that has predicted has imported Keras."
    return report.environment.keras.removesuffix("-tf")


@lru_cache(KEPT_IN_MEMORY)
def _reference(fixture: Fixture, device: str) -> Reference:
    arrays, rounding = (read_arrays(fixture.folder / name) for name in (OUTPUTS, ROUNDING))
    return Reference(fixture.provenance().saver, arrays, rounding, device)


@lru_cache(KEPT_IN_MEMORY)
def _content(fixture: Fixture, treatment: str) -> Content:
    return content_of(fixture.folder / fixture.provenance().file_for(treatment))


def _as_the_file_has_it(reader: ProbeReport, origin: Origin) -> ProbeReport:
    """A user's reference comes from a reload, perhaps in a neighbour, which may drop training state."""
    environment = reader.environment and reader.environment.model_copy(update={"keras": origin.keras})
    training, left_out = reader.training if origin.reference else None, reader.not_compared
    if training and origin.step not in (None, training.step):
        # Of what depends on that state, only the step count is known, and the rate if it never changes.
        rates = training.learning_rates if len(set(training.learning_rates or [])) == 1 else None
        training = training.model_copy(update={"step": origin.step, "slots": None, "learning_rates": rates})
        unknown = "slots" if rates else "slots and learning rate"
        left_out = [
            *left_out,
            f"the optimizer's {unknown}, since the Keras that saved the file cannot reload its own optimizer",
        ]
    return reader.model_copy(
        update={"environment": environment, "training": training, "not_compared": left_out}
    )
