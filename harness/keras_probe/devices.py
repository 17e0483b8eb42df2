"""Set the GPU up for comparable results, and report where a model's ops really ran."""

from __future__ import annotations

import collections
import ctypes
import glob
import os
import re
from pathlib import Path
from typing import Any


def prepare() -> dict[str, Any]:
    """Must come before the first op."""
    import tensorflow as tf

    settings = tf.config.experimental
    settings.enable_tensor_float_32_execution(False)  # TF32 keeps 10 bits of a float32's 23.
    gpus = tf.config.list_physical_devices("GPU")
    for gpu in gpus:
        settings.set_memory_growth(gpu, True)
    return {
        "gpus": [settings.get_device_details(gpu).get("device_name", gpu.name) for gpu in gpus],
        "tf32": settings.tensor_float_32_execution_enabled(),
        "memory_growth": all(settings.get_memory_growth(gpu) for gpu in gpus),
        "driver": _driver_version(),
        "cuda": _cuda_version(),
        "cudnn": _cudnn_version(),
    }


def placement(model: Any, batch: Any) -> dict[str, dict[str, int]]:
    """For each kind of device, how many of each op TensorFlow placed there in one forward pass.

    `predict` cannot say: on a GPU, Keras 3 hands it to XLA as one opaque computation.
    """
    import tensorflow as tf
    from tensorflow.python.eager import context

    forward = tf.function(lambda tensors: model(tensors, training=False), autograph=False)
    context.enable_run_metadata()
    try:
        forward(tf.nest.map_structure(tf.convert_to_tensor, batch))
        executed = context.export_run_metadata()
    finally:
        context.disable_run_metadata()
    counts: dict[str, dict[str, int]] = collections.defaultdict(collections.Counter)
    for function in executed.function_graphs:
        for node in (node for part in function.partition_graphs for node in part.node):
            counts[tf.DeviceSpec.from_string(node.device).device_type or "unknown"][node.op] += 1
    return counts


def _driver_version() -> str | None:
    path = Path("/proc/driver/nvidia/version")
    found = re.search(r"\s(\d{3}\.[\d.]+)\s", path.read_text()) if path.exists() else None
    return found.group(1) if found else None


def _cuda_version() -> str | None:
    """The runtime's own release. Some runtimes will not say without a driver."""
    path, version = _library("cudart"), ctypes.c_int()
    if path is None or ctypes.CDLL(path).cudaRuntimeGetVersion(ctypes.byref(version)) != 0:
        return None
    return f"{version.value // 1000}.{version.value % 1000 // 10}"


def _cudnn_version() -> str | None:
    path = _library("cudnn")
    if path is None:
        return None
    major_minor_patch = [ctypes.c_int() for _ in range(3)]
    for index, number in enumerate(major_minor_patch):
        ctypes.CDLL(path).cudnnGetProperty(index, ctypes.byref(number))
    return ".".join(str(number.value) for number in major_minor_patch)


def _library(name: str) -> str | None:
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    return min((path for folder in folders for path in glob.glob(f"{folder}/lib{name}.so.*")), default=None)
