"""Runs in an environment, and writes what each built-in layer and initializer takes and saves."""

import inspect
import json
import sys

from keras_probe.framework import import_keras

keras = import_keras()
REQUIRED = {
    **dict.fromkeys(
        ("units", "filters", "n", "input_dim", "output_dim", "key_dim", "head_dim", "pool_size"), 2
    ),
    **dict.fromkeys(("kernel_size", "num_heads", "axes", "num_query_heads", "num_key_value_heads"), 1),
    **dict.fromkeys(("rate", "stddev", "scale", "factor", "height_factor", "width_factor"), 0.1),
    **dict.fromkeys(("target_shape", "output_shape", "dims"), (1,)),
    **dict.fromkeys(("height", "width", "num_bins"), 4),
    "activation": "relu",
    "equation": "ab,bc->ac",
}


def describe(cls):
    parameters = list(inspect.signature(cls.__init__).parameters.values())[1:]
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    required = [p.name for p in named if p.default is p.empty]
    if not set(required) <= set(REQUIRED):
        return None
    try:
        config = cls(**{name: REQUIRED[name] for name in required}).get_config()
    except Exception:  # abstract, or in need of more than its signature says
        return None
    return {"takes": [p.name for p in named], "saves": config}


members = [item for module in (keras.layers, keras.initializers) for item in vars(module).values()]
classes = {cls.__name__: cls for cls in members if inspect.isclass(cls) and hasattr(cls, "get_config")}
found = {name: describe(cls) for name, cls in classes.items()}
with open(sys.argv[1], "w") as file:
    json.dump({name: facts for name, facts in found.items() if facts}, file, default=str)
