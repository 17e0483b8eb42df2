"""Images, built from ``images/``: a base, then one image on top of another for each layer.

A layer's files are installed on the host and copied in. Builds therefore use the user's index, proxy
and CA settings as they are, and none of those can end up in an image.
"""

import os
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..cache import Cache, digest
from ..environments import trees
from ..environments.layers import Kind, Layer, LockedEnvironment
from ..errors import InfrastructureError
from ..progress import Progress
from ..project import BUILTIN
from .base_image import debian_image
from .engine import engine, has_image, repository

BASE_DOCKERFILE = BUILTIN / "images" / "base.Dockerfile"
LAYER_DOCKERFILE = BUILTIN / "images" / "Dockerfile"
BUILD_SECONDS = 1800
BLOCK_BYTES = 1024**2
# The engine holds three copies of what it is copying, so a larger layer goes in several steps.
STEP_BYTES = 2 * 1024**3


def tag_of(layer: Layer | None) -> str:
    recipe = digest(BASE_DOCKERFILE.read_text(), LAYER_DOCKERFILE.read_text())
    return f"{repository()}:{'layer' if layer else 'base'}-{digest(recipe, layer and layer.key)}"


def ensure_base(cache: Cache, progress: Progress) -> None:
    with cache.lock("image-base"):
        if not _exists(tag_of(None)):
            arguments = {"DEBIAN": debian_image(cache, progress), "REPOSITORY": repository()}
            _tag(_build(BASE_DOCKERFILE, arguments, Path(), []), tag_of(None))


def ensure_environment(environment: LockedEnvironment, cache: Cache, progress: Progress) -> None:
    for layer in environment.top.chain:
        with cache.lock(f"image-{layer.key}"):
            if not _exists(tag_of(layer)):
                _build_layer(layer, cache, progress)
    _tag(tag_of(environment.top), f"{repository()}:{environment.name.replace('+', '_')}")


def _build_layer(layer: Layer, cache: Cache, progress: Progress) -> None:
    with cache.scratch() as tree:
        is_kept = layer.kind is Kind.PYTHON  # The host needs the interpreter to install the other layers.
        if is_kept:
            tree = trees.cached_tree(layer, cache, progress)
        else:
            trees.install(layer, tree, cache, progress)
        image = tag_of(layer.parent)
        with progress.step(f"Building the image of {layer.title}"):
            for files in _in_steps(tree):
                image = _build(LAYER_DOCKERFILE, {"PARENT": image}, tree, files)
                for path in [] if is_kept else files:
                    path.unlink()
        _tag(image, tag_of(layer))


def _in_steps(tree: Path) -> list[list[Path]]:
    steps: list[list[Path]] = [[]]
    size = 0
    for folder, folders, files in os.walk(tree):
        for path in (Path(folder, name) for name in sorted(files + folders)):
            if path.is_symlink() or path.is_file():
                size += path.lstat().st_size
                if size > STEP_BYTES and steps[-1]:
                    steps.append([])
                    size = path.lstat().st_size
                steps[-1].append(path)
    return steps


def _build(dockerfile: Path, arguments: dict[str, str], tree: Path, files: Sequence[Path]) -> str:
    with engine("Docker could not build an image", BUILD_SECONDS) as client:
        events = client.api.build(
            fileobj=_in_blocks(_context(dockerfile, tree, files)),  # type: ignore[arg-type]
            custom_context=True,
            buildargs=arguments,
            timeout=BUILD_SECONDS,
            use_config_proxy=False,
            forcerm=True,
            decode=True,
        )
        image = ""
        for event in events:
            if "error" in event:
                raise InfrastructureError(f"Docker could not build an image: {event['error']}")
            image = event.get("aux", {}).get("ID", image)
    if not image:
        raise InfrastructureError("Docker ended a build without an image. Check the engine's log.")
    return image


def _context(dockerfile: Path, tree: Path, files: Sequence[Path]) -> Iterator[bytes]:
    """The build context as a tar stream. The SDK would first write it all to disk."""
    yield from _member(dockerfile.resolve(), "Dockerfile")
    for path in files:
        yield from _member(path, f"layer/{path.relative_to(tree)}")
    yield bytes(2 * tarfile.BLOCKSIZE)


def _in_blocks(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Each piece is sent as an HTTP chunk, and thousands of small ones are slow."""
    block = bytearray()
    for piece in pieces:
        block += piece
        if len(block) >= BLOCK_BYTES:
            yield bytes(block)
            block.clear()
    yield bytes(block)


def _member(path: Path, name: str) -> Iterator[bytes]:
    status = path.lstat()
    member = tarfile.TarInfo(name)
    member.mtime = int(status.st_mtime)  # Bytecode is valid only for a source file of the same age.
    member.mode = 0o755 if status.st_mode & 0o100 else 0o644
    if path.is_symlink():
        member.type, member.linkname = tarfile.SYMTYPE, os.readlink(path)
        yield member.tobuf()
        return
    member.size = status.st_size
    yield member.tobuf()
    with path.open("rb") as stream:
        yield from iter(lambda: stream.read(BLOCK_BYTES), b"")
    if padding := -member.size % tarfile.BLOCKSIZE:
        yield bytes(padding)


def _exists(tag: str) -> bool:
    with engine("Docker could not list its images") as client:
        return has_image(client, tag)


def _tag(image: str, tag: str) -> None:
    with engine("Docker could not tag an image") as client:
        name, _, version = tag.partition(":")
        client.api.tag(image, name, version)
