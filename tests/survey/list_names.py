"""Runs in an environment, and writes Keras's own names, their arguments, and what else can be imported."""

import inspect
import itertools
import json
import pkgutil
import sys

from keras_probe.framework import import_keras

keras = import_keras()
SPACES = {
    "layers": ("layers", "layers.experimental", "layers.experimental.preprocessing"),
    "activations": ("activations",),
    "initializers": ("initializers", "initializations"),
    "regularizers": ("regularizers",),
    "constraints": ("constraints",),
    "losses": ("losses", "objectives"),
    "metrics": ("metrics",),
    "optimizers": ("optimizers", "optimizers.experimental", "optimizers.schedules"),
    "ops": ("ops", "ops.image", "ops.linalg"),
}


# From 2.6 to 2.12 the package `keras` is only the source, and what it exports is `tf.keras`.
is_exported_by_tensorflow = (2, 6) <= tuple(map(int, keras.__version__.split(".")[:2])) < (2, 13)
ROOTS = [sys.modules["tensorflow"].keras, keras] if is_exported_by_tensorflow else [keras]


def members(module, path):
    for name in path.split("."):
        module = getattr(module, name, None)
    for name in dir(module) if module else ():
        value = getattr(module, name, None)
        is_keras = str(getattr(value, "__module__", "")).startswith(("keras", "tf_keras", "tensorflow"))
        if callable(value) and is_keras and not name.startswith("_"):
            yield name, value


def arguments(value):
    if not inspect.isclass(value):
        return ["self"]
    parameters = inspect.signature(value.__init__).parameters.values()
    return ["self"] + [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def descendants(cls):
    for child in cls.__subclasses__():
        yield child
        yield from descendants(child)


found = {}
for space, paths in SPACES.items():
    for root, path in itertools.product(ROOTS, paths):
        for name, value in members(root, path):
            found.setdefault(f"{space}.{name}", arguments(value))
            if inspect.isclass(value):  # A file has the class's own name, and not its alias.
                found.setdefault(f"{space}.{value.__name__}", arguments(value))
for cls in descendants(keras.Operation) if hasattr(keras, "Operation") else ():
    if not issubclass(cls, keras.Layer):
        found[f"ops.{cls.__name__}"] = arguments(cls)
modules = [*sys.builtin_module_names, *(module.name for module in pkgutil.iter_modules())]
with open(sys.argv[1], "w") as file:
    json.dump({"keras": keras.__version__, "names": found, "modules": modules}, file)
