"""What one back end cannot do at all."""

from __future__ import annotations

from typing import Any

from ...errors import CannotRepair
from ...form import Graph, Layer, Saved, Target, Version
from ...functions.toolkit import listed
from ...layer_kinds import is_users
from ...nesting import refs_in
from ...readers.common.training import TORCH_OPTIMIZER
from ..preprocessing.finding import built_in
from ..records import DECIDING, TRAINING_ONLY, Silent
from .ways import JAX, TENSORFLOW, TORCH, kind_of

_NEED_TENSORFLOW = {"Hashing", "IntegerLookup", "StringLookup", "TextVectorization"}
_NEED_TENSORFLOW |= {"FeatureSpace", "HashedCrossing", "TFSMLayer"}
_TABLES = {"CategoryEncoding", "Embedding", "one_hot"}
_REARRANGING = {"Flatten", "Identity", "Reshape", "expand_dims", "get_item", "reshape", "squeeze"}


@DECIDING.register(
    "needs-tensorflow",
    order=6,
    fault="Some of its layers are written in TensorFlow, which is not installed.",
    modes=["needs-tensorflow"],
    is_certain=True,
)
def check_tensorflow(saved: Saved, target: Target) -> bool:
    """The layers for text, lookups and hashing exist only in TensorFlow, so each of them is named."""
    needy = [f"the {layer.kind} {layer.name!r}" for layer in built_in(saved, target, _NEED_TENSORFLOW)]
    if needy and not target.has_tensorflow:
        raise CannotRepair(
            f"The model needs TensorFlow for {', '.join(needy)}, and only {target.backend} is installed.",
            "Run it on TensorFlow, or do that preprocessing before the model.",
        )
    return False


@DECIDING.register(
    "jax-stateful",
    order=7,
    fault="It has a stateful layer, whose state `predict` forgets on JAX.",
    is_certain=True,
    modes=["jax-forgets-state"],
    silent=Silent.OTHER_RELEASES,
)
def check_state(saved: Saved, target: Target) -> bool:
    """On JAX each batch of `predict` starts from the same state, so a move to or from JAX is refused."""
    for layer in saved.model.walk() if (saved.backend == JAX) != (target.backend == JAX) else ():
        if layer.config.get("stateful"):
            raise CannotRepair(
                f"The layer {layer.name!r} is stateful, and on JAX alone `predict` forgets the state between "
                "batches.",
                'Stay on the back end that trained it; if that is JAX, pass `assume_backend="jax"`.',
            )
    return False


@DECIDING.register(
    "backward-slice",
    order=315,
    fault="It takes a slice with a negative step, which torch cannot.",
    edit="flipped an axis in the place of a slice with a negative step",
    modes=["torch-backward-slice"],
    is_certain=True,
)
def has_backward_slice(saved: Saved, target: Target) -> bool:
    """`x[..., ::-1]` is how RGB becomes BGR. A rebuild takes such a slice with `flip` or `take`."""
    calls = [call for layer in saved.model.walk() if kind_of(layer) == "get_item" for call in layer.calls]
    indices = [
        index for call in calls for key in [*call.args[1:], *call.kwargs.values()] for index in listed(key)
    ]
    return target.backend == TORCH and any(map(_is_backward, indices))


def _is_backward(index: Any) -> bool:
    step = index.get("config", index).get("step") if isinstance(index, dict) else None
    return isinstance(step, int) and step < 0


@DECIDING.register(
    "synchronized",
    order=245,
    fault="A batch normalization is `synchronized`, which Keras allows only on TensorFlow.",
    edit="stopped a batch normalization from sharing its statistics between devices",
    modes=["synchronized-needs-tensorflow"],
    is_certain=True,
)
def drop_synchronizing(saved: Saved, target: Target) -> bool:
    """It matters only in training on several devices, and that is named as lost."""
    layers = built_in(saved, target, {"BatchNormalization"}) if target.backend != TENSORFLOW else []
    layers = [layer for layer in layers if layer.config.pop("synchronized", False)]
    saved.lost += [f"the sharing of {layer.name!r}'s statistics between devices" for layer in layers]
    return bool(layers)


@DECIDING.register(
    "wide-integers",
    order=316,
    fault="It has an input of 64-bit whole numbers, which {keras} may cut to 32 on this back end.",
    modes=["integers-cut-to-32-bits"],
    silent=Silent.OTHER_RELEASES,
)
def check_wide_integers(saved: Saved, target: Target) -> bool:
    """An input that picks rows of a table is small. Any other may hold timestamps or ids, and is refused."""
    if _cuts(saved.backend, saved.version) == _cuts(target.backend, target.version):
        return False
    for graph in filter(None, (layer.graph for layer in saved.model.walk())):
        for layer in graph.layers:
            is_wide = layer.kind == "InputLayer" and layer.config.get("dtype") in ("int64", "uint64")
            if is_wide and not _is_an_index(layer, graph, target):
                raise CannotRepair(
                    f"The input {layer.name!r} takes whole numbers of 64 bits, which JAX cuts to 32, and "
                    "torch from Keras 3.16.",
                    "Stay on the back end and the release that trained it, or save it with an int32 input "
                    "if the values are all below two thousand million.",
                )
    return False


def _is_an_index(source: Layer, graph: Graph, target: Target) -> bool:
    """A user's own layer is taken to be a table too, as those that embed a token and its position are."""
    after = graph.layers.index(source) + 1
    users = [
        layer
        for layer in graph.layers
        if any(ref.layer == source.name for call in layer.calls for ref in refs_in([call.args, call.kwargs]))
    ]
    return any(
        _is_an_index(user, graph, target)
        if kind_of(user) in _REARRANGING
        else any(
            kind_of(one) in _TABLES or one.code or is_users(one) or one.kind in target.custom
            for one in user.walk()
        )
        for user in (graph.layers[after : after + 1] if graph.sequential else users)
    )


def _cuts(backend: str | None, version: Version) -> bool:
    return backend == JAX or (backend == TORCH and version >= (3, 16))


@TRAINING_ONLY.register(
    "torch-optimizer",
    order=35,
    fault="Its optimizer was saved under a module that imports torch, which may not be installed.",
    edit="took the optimizer's class from this Keras, and not from its module for torch",
    modes=["optimizer-needs-torch"],
)
def has_torch_optimizer(saved: Saved, target: Target) -> bool:
    """A rebuild finds the optimizer by its name alone."""
    return TORCH_OPTIMIZER in saved.quirks and target.backend != TORCH


@DECIDING.register(
    "torch-compiling",
    order=317,
    fault="It was saved with `jit_compile=True`, with which torch may need a C++ compiler to predict.",
    edit="left `jit_compile` to the back end",
    modes=["torch-needs-a-compiler"],
)
def drop_compiling(saved: Saved, target: Target) -> bool:
    """JAX turns it on by default, and so does TensorFlow on a GPU. It changes only the speed."""
    is_moved = target.backend == TORCH and saved.backend != TORCH
    if is_moved and saved.training and saved.training.settings.get("jit_compile") is True:
        saved.training.settings["jit_compile"] = "auto"
        return True
    return False
