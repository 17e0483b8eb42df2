"""What is declined, because the model could come out predicting something else."""

from __future__ import annotations

from ..errors import CannotRepair
from ..form import Layer, Saved, Target
from ..layer_kinds import ACTIVATION_ARGUMENTS, KERAS_2_ACTIVATIONS, PORTABLE
from ..nesting import objects_in

_CODE = ("Lambda", "__lambda__")


def check_rebuildable(saved: Saved, target: Target) -> None:
    """Refuses a file that needs a repair and holds something that the neutral form cannot carry."""
    for layer in saved.model.walk():
        _check_code(layer)
        if layer is not saved.model and (saved.version.major >= 3) != (target.version.major >= 3):
            _check_portable(layer, target)
            _check_activations(layer, target)
    if saved.obstacles:
        raise CannotRepair(saved.obstacles[0])
    graph = saved.model.graph
    if (
        graph is not None
        and graph.sequential
        and not any(layer.kind == "InputLayer" for layer in graph.layers)
    ):
        raise CannotRepair(
            "The file does not record the shape of the model's input.",
            "Build the model in code and call its `load_weights`.",
        )
    if saved.assets:
        raise CannotRepair(f"The file needs a repair, which cannot carry assets such as {saved.assets[0]}.")


def holds_code(layer: Layer) -> bool:
    return layer.kind in _CODE or any(entry["class_name"] in _CODE for entry in objects_in(layer.config))


def _check_code(layer: Layer) -> None:
    if holds_code(layer):
        raise CannotRepair(
            f"The file needs a repair, and the layer {layer.name!r} holds Python code (a Lambda).",
            "Build the model in code and call its `load_weights`, or use the Keras release that saved it.",
        )


def _check_portable(layer: Layer, target: Target) -> None:
    supplied = layer.kind in target.custom or layer.registered_name in target.custom
    if layer.graph is None and layer.kind not in PORTABLE | {"Op"} and not supplied:
        raise CannotRepair(
            f"The layer {layer.name!r} is a {layer.kind}, with no known equal in Keras {target.version}.",
            "If the class is your own, pass it in `custom_objects`. Otherwise use the release that saved it.",
        )


def _check_activations(layer: Layer, target: Target) -> None:
    """A name that Keras 2 lacked is the user's own function, even if Keras 3 now has one of that name."""
    for name in map(layer.config.get, ACTIVATION_ARGUMENTS):
        if (
            layer.kind in PORTABLE
            and isinstance(name, str)
            and name not in KERAS_2_ACTIVATIONS | target.custom
        ):
            raise CannotRepair(
                f"The layer {layer.name!r} uses the activation {name!r}, which is not one of Keras 2's.",
                "If it is your own, pass it in `custom_objects`. Otherwise use the release that saved it.",
            )
