"""A layer's files, laid out as under /usr/local. Both runtimes are made from these trees."""

import re
import shutil
from functools import partial
from importlib.metadata import distributions
from pathlib import Path

from packaging.utils import canonicalize_name

from ..system.cache import Cache
from ..system.host import cores
from ..system.processes import in_parallel, run_tool
from ..system.progress import Progress
from . import conda, pypi
from .cuda_layout import link_cuda
from .layers import BACKEND_VARIABLES, Layer, LayerKind, backend_in

# Under site-packages. The scripts name this host's paths, and the C++ headers are most of TensorFlow's
# files yet serve only to compile custom ops.
LEFT_OUT = ("bin", "tensorflow/include", "tensorflow_core/include")

# Folders that loading a model imports little or nothing from. Without bytecode they work all the same.
NOT_COMPILED = "test tests idlelib lib2to3 pip setuptools tensorboard tensorflow_estimator"

# One core's share of the files. Some are for other Pythons and do not compile; that is no failure.
COMPILE = """
import compileall, gc, os, sys
tree, prefix, subfolder, skipped, share, shares = sys.argv[1:]
gc.disable()
paths = []
for parent, folders, names in os.walk(os.path.join(tree, subfolder)):
    folders[:] = set(folders) - set(skipped.split())
    paths += [os.path.join(parent, name) for name in names if name.endswith(".py")]
for path in sorted(paths)[int(share) :: int(shares)]:
    compileall.compile_file(path, prefix + os.path.dirname(path)[len(tree) :], quiet=2)
"""


def folder_of(layer: Layer, cache: Cache) -> Path:
    """Where the cache has it, or will have it."""
    return cache.root / "layers" / layer.key


def cached_tree(layer: Layer, cache: Cache, progress: Progress) -> Path:
    return cache.ensure("layers", layer.key, lambda folder: install(layer, folder, cache, progress))


def interpreter(layer: Layer, cache: Cache, progress: Progress) -> Path:
    return cached_tree(layer.chain[0], cache, progress) / "bin" / "python"


def pins_within(python: Layer, cache: Cache, progress: Progress) -> str:
    """The Python packages that conda-forge put beside the interpreter, by the names that an index has."""
    found = distributions(path=[str(cached_tree(python, cache, progress) / python.site_packages)])
    return "".join(sorted(f"{canonicalize_name(one.name)}=={one.version}\n" for one in found))


def install(layer: Layer, folder: Path, cache: Cache, progress: Progress) -> None:
    if size := _usual_size(layer):
        progress.say(f"Downloading {layer.title}. That is needed only once, and takes {size} of disk.")
    if layer.kind is LayerKind.PYTHON:
        with progress.step(f"Installing {layer.title}"):
            conda.install(layer.pins, folder, cache)
            shutil.rmtree(folder / "conda-meta")  # It records the channel's address, credentials and all.
            _compile(folder / "bin" / "python", folder, f"lib/python{layer.python}")
            link_cuda(folder)
        return
    python = interpreter(layer, cache, progress)
    with progress.step(f"Installing {layer.title}"):
        pypi.install(layer.title, layer.pins, folder / layer.site_packages, python, cache)
        for name in LEFT_OUT:
            shutil.rmtree(folder / layer.site_packages / name, ignore_errors=True)
        _compile(python, folder, layer.site_packages)
        link_cuda(folder)


def _usual_size(layer: Layer) -> str | None:
    """Of a layer that is large. Locks hold no sizes, so these are the ranges of the built-in stacks."""
    if re.search(r"(?m)^nvidia-cudnn|\bcudnn\b", layer.pins):
        return "up to 8 GB"
    has_backend = any(backend_in(layer.pins, backend) for backend in BACKEND_VARIABLES)
    return "about 0.5 to 2 GB" if has_backend else None


def _compile(python: Path, tree: Path, subfolder: str) -> None:
    """Bytecode makes TensorFlow's import three times faster, and a read-only image cannot write its own."""
    command = list(map(str, [python, "-I", "-B", "-c", COMPILE, tree, conda.PREFIX, subfolder, NOT_COMPILED]))
    failure, shares = f"Could not compile {subfolder}. Check the free disk space.", cores()
    commands = ([*command, str(share), str(shares)] for share in range(shares))
    in_parallel(partial(run_tool, failure=failure), commands, shares)
