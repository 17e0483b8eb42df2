"""The environment's TensorFlow and Keras: importing, seeding and describing them."""

from __future__ import annotations

import platform
import random
from typing import Any

SEED = 1337


def import_keras() -> Any:
    import tensorflow  # noqa: F401, I001  First, as in an app: its import prints the start-up noise.
    import keras

    return keras


def seed(keras: Any) -> None:
    import numpy as np
    import tensorflow as tf

    random.seed(SEED)
    np.random.seed(SEED)
    if hasattr(keras.utils, "set_random_seed"):
        keras.utils.set_random_seed(SEED)
    else:
        tf.compat.v1.set_random_seed(SEED)


def describe(keras: Any) -> dict[str, Any]:
    import tensorflow as tf

    return {
        "python": platform.python_version(),
        "tensorflow": tf.__version__,
        "keras": keras.__version__,
        "cuda_build": bool(tf.test.is_built_with_cuda()),
    }
