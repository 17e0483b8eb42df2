"""What in a config would run, or reach outside the file, when stock Keras loads it."""

import builtins
import re
from collections.abc import Iterator
from typing import Any

from . import keras_names
from .configs import Entry, entries_in
from .operations import only_computes, reaches_outside

_CLASSES = {
    "__lambda__": "holds Python bytecode",
    "TorchModuleWrapper": "holds a pickled PyTorch module",
    "TFSMLayer": "loads a SavedModel from a path",
    "KerasLayer": "loads a SavedModel from a path or an address",
}
# Where Keras keeps the things that a model is made of. Its other modules fetch, read and write.
_MODEL_MODULES = re.compile(
    r"(keras|tf_keras|tensorflow(\.python)?\.keras)(\.src)?"
    r"(\.(layers|models|engine|ops|activations|initializers|regularizers|constraints|losses|metrics|optimizers?"
    r"|optimizer_\w+|dtype_policies|mixed_precision|quantizers|random|trainers\.compile_utils|premade_models"
    r"|experimental|feature_column|legacy\.(layers|losses)|utils\.feature_space)(\.[a-z]\w*)*)?"
)
_OTHER_CLASSES = {
    "FeatureSpace",
    "LayerScale",
    "StochasticDepth",
    "CustomScaleLayer",
    "JaxLayer",
    "FlaxLayer",
}
_FUNCTION_SPACES = ("activations", "losses", "metrics", "ops", "initializers", "regularizers", "constraints")
_PLUMBING = ("get", "serialize", "deserialize")


def code_in(documents: list[Any]) -> list[str]:
    found = (f"{entry.title} {what}" for entry in entries_in(documents) for what in _what_runs(entry))
    return list(dict.fromkeys(found))


def _what_runs(entry: Entry) -> Iterator[str]:
    config = entry.config
    if entry.kind in _CLASSES:
        yield _CLASSES[entry.kind]
    # Lambda, and Keras 1's Merge, say so of each function that they hold.
    ways = [value for key, value in config.items() if key.endswith("_type")]
    if "lambda" in ways:
        yield _CLASSES["__lambda__"]
    elif "function" in ways and entry.kind in ("Lambda", "Merge"):
        yield "calls a function by its name"
    if isinstance(config.get("vocabulary"), str):
        yield f"reads its vocabulary from the path {config['vocabulary'][:200]!r}"
    if symbol := _tensorflow_symbol(entry):
        yield f"calls {symbol[:200]}, which can reach outside the model"
    if entry.module and (names := _unsafe_names(entry)):
        yield f"has Keras import {entry.module[:200]} and use its {names[0][:80]}"


def _tensorflow_symbol(entry: Entry) -> str | None:
    node = entry.config.get("node_def")
    if isinstance(node, dict):
        op = str(node.get("op"))
        return op if op == "PrintV2" or reaches_outside(op) else None
    if entry.kind in ("TFOpLambda", "SlicingOpLambda", "ClassMethod"):
        symbol = str(entry.config.get("cls_symbol" if entry.kind == "ClassMethod" else "function"))
        return None if only_computes(symbol) else f"tf.{symbol}"
    return None


def _unsafe_names(entry: Entry) -> list[str]:
    """Keras imports the module, and takes from it the name or else the registered name."""
    is_function = entry.kind == "function"
    name = entry.raw.get("config") if is_function else entry.raw.get("spec_name", entry.kind)
    names = [str(each) for each in (name, entry.raw.get("registered_name")) if each]
    if entry.module == "builtins":  # which is where Keras says that every function is from
        return [name for name in names if hasattr(builtins, name) and not _is_computation(name)]
    if not entry.is_from_keras:
        return names if keras_names.is_installed(entry.module.partition(".")[0]) else []
    if entry.kind == "__typespec__" and entry.module.startswith("tensorflow.python."):
        return [name for name in names if not name.endswith("Spec")]
    # A name such as `package>Name` is in no module.
    return [name for name in names if name.isidentifier() and not _is_model_part(entry.module, name)]


def _is_model_part(module: str, name: str) -> bool:
    if name in _OTHER_CLASSES or name == "function":
        return "__" not in module
    return bool(_MODEL_MODULES.fullmatch(module)) and (
        name.lstrip("_")[:1].isupper() or _is_computation(name)
    )


def _is_computation(name: str) -> bool:
    return name not in _PLUMBING and any(
        keras_names.has(f"{space}.{name}", None) for space in _FUNCTION_SPACES
    )
