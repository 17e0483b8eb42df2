"""Turn a recipe into a fixture: build, unsettle the weights, train, predict, and only then save."""

from __future__ import annotations

import runpy
from typing import Any

import numpy as np

from . import formats, framework, samples, training
from .report import Report


def save_fixture(keras: Any, job: dict[str, Any], report: Report) -> None:
    rng = np.random.RandomState(framework.SEED)
    with report.stage("build"):
        recipe = runpy.run_path(job["recipe"])
        model = recipe["build"](keras)
        _unsettle_weights(model, rng)
        inputs = samples.draw_inputs(model, rng, recipe.get("TOKENS"))
        if training.is_compiled(model):
            targets = samples.draw_targets(samples.predict(model, inputs), rng)
            batch = samples.batch(inputs), samples.batch(targets)
            for _ in range(recipe.get("STEPS", 2)):
                model.train_on_batch(*batch)
            samples.write(report.folder / "targets.npz", targets)
            report.facts["training"] = training.describe(keras, model, *batch)
        samples.write(report.folder / "inputs.npz", inputs)
        samples.write(report.folder / "outputs.npz", samples.predict(model, inputs))
    with report.stage("save"):
        report.facts["model"] = formats.save(model, job["format"], report.folder)
        report.facts["architecture"] = model.to_json()


def _unsettle_weights(model: Any, rng: Any) -> None:
    """Move every weight off its default, so that a loader that skips one predicts differently."""
    for layer in _leaf_layers(model):
        values = layer.get_weights()
        if values:
            layer.set_weights([_moved(w.name, value, rng) for w, value in zip(layer.weights, values)])
        if hasattr(layer, "finalize_state"):
            layer.finalize_state()  # Normalization computes with copies of its weights.


def _leaf_layers(layer: Any) -> list[Any]:
    if not hasattr(layer, "layers"):
        return [layer]
    return [leaf for child in layer.layers for leaf in _leaf_layers(child)]


def _moved(name: str, value: Any, rng: Any) -> Any:
    value = np.asarray(value)
    if value.dtype.kind != "f":
        return value
    if "variance" in name:
        return value * rng.uniform(0.5, 1.5, value.shape)
    return value + rng.normal(0, 0.3 * (value.std() or 0.3), value.shape)
