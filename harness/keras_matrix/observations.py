"""Observations: what happened when a fixture met a loader, taken by the probe and kept in the cache."""

import errno
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .arrays import Arrays, read_arrays
from .cache import Cache
from .errors import InfrastructureError
from .facts import Report
from .fixtures import Fixture
from .probe import Probe, copy_plain
from .sealed import seal, verified_digest

OUTPUTS = "outputs.npz"
REPORT = "report.json"


@dataclass(frozen=True)
class Observation:
    report: Report
    outputs: Arrays | None = None


def observe(
    probe: Probe, fixture: Fixture, treatment: str, timeout: float, fixed_copy: Path | None = None
) -> Observation:
    provenance = fixture.provenance()
    files = {"model": fixture.folder / provenance.file_for(treatment), **fixture.companions()}
    backend = provenance.backend  # Some files do not record it, and the shims are then told.
    if treatment != "fix":
        return _load(probe, treatment, files, timeout, backend=backend)
    wanted = {"suffix": fixed_copy.suffix} if fixed_copy else {}
    with probe.job("fix", files, timeout, backend=backend, **wanted) as (repair, outputs):
        if repair.model is None or not repair.finished:
            return Observation(sound(repair))
        written = outputs / Path(repair.model).name
        if fixed_copy:  # Taken out of the model's reach first, so that the bytes proven are the bytes kept.
            copy_plain(written, fixed_copy)
        loaded = _load(probe, "stock", files | {"model": fixed_copy or written}, timeout)
    if loaded.report.shims_imported:
        raise InfrastructureError("The fixed copy was loaded with the shims imported, which proves nothing.")
    both = {
        "passes": repair.passes,
        "lost": repair.lost,
        "warnings": repair.warnings + loaded.report.warnings,
        "log": f"--- writing the fixed copy\n{repair.log}--- loading it, stock\n{loaded.report.log}",
    }
    return Observation(loaded.report.model_copy(update=both), loaded.outputs)


def _load(probe: Probe, action: str, files: dict[str, Path], timeout: float, **settings: str) -> Observation:
    with probe.job(action, files, timeout, **settings) as (report, outputs):
        predicted = sound(report).finished and (report.error is None or report.stage == "train")
        if not predicted:
            return Observation(report)
        return Observation(report, read_arrays(outputs / OUTPUTS) if "inputs" in files else [])


def sound(report: Report) -> Report:
    """A full disk can surface anywhere in a cell, and is never the model's doing."""
    if report.error and f"errno {errno.ENOSPC}" in report.error.message.lower().replace(" = ", " "):
        raise InfrastructureError(f"The disk is full. Free some space, or run `clean`.\n{report.log}")
    return report


@dataclass(frozen=True)
class ObservationStore:
    cache: Cache

    def find(self, key: str) -> Observation | None:
        entry = self.cache.section("observations") / key
        if not verified_digest(entry):
            return None
        outputs = read_arrays(entry / OUTPUTS) if (entry / OUTPUTS).exists() else None
        return Observation(Report.model_validate_json((entry / REPORT).read_bytes()), outputs)

    def keep(self, key: str, observation: Observation) -> None:
        entry = self.cache.section("observations") / key
        shutil.rmtree(entry, ignore_errors=True)
        with self.cache.publishing(entry) as draft:
            (draft / REPORT).write_text(observation.report.model_dump_json(), encoding="utf-8")
            if observation.outputs is not None:
                np.savez(draft / OUTPUTS, *observation.outputs)
            seal(draft)
