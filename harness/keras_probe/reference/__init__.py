"""Make a user's model a fixture: load it with the Keras that saved it, choose inputs, and predict."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from .. import formats, framework, pickles, samples, saving
from ..feeding import Feed
from ..report import Report
from . import choosing, given, loading, measures, stored_weights, targets


def take_reference(keras: Any, job: dict[str, Any], objects: dict[str, Any] | None, report: Report) -> None:
    notes: list[str] = report.facts.setdefault("notes", [])
    rng = np.random.RandomState(framework.SEED)
    with report.stage("load"):
        model = loading.load(keras, job["model"], objects, notes)
    architecture = report.facts["architecture"] = saving.architecture(model)
    tolerance = measures.tolerance(architecture)
    with report.stage("inputs"):
        if "inputs" in job:
            feed = given.read(model, Path(job["inputs"]), notes)
        else:
            feed = choosing.choose(model, rng, tolerance, report)
    with report.stage("predict"):
        outputs, again = feed.predict(model), feed.predict(model)
    feed.write(report.folder / "inputs.npz")
    samples.write(report.folder / "outputs.npz", outputs)
    if pickles.is_pickle(job["model"]):
        with report.stage("save"):
            report.facts["model"] = formats.save(keras, model, job["format"], report.folder)
        skipped = None
    else:
        skipped = stored_weights.doubt(keras, model, formats.locate(job["model"])[0])
    report.facts["doubt"] = skipped or _randomness(outputs, again, tolerance) or _sameness(feed)
    with report.stage("train"):  # Last, since it changes the weights.
        targets.record_training(keras, model, feed, outputs, rng, report)


def _randomness(outputs: list[Any], again: list[Any], tolerance: float) -> str | None:
    if measures.distance(outputs, again) <= tolerance:
        return None
    return (
        "the model is random at inference: it predicted twice from the same inputs, and the two differ "
        "(look for sampling, or for dropout or noise called with `training=True`)"
    )


def _sameness(feed: Feed) -> str | None:
    if any((array != array[:1]).any() for array in feed.arrays):
        return None
    return "every row of the inputs is the same, so a constant output would pass; give several that differ"
