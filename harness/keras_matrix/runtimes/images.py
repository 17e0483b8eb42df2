"""The images that `build` makes: one for each stack, and a small layer on that for each Keras.

Files are installed on the host and then sent to the engine. Builds therefore use the user's index, proxy
and CA settings as they are, and none of those can end up in an image.
"""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any

from ..environments import trees
from ..environments.conda import PREFIX
from ..environments.layers import Layer, LockedEnvironment
from ..project.locations import BUILTIN
from ..system import manifest
from ..system.cache import Cache, digest
from ..system.processes import in_background
from ..system.progress import Progress
from .base_image import files_of_base
from .engine import IMAGE_LABEL, engine, has_image, repository
from .image_requests import build_image, import_image
from .image_uses import note_use
from .sandbox import NOBODY
from .tar_stream import Archive

DOCKERFILE = BUILTIN / "images" / "Dockerfile"
SETTINGS = [
    f"ENV PATH={PREFIX}/bin:{PREFIX}/cuda/bin:/usr/bin:/bin",
    f"ENV LD_LIBRARY_PATH={PREFIX}/cuda/lib64",
    "ENV HOME=/tmp",
    "ENV LANG=C.UTF-8",
    f"USER {NOBODY}",
    'CMD ["python"]',
]
RECIPE = digest(SETTINGS, DOCKERFILE.read_text())
ROOT = PREFIX.lstrip("/")


def tag_of(layer: Layer) -> str:
    return f"{repository()}:layer-{digest(RECIPE, layer.key)}"


def is_built(environment: LockedEnvironment) -> bool:
    with engine("Docker could not list its images") as client:
        return has_image(client, tag_of(environment.top))


def ensure_environment(environment: LockedEnvironment, cache: Cache, progress: Progress) -> None:
    _, stack, keras = environment.top.chain
    _ensure(tag_of(keras), cache, lambda: _add_keras(keras, stack, cache, progress))
    note_use(cache, tag_of(stack), tag_of(keras))
    with engine("Docker could not tag an image") as client:
        client.api.tag(tag_of(keras), repository(), environment.name.replace("+", "_"))


def _ensure(tag: str, cache: Cache, build: Callable[[], None]) -> None:
    with cache.lock(f"image-{digest(tag)}"), engine("Docker could not list its images") as client:
        if not has_image(client, tag):
            build()


@contextlib.contextmanager
def _installing(layer: Layer, cache: Cache, progress: Progress) -> Iterator[tuple[Path, Future[Any]]]:
    """Its folder, and the work of filling it, which goes on beside the block.

    A layer that no run has put in the cache is installed in a scratch folder, so that it is not kept twice.
    """
    if (cached := trees.folder_of(layer, cache)).exists():
        yield cached, in_background(lambda: trees.cached_tree(layer, cache, progress))
        return
    with cache.scratch() as tree:
        installed = in_background(lambda: trees.install(layer, tree, cache, progress))
        try:
            yield tree, installed
        except Exception:
            wait([installed])  # Or it would write on after the folder is removed.
            raise


def _add_keras(keras: Layer, stack: Layer, cache: Cache, progress: Progress) -> None:
    with _installing(keras, cache, progress) as (tree, installed):
        _ensure(tag_of(stack), cache, lambda: _import_stack(stack, cache, progress))
        installed.result()
        context = Archive()
        context.leave_out(f"keras/{manifest.NAME}")
        context.add(tree, "keras")
        context.add(DOCKERFILE, "Dockerfile")
        with progress.step(f"Building the image of {keras.title}"):
            build_image(context.stream(), tag_of(keras), {"STACK": tag_of(stack)})


def _import_stack(stack: Layer, cache: Cache, progress: Progress) -> None:
    """The base, the interpreter and TensorFlow as one imported layer.

    A COPY of these gigabytes would take several times as long, and hold three copies of them on the disk.
    """
    with _installing(stack, cache, progress) as (tree, installed):
        files = Archive()
        files.add_archive(files_of_base(cache, progress))
        files.leave_out(f"{ROOT}/{manifest.NAME}")
        files.add(trees.cached_tree(stack.chain[0], cache, progress), ROOT)
        files.wait_for(installed)  # The engine unpacks those while TensorFlow is downloaded.
        files.add(tree, ROOT, consume=tree != trees.folder_of(stack, cache))
        settings = [*SETTINGS, f"LABEL {IMAGE_LABEL}={repository()}"]
        with progress.step(f"Building the image of {stack.title}"):
            import_image(files.stream(), tag_of(stack), settings, f"Docker could not import {stack.title}")
