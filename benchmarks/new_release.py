"""One more Keras release on an installed TensorFlow: locking it, downloading it and building it."""

from pathlib import Path

import yaml

from keras_matrix.environments.layers import Layer
from keras_matrix.environments.locking import Locker
from keras_matrix.project.matrix_file import Project
from keras_matrix.runtimes.engine import engine, has_image
from keras_matrix.runtimes.images import tag_of
from keras_matrix.system.cache import Cache
from keras_matrix.system.progress import Progress

from .measuring import KERAS_MATRIX, Figure, timed, usable_runtimes

# The second is in no built-in environment.
ENVIRONMENTS = {
    "installed": {"stack": "tf2.19", "keras": "3.10.0"},
    "added": {"stack": "tf2.19", "keras": "3.9.0"},
}


def measure(scratch: Path) -> list[Figure]:
    return [_add(runtime, scratch / runtime) for runtime in usable_runtimes()]


def _add(runtime: str, folder: Path) -> Figure:
    folder.mkdir()
    config = {"schema": 1, "environments": ENVIRONMENTS, "profiles": {}}
    (folder / "matrix.yaml").write_text(yaml.safe_dump(config))
    timed([*KERAS_MATRIX, "build", "installed", "--runtime", runtime], folder)
    seconds = timed([*KERAS_MATRIX, "lock", "added"], folder).seconds
    cache = Cache.from_settings()
    layer = Locker(Project(folder / "matrix.yaml"), cache, Progress()).lock("added").top
    _remove(runtime, layer, cache)
    before = set(cache.root.glob("*/*"))
    seconds += timed([*KERAS_MATRIX, "build", "added", "--runtime", runtime], folder).seconds
    files = [path for entry in set(cache.root.glob("*/*")) - before for path in entry.rglob("*")]
    size = sum(path.lstat().st_blocks * 512 for path in files)
    if runtime == "docker":
        with engine("Docker could not size an image") as client:
            stack, added = (client.api.inspect_image(tag_of(one))["Size"] for one in layer.chain[1:])
        size += added - stack
    _remove(runtime, layer, cache)
    return Figure(
        f"One more Keras release ({runtime})",
        f"{seconds:.1f} s and {size / 1e6:.0f} MB",
        "15 s and 100 MB",
        seconds < 15 and size < 100e6,
    )


def _remove(runtime: str, layer: Layer, cache: Cache) -> None:
    if runtime == "local":
        cache.discard(cache.root / "layers" / layer.key)
        return
    with engine("Docker could not remove an image") as client:
        if has_image(client, tag_of(layer)):
            client.api.remove_image(client.api.inspect_image(tag_of(layer))["Id"], force=True)
