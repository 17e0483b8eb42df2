"""What is declined, because the model could come out predicting something else."""

from __future__ import annotations

from typing import Iterator

from ..errors import USE_THE_SAVER, CannotRepair
from ..form import Layer, Saved, Target
from ..layer_kinds import ACTIVATION_ARGUMENTS, CODE, KERAS_2_ACTIVATIONS, NO_CONFIG, PORTABLE, PYTHON_CODE
from ..nesting import objects_in
from .records import Finding

HOLDS_CODE, NO_EQUAL, CANNOT_REBUILD = "lambda-needs-repair", "no-equal", "cannot-rebuild"
_TRACE_IT = "Write a copy that holds no code with `keras-matrix fix --custom-objects FILE.py`."


def obstacles_to_rebuilding(saved: Saved, target: Target) -> Iterator[Finding]:
    """A refusal for each thing in the file that the neutral form cannot carry."""
    for layer in saved.model.walk():
        yield from _check_code(layer)
        yield from _check_safety(layer, target)
        if layer is not saved.model and (saved.version.major >= 3) != (target.version.major >= 3):
            yield from _check_portable(layer, target)
            yield from _check_activations(layer, target)
    graph = saved.model.graph
    if saved.obstacles:
        for cause in saved.obstacles:
            remedy = _TRACE_IT if cause in saved.untraced else saved.remedies.get(cause, USE_THE_SAVER)
            yield Finding(
                HOLDS_CODE if cause in saved.untraced else CANNOT_REBUILD,
                CannotRepair(cause, remedy),
                ["the model's class"] * (cause in saved.untraced),
            )
    elif graph and graph.sequential and not any(layer.kind == "InputLayer" for layer in graph.layers):
        refusal = CannotRepair(
            "The file does not record the shape of the model's input.",
            "Build the model in code and call its `load_weights`.",
        )
        yield Finding(CANNOT_REBUILD, refusal)
    elif saved.assets:
        cause = f"The file needs a repair, which cannot carry assets such as {saved.assets[0]}."
        yield Finding(CANNOT_REBUILD, CannotRepair(cause))


def _check_code(layer: Layer) -> Iterator[Finding]:
    if layer.kind in PYTHON_CODE or any(
        entry["class_name"] in PYTHON_CODE for entry in objects_in(layer.config)
    ):
        refusal = CannotRepair(
            f"The file needs a repair, and the layer {layer.name!r} holds Python code (a Lambda).",
            "Write a copy that holds no code with `keras-matrix fix`, or pass the function in "
            f"`custom_objects` under the name {layer.name!r}.",
        )
        yield Finding(HOLDS_CODE, refusal, [repr(layer.name)])
    elif NO_CONFIG in layer.config:
        refusal = CannotRepair(f"The layer {layer.name!r} is a {layer.kind} that saved no config.")
        yield Finding(CANNOT_REBUILD, refusal)


def _check_safety(layer: Layer, target: Target) -> Iterator[Finding]:
    """Early releases do not guard these classes themselves. One that the caller supplies is trusted."""
    kinds = {layer.kind, *(entry["class_name"] for entry in objects_in(layer.config))}
    for kind in sorted(kinds.intersection(CODE).difference(PYTHON_CODE, target.custom)):
        if target.safe_mode:
            refusal = CannotRepair(
                f"The {kind} in the layer {layer.name!r} {CODE[kind]}, which safe mode does not allow.",
                "If you trust the file, pass `safe_mode=False`.",
            )
            yield Finding(CANNOT_REBUILD, refusal, [kind])


def _check_portable(layer: Layer, target: Target) -> Iterator[Finding]:
    supplied = layer.kind in target.custom or layer.registered_name in target.custom
    if layer.graph is None and layer.kind not in PORTABLE | {"Op", *PYTHON_CODE} and not supplied:
        refusal = CannotRepair(
            f"The layer {layer.name!r} is a {layer.kind}, with no known equal in Keras {target.version}.",
            "If the class is your own, pass it in `custom_objects`; otherwise use the release that saved it.",
            as_ops=layer.kind,
        )
        yield Finding(NO_EQUAL, refusal, [layer.kind])


def _check_activations(layer: Layer, target: Target) -> Iterator[Finding]:
    """A name that Keras 2 lacked is the user's own function, even if Keras 3 now has one of that name."""
    for name in map(layer.config.get, ACTIVATION_ARGUMENTS):
        if (
            layer.kind in PORTABLE
            and isinstance(name, str)
            and name not in KERAS_2_ACTIVATIONS | target.custom
        ):
            refusal = CannotRepair(
                f"The layer {layer.name!r} uses the activation {name!r}, which is not one of Keras 2's.",
                "If it is your own, pass it in `custom_objects`; otherwise use the release that saved it.",
            )
            yield Finding(CANNOT_REBUILD, refusal, [name])
