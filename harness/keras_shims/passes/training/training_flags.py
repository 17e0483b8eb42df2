"""A call's own `training` argument binds in Keras 2 and from 3.16. In between it is overridden.

Those releases also write `training=False` into every call of a layer that has the argument. From 3.16 the
argument carries on to every later layer, until another call gives its own.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ...editing import Wiring, inline, replace_with_graph
from ...errors import CannotRepair
from ...form import Array, Call, Family, Layer, Saved, Target, Version, Weight
from ...layer_kinds import PORTABLE
from ..records import DECIDING, FOLLOWING, TRAINING_ONLY, Silent

_FLAG = "training"
_MODE_OF_HEIR = "the training mode of {}, which follows a call with training={}"
_NOISE_SETTINGS = ("rate", "stddev", "dropout", "recurrent_dropout")


@DECIDING.register(
    "carried-training",
    order=485,
    fault="A call has `training=True`, which may reach other layers in {keras} than it did in {saver}.",
    edit="gave their own `training` argument to the layers after a call with `training=True`",
    modes=["forced-training-carried-on"],
    silent=Silent.OTHER_RELEASES,
)
def contain_forced_training(saved: Saved, target: Target) -> bool:
    """From Keras 3.16, one call's `training=True` carries on to the layers after it.

    The pass tells those layers what the saver did. Where that is `training=False`, it holds in `fit` too,
    and is named as lost.
    """
    if not _binds(saved.version) or _carries(saved.version) == _carries(target.version):
        return False
    first = heir = _first_heir(saved.model, True)
    while heir is not None:
        if not heir.calls:
            raise CannotRepair(
                f"The layer {heir.name!r} follows a call with training=True in a Sequential model, "
                f"which Keras {target.version} treats differently.",
                f"Use Keras {saved.version}.",
            )
        for call in heir.calls:
            call.kwargs[_FLAG] = _carries(saved.version)
        if _carries(target.version):
            _lose(saved, _MODE_OF_HEIR.format(heir.name, True))
        heir = _first_heir(saved.model, True)
    return first is not None


@DECIDING.register(
    "forced-training",
    order=490,
    fault="A call has `training=True`, which {keras} may treat differently.",
    edit="kept the effect of a call with `training=True`",
    modes=["forced-training-overridden"],
    silent=Silent.OTHER_RELEASES,
    # Keras 3 also writes the flag for layers that ignore it, such as CenterCrop.
    is_forecast=lambda saved, target: any(_may_depend_on_it(layer) for layer, _ in _calls(saved.model, True)),
)
def keep_forced_training(saved: Saved, target: Target) -> bool:
    """The pass keeps what `training=True` does to predictions.

    Keras 3.0 to 3.15 override the flag. The pass normalizes by the batch with ops, or drops a flag that
    did not bind.
    """
    if _binds(saved.version) == _binds(target.version) or not _calls(saved.model, True):
        return False
    if _binds(target.version):
        for _, call in _calls(saved.model, True):
            del call.kwargs[_FLAG]
        return True
    while True:
        forced = [layer for layer, _ in _calls(saved.model, True) if _depends_on_it(layer)]
        if not forced:
            return True
        _keep_forced(saved, forced[0], target)


@TRAINING_ONLY.register(
    "forced-inference",
    order=40,
    fault="Its calls were saved with `training=False`, which may turn dropout off in `fit`.",
    edit="dropped each `training=False` that had no effect in the saver",
    modes=["dropout-off-in-training"],
)
def release_forced_inference(saved: Saved, target: Target) -> bool:
    """What `training=False` does to further training.

    Keras 3.0 to 3.15 write the flag into each call, and it binds in 3.16 and in Keras 2. From 3.16 it also
    turns off the dropout of later layers, such as a new head's on a frozen base.
    """
    calls = _calls(saved.model, False)
    heeded = [layer for layer, _ in calls if _depends_on_it(layer)]
    starts_to_carry = _carries(target.version) and not _carries(saved.version)
    is_carried = starts_to_carry and _first_heir(saved.model, False) is not None
    if not is_carried and (_binds(saved.version) == _binds(target.version) or not heeded):
        return False
    if not _binds(target.version):
        return _lose(
            saved, f"the training=False with which {heeded[0].name} is called, which `fit` overrides"
        )
    idle = [call for layer, call in calls if not (_binds(saved.version) and layer in heeded)]
    for call in idle:
        del call.kwargs[_FLAG]
    heir = _first_heir(saved.model, False)
    is_lost = heir is not None and _lose(saved, _MODE_OF_HEIR.format(heir.name, False))
    return is_lost or bool(idle)


@FOLLOWING.register(
    "frozen-batch-norm",
    order=115,
    fault="Its frozen BatchNormalization normalized by each batch in training, and will not in {keras}.",
    edit="noted that a frozen BatchNormalization trains differently",
    modes=["frozen-batch-norm-changed"],
    is_forecast=None,
)
def report_frozen_normalization(saved: Saved, target: Target) -> bool:
    """In standalone Keras a frozen BatchNormalization used each batch's statistics in training.

    No later release can do that without updating them too, so it is named as lost if the model was compiled.
    """
    if saved.training is None or saved.training.optimizer.family is not Family.STANDALONE:
        return False
    frozen = [inner for layer in saved.model.walk() if layer.frozen for inner in layer.walk()]
    names = [layer.name for layer in frozen if layer.kind == "BatchNormalization"]
    if names:
        saved.lost.append(f"the use of batch statistics in training by frozen layers such as {names[0]}")
    return bool(names)


def is_replaced(layer: Layer, saved: Saved, target: Target) -> bool:
    forced = layer.kind == "BatchNormalization" and bool(_calls(layer, True))
    return forced and _binds(saved.version) and not _binds(target.version)


def _lose(saved: Saved, what: str) -> bool:
    """Only a model that was compiled is taken to be trained further. Returns whether this one was."""
    if saved.training is not None:
        saved.lost.append(what)
    return saved.training is not None


def _binds(version: Version) -> bool:
    return not (3,) <= version < (3, 16)


def _carries(version: Version) -> bool:
    return version >= (3, 16)


def _first_heir(model: Layer, flag: bool) -> Layer | None:
    """The first layer that would heed `flag` only because a call before it, and not around it, has it."""
    carried = None
    enclosing: dict[Layer, bool] = {}
    for layer in model.walk():
        own = [call.kwargs[_FLAG] for call in layer.calls if isinstance(call.kwargs.get(_FLAG), bool)]
        if own:
            carried = own[-1]
            enclosing.update(dict.fromkeys(layer.walk(), own[-1]))
        elif carried is flag and enclosing.get(layer) is not flag and _depends_on_it(layer):
            return layer
    return None


def _calls(model: Layer, flag: bool) -> list[tuple[Layer, Call]]:
    return [(layer, call) for layer in model.walk() for call in layer.calls if call.kwargs.get(_FLAG) is flag]


def _depends_on_it(layer: Layer) -> bool:
    return any(
        (inner.kind == "BatchNormalization" and not inner.frozen)
        or inner.kind.startswith("Random")
        or any(inner.config.get(setting) for setting in _NOISE_SETTINGS)
        or not (inner.module or "keras").startswith(("keras", "tf_keras"))
        for inner in layer.walk()
    )


def _may_depend_on_it(layer: Layer) -> bool:
    is_known = all(inner.kind in PORTABLE or inner.graph is not None for inner in layer.walk())
    return _depends_on_it(layer) or not is_known


def _keep_forced(saved: Saved, layer: Layer, target: Target) -> None:
    is_always = all(call.kwargs.get(_FLAG) is True for call in layer.calls)
    if layer.graph is not None and is_always:
        for inner in inline(saved.model, layer):
            for call in inner.calls if _depends_on_it(inner) else ():
                call.kwargs.setdefault(_FLAG, True)
    elif layer.kind == "BatchNormalization" and is_always:
        _use_batch_statistics(saved.model, layer)
    else:
        raise CannotRepair(
            f"The layer {layer.name!r} is called with training=True, "
            f"which Keras {target.version} overrides in `predict`.",
            "Use Keras 3.16 or later.",
        )


def _use_batch_statistics(model: Layer, layer: Layer) -> None:
    """Ops normalize the batch, and the layer, with neutral statistics, only scales and shifts it."""
    (axis,) = np.ravel(layer.config.get("axis", -1)).tolist()
    epsilon, (channels,) = layer.config.get("epsilon", 1e-3), layer.weights[-1].value.shape
    layer.config["axis"] = -1
    layer.weights[-2:] = [_filled(channels, 0.0), _filled(channels, 1 - epsilon)]

    def wire(wiring: Wiring, call: Call) -> Any:
        def average(tensor: Any) -> Any:
            return wiring.op("mean", wiring.op("reshape", tensor, (-1, channels)), axis=0)

        tensor = wiring.op("moveaxis", call.args[0], axis, -1)
        centred = wiring.op("subtract", tensor, average(tensor))
        spread = wiring.op("sqrt", wiring.op("add", average(wiring.op("square", centred)), epsilon))
        return wiring.op("moveaxis", wiring.call(layer, wiring.op("divide", centred, spread)), -1, axis)

    replace_with_graph(model, layer, wire)


def _filled(size: int, value: float) -> Weight:
    return Weight(Array("neutral", (size,), lambda: np.full(size, value, "float32")), learned=False)
