"""The things a child process can be asked to do."""

from __future__ import annotations

import faulthandler
import os
import runpy
import sys
import tempfile
from pathlib import Path
from typing import Any, NoReturn

from . import cuda, devices, formats, framework, samples, saving, training
from .report import Report


def run_and_exit(job: dict[str, Any]) -> NoReturn:
    faulthandler.enable()
    report = Report(Path(job["outputs"]))
    if job["action"] == "libraries":
        os.environ.update(cuda.LOGGING)
    try:
        with report.stage("import"):
            keras = framework.import_keras()
        report.facts["environment"] = framework.describe(keras)
        if job["device"] != "cpu" and job["action"] != "libraries":
            report.facts["device"] = devices.prepare()
        report.record_warnings()
        framework.seed(keras)
        with formats.path_separator(job["separator"]):
            ACTIONS[job["action"]](keras, job, report)
    except BaseException as error:
        report.record_error(error)
    report.facts.update(finished=True, shims_imported="keras_shims" in sys.modules)
    report.write()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)  # TensorFlow's exit handlers are slow, and belong to the server.


def _load_stock(keras: Any, job: dict[str, Any], report: Report) -> None:
    with report.stage("load"):
        model = formats.load(keras, job["model"], _custom_objects(keras, job))
    _exercise(keras, model, job, report)


def _load_with_shims(keras: Any, job: dict[str, Any], report: Report) -> None:
    _exercise(keras, _repair(keras, job, report), job, report)


def _write_fixed_copy(keras: Any, job: dict[str, Any], report: Report) -> None:
    model = _repair(keras, job, report)
    with report.stage("save"):
        written = _shims().save_repaired(
            model, report.folder / "fixed", _custom_objects(keras, job), keras=keras
        )
    report.facts["model"] = os.path.basename(written)


def _repair(keras: Any, job: dict[str, Any], report: Report) -> Any:
    shims = _shims()
    path, architecture = formats.locate(job["model"])
    with report.stage("load"):
        repair = shims.repair(
            path,
            _custom_objects(keras, job),
            architecture=architecture,
            assume_backend=job.get("backend"),
            keras=keras,
        )
    report.facts.update(passes=list(repair.passes), lost=list(repair.lost))
    return repair.model


def _custom_objects(keras: Any, job: dict[str, Any]) -> dict[str, Any] | None:
    if "custom_objects" not in job:
        return None
    return dict(runpy.run_path(job["custom_objects"])["custom_objects"](keras))


def _shims() -> Any:
    # Their source is read-only, and would otherwise be compiled again for each cell.
    sys.pycache_prefix = os.path.join(tempfile.gettempdir(), "bytecode")
    import keras_shims

    return keras_shims


def _exercise(keras: Any, model: Any, job: dict[str, Any], report: Report) -> None:
    inputs = samples.read(Path(job["inputs"]))
    with report.stage("predict"):
        outputs = samples.predict(model, inputs)
    samples.write(report.folder / "outputs.npz", outputs)
    if "device" in report.facts:
        report.facts["device"]["ops"] = devices.placement(model, inputs)
    if "targets" in job and training.is_compiled(model):
        batch = samples.batch(inputs), samples.batch(samples.read(Path(job["targets"])))
        with report.stage("train"):
            report.facts["training"] = training.describe(keras, model, *batch)
            report.facts["training"]["next_step_is_finite"] = training.take_step(model, *batch)


ACTIONS = {
    "libraries": cuda.open_libraries,
    "save": saving.save_fixture,
    "stock": _load_stock,
    "shim": _load_with_shims,
    "fix": _write_fixed_copy,
}
