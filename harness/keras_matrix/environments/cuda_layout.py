"""Gather a layer's CUDA files under ``cuda/``, where TensorFlow and XLA look for a toolkit.

TensorFlow's own search path has missed some of NVIDIA's wheels in several releases (2.16.1, 2.21.0),
and it then falls back to the CPU without an error.
"""

import os
from pathlib import Path

FOLDER = "cuda"

# Where each kind of file goes, and where NVIDIA's wheels and conda-forge's packages put it.
LINKS = {
    "lib64": ["lib/python*/site-packages/nvidia/*/lib/*.so*", "lib/libcu*.so*", "lib/libnv*.so*"],
    "bin": ["lib/python*/site-packages/nvidia/*/bin/*"],
    "nvvm/libdevice": ["lib/python*/site-packages/nvidia/*/nvvm/libdevice/*.bc", "lib/libdevice*.bc"],
}


def link_cuda(tree: Path) -> None:
    if not any(tree.glob("lib/libcudart.so*")) and not any(tree.glob("lib/python*/site-packages/nvidia")):
        return
    for place, patterns in LINKS.items():
        folder = tree / FOLDER / place
        files = {path.name: path for pattern in patterns for path in tree.glob(pattern) if path.is_file()}
        folder.mkdir(parents=True)
        for name, path in files.items():
            (folder / name).symlink_to(os.path.relpath(path, folder))
