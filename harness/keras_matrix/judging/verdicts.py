"""Judge one observation against its fixture's reference."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..cells import Verdict
from ..schemas.arrays import Arrays
from ..schemas.probe_report import ProbeReport
from ..schemas.results import LayerDifference
from . import devices, predictions, training_state, usage
from .allowances import TOLERANCES
from .own_code import untried_code


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str = ""
    lost: list[str] = field(default_factory=list)
    max_abs_diff: float | None = None
    first_difference: str | None = None
    layer_differences: list[LayerDifference] = field(default_factory=list)
    not_compared: list[str] = field(default_factory=list)


def judge(
    saver: ProbeReport,
    reference: predictions.Reference | None,
    loader: ProbeReport,
    outputs: Arrays | None,
    device: str,
    doubt: str | None = None,
    same_layers: bool = True,
) -> Judgement:
    """`doubt` says why there is no reference, or why agreeing with it proves nothing."""
    if not loader.finished:
        return _unfinished(loader)
    got_to_work = not loader.is_outside_the_work or outputs is not None
    if device == "gpu" and got_to_work and (fault := devices.gpu_fault(loader, bool(outputs))):
        return Judgement(Verdict.ERROR, fault)
    if outputs is None:
        return _raised(loader)
    if reference is None:
        return Judgement(Verdict.UNVERIFIED, doubt or "there is no reference", loader.lost)
    found = predictions.compare(reference, loader, outputs, same_layers)
    lost = [*loader.lost, *_losses(saver, loader, device, reference.is_saturated)]
    if found.difference:
        verdict, reason, lost = Verdict.WRONG, found.difference, loader.lost
    elif blind_spot := doubt or found.blind_spot or untried_code(saver, loader, outputs):
        verdict, reason = Verdict.UNVERIFIED, blind_spot
    else:
        verdict, reason = (Verdict.DEGRADED, f"lost {'; '.join(lost)}") if lost else (Verdict.PASS, "")
    left_out = [*saver.not_compared, *loader.not_compared, *found.not_compared]
    not_compared = list(dict.fromkeys([*left_out, *usage.untried_inputs(saver, loader)]))
    return Judgement(
        verdict,
        reason,
        lost,
        found.max_abs_diff,
        found.first_difference,
        found.layer_differences,
        not_compared,
    )


def _losses(saver: ProbeReport, loader: ProbeReport, device: str, is_saturated: bool) -> Iterator[str]:
    yield from usage.interface_losses(saver, loader)
    yield from usage.training_mode_losses(saver, loader)
    if loader.error:
        yield f"training: it raises {loader.error.summary}"
    else:
        tolerance = TOLERANCES["float32" if saver.precision == "float32" else "half", device]
        yield from training_state.losses(saver.training, loader.training, tolerance, is_saturated)


def _unfinished(report: ProbeReport) -> Judgement:
    verdict = Verdict.TIMEOUT if report.ending.timed_out else Verdict.CRASH
    if report.is_outside_the_work:
        verdict = Verdict.ERROR
    return Judgement(verdict, f"the process {report.ending} during {report.stage}")


def _raised(report: ProbeReport) -> Judgement:
    if report.error is None or report.stage == "setup":
        cause = report.error.summary if report.error else "it left no predictions"
        return Judgement(Verdict.ERROR, f"the probe failed: {cause}")
    if report.error.type == "CannotRepair":
        return Judgement(Verdict.REFUSED, report.error.message)
    return Judgement(Verdict.FAIL, report.error.summary)
