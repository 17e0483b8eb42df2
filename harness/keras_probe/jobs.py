"""The things a child process can be asked to do."""

from __future__ import annotations

import faulthandler
import json
import os
import runpy
import sys
import tempfile
from pathlib import Path
from typing import Any, NoReturn

from . import (
    app,
    backends,
    custom_objects,
    devices,
    examining,
    formats,
    framework,
    layers,
    reference,
    saving,
    successors,
    tracing,
    training,
)
from .backends import tensorflow_loader
from .feeding import Feed, as_tensors
from .reference.blame import blaming
from .report import Report


def run_and_exit(job: dict[str, Any]) -> NoReturn:
    run(job)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)  # TensorFlow's exit handlers are slow, and belong to the server.


def run(job: dict[str, Any]) -> None:
    faulthandler.enable()
    report = Report(Path(job["outputs"]))
    if job["action"] == "app":
        app.start(job, report)
    if job["action"] == "libraries":
        os.environ.update(tensorflow_loader.LOGGING)
    try:
        with report.stage("import"):
            keras = framework.import_keras()
        report.facts["environment"] = framework.describe(keras)
        if job["device"] != "cpu" and job["action"] != "libraries":
            report.facts["device"] = devices.prepare()
        report.record_warnings()
        framework.seed(keras)
        with formats.path_separator(job["separator"]), formats.openable(keras, job) as given:
            ACTIONS[job["action"]](keras, given, report)
    except BaseException as error:
        report.record_error(error)
    report.facts.update(finished=True, shims_imported="keras_shims" in sys.modules)
    report.write()


def _take_reference(keras: Any, job: dict[str, Any], report: Report) -> None:
    objects = _custom_objects(keras, job, report)
    with blaming(keras, report.folder):
        reference.take_reference(keras, job, objects, report)


def _trace(keras: Any, job: dict[str, Any], report: Report) -> None:
    tracing.trace_model(keras, job, _custom_objects(keras, job, report), report)


def _witness(keras: Any, job: dict[str, Any], report: Report) -> None:
    model, _ = reference.load_truly(keras, job, _custom_objects(keras, job, report), report)
    _exercise(keras, model, job, report)


def _load_stock(keras: Any, job: dict[str, Any], report: Report) -> None:
    objects = _custom_objects(keras, job, report)
    with report.stage("load"):
        if "lines" in job:
            model = _load_by_lines(keras, job, objects)
        else:
            model = formats.load(keras, job["model"], objects, **json.loads(job.get("arguments", "{}")))
    _exercise(keras, model, job, report)


def _load_by_lines(keras: Any, job: dict[str, Any], objects: dict[str, Any] | None) -> Any:
    """A treatment's file, or a recipe's few lines of an app."""
    with custom_objects.scope(keras, objects):
        model = runpy.run_path(job["lines"])["load"](keras, job["model"])
    if not layers.is_a(model, "Model", "Sequential"):
        raise TypeError(f"`load` must return a Keras model, and returned a {type(model).__name__}.")
    return model


def _examine_successor(keras: Any, job: dict[str, Any], report: Report) -> None:
    successors.examine(keras, job, _custom_objects(keras, job, report), report)


def _load_with_shims(keras: Any, job: dict[str, Any], report: Report) -> None:
    _exercise(keras, _repair(keras, job, _custom_objects(keras, job, report), report), job, report)


def _write_fixed_copy(keras: Any, job: dict[str, Any], report: Report) -> None:
    objects = _custom_objects(keras, job, report)
    model = _repair(keras, job, objects, report)
    with report.stage("save"):
        stem, suffix = report.folder / "fixed", job.get("suffix")
        written = _shims().save_repaired(model, stem, objects, keras=keras, suffix=suffix)
    report.facts["model"] = os.path.basename(written)


def _repair(keras: Any, job: dict[str, Any], objects: dict[str, Any] | None, report: Report) -> Any:
    shims = _shims()
    path, architecture = formats.locate(job["model"])
    with report.stage("load"):
        options = {"assume_backend": job.get("backend"), "keras": keras, "traces": job.get("traces")}
        repair = shims.repair(path, objects, architecture=architecture, **options)
    report.facts.update(passes=repair.passes, lost=repair.lost, lifted=repair.lifted)
    return repair.model


def _custom_objects(keras: Any, job: dict[str, Any], report: Report) -> dict[str, Any] | None:
    if "custom_objects" not in job:
        return None
    with report.stage("custom-objects"):
        objects = custom_objects.read(keras, job["custom_objects"])
    report.facts["custom_objects"] = sorted(map(str, objects))
    return objects


def _shims() -> Any:
    # Their source is read-only, and would otherwise be compiled again for each cell.
    sys.pycache_prefix = os.path.join(tempfile.gettempdir(), "bytecode")
    import keras_shims

    return keras_shims


def _exercise(keras: Any, model: Any, job: dict[str, Any], report: Report) -> None:
    if "inputs" not in job:
        return
    feed = Feed.read(Path(job["inputs"]))
    examining.examine_loaded(keras, model, feed, report)
    inputs = feed.arranged(model, "inputs", feed.first_batch())
    if "device" in report.facts:
        report.facts["device"]["ops"] = backends.current().placement(model, as_tensors(inputs))
    if "targets" in job and training.is_compiled(model):
        targets = Feed.read(Path(job["targets"]))
        batch = inputs, targets.arranged(model, "outputs", targets.first_batch())
        with report.stage("train"):
            report.facts["training"] = training.describe(keras, model, *batch)
            finite = training.take_step(model, *batch, feed.batch_size)
            report.facts["training"]["next_step_is_finite"] = finite


ACTIONS = {
    "libraries": devices.open_libraries,
    "save": saving.save_fixture,
    "reference": _take_reference,
    "trace": _trace,
    "witness": _witness,
    "stock": _load_stock,
    "shim": _load_with_shims,
    "fix": _write_fixed_copy,
    "successor": _examine_successor,
}
