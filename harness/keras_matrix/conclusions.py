"""Put the judges together: from a cell's observation to its result."""

from functools import lru_cache

from .arrays import Arrays, read_arrays
from .cells import Cell, Verdict
from .facts import Report
from .fixtures import KEPT_IN_MEMORY, Fixture, Origin
from .judging import reproduction
from .judging.catalogue import UNKNOWN, Catalogue, Evidence
from .judging.content import Content, content_of
from .judging.expectations import Expectations, Outcome, is_expected
from .judging.verdicts import Judgement, judge
from .observations import OUTPUTS, Observation
from .results import CellResult, Expected


def conclude(
    cell: Cell, fixture: Fixture, observation: Observation, device: str, catalogue: Catalogue
) -> CellResult:
    provenance, report = fixture.provenance(), observation.report
    saver, origin = provenance.saver, provenance.origin
    reference = _reference(fixture) if provenance.reference else None
    if origin:
        saver = _as_the_file_has_it(saver, origin, report)
    doubt = origin.doubt if origin else None
    judgement = judge(saver, reference, report, observation.outputs, device, doubt)
    content = _content(fixture, cell.treatment)
    modes = catalogue.modes_of(Evidence(cell, saver, report, judgement, content))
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


@lru_cache(KEPT_IN_MEMORY)
def _reference(fixture: Fixture) -> Arrays:
    return read_arrays(fixture.folder / OUTPUTS)


@lru_cache(KEPT_IN_MEMORY)
def _content(fixture: Fixture, treatment: str) -> Content:
    return content_of(fixture.folder / fixture.provenance().file_for(treatment))


def _as_the_file_has_it(reader: Report, origin: Origin, loader: Report) -> Report:
    """A user's reference comes from a reload, perhaps in a neighbour, which may drop training state."""
    environment = reader.environment and reader.environment.model_copy(update={"keras": origin.keras})
    training = reader.training if origin.reference else None
    if training and loader.training and origin.step not in (None, training.step):
        # Of what depends on that state, only the step count is known apart from the repairs.
        unknown = {"slots": loader.training.slots, "learning_rates": loader.training.learning_rates}
        training = training.model_copy(update={"step": origin.step, **unknown})
    return reader.model_copy(update={"environment": environment, "training": training})


def hold_to_expectations(
    result: CellResult, report: Report, expectations: Expectations, catalogue: Catalogue
) -> None:
    """Note each way in which the result departs from its recorded verdict, or from its deployment log."""
    if not result.verdict.is_about_the_model:
        return
    if expected := expectations.of(result.cell):
        result.expected = Expected(verdict=expected.verdict, modes=list(expected.modes))
    if not is_expected(Outcome(result.verdict, tuple(result.modes)), expected):
        result.surprises.append(f"expected {result.expected or 'pass, as nothing is recorded'}")
    noise = [catalogue.noise[name].stands_in_for or name for name in result.noise]
    for name, (cell_id, log) in catalogue.deployment_logs.items():
        if cell_id == result.id:
            found = reproduction.departures(log, report, noise)
            result.surprises += [f"not the log of {name}: {departure}" for departure in found]
    result.unexpected = bool(result.surprises)
