"""The runtime for a user's own image: the usual sandbox, with no base, nothing built and nothing pulled."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import docker

from ..environments.installed import Census
from ..environments.layers import LockedEnvironment
from ..errors import InfrastructureError, UsageError
from ..system.cache import Cache
from ..system.copying import make_folder
from ..system.progress import Progress
from . import census
from .container import Container
from .docker import ContainerRuntime, Contents, reach_engine
from .engine import engine
from .interface import Workspace
from .sandbox import sandbox_options, user_for

USUAL_PYTHONS = ["python", "python3", *(f"python3.{minor}" for minor in range(15, 6, -1))]
ABSENT = r"(?i)executable file.* not found|no such file or directory"  # The engine's words for a program.


@dataclass
class ImageRuntime(ContainerRuntime):
    def build(self, environment: LockedEnvironment, progress: Progress) -> None:
        pass

    def identity(self, environment: LockedEnvironment) -> str:
        assert environment.census
        return str(environment.census.image)

    def contents(self, environment: LockedEnvironment) -> Contents:
        assert environment.census
        return Contents(self.identity(environment), environment.census.executable)


def census_of_image(title: str, place: str, cache: Cache) -> Census:
    """`place` is NAME, or NAME:/path/to/python. Of its Pythons, the first that has a Keras is taken."""
    name, _, path = place.partition(":/")
    user = user_for(reach_engine(cache))
    image = _inspect(name)
    found, refusals = [], []
    for python in [f"/{path}"] if path else dict.fromkeys(_pythons(image.get("Config") or {})):
        try:
            if (output := _ask(image["Id"], python, cache)) is not None:
                found.append(census.read_census(title, output))
        except UsageError as refusal:
            refusals.append(refusal)
        if found and found[-1].keras:
            return found[-1].model_copy(update={"image": image["Id"], "user": _user(title, found[-1], user)})
    if refusals and not found:
        raise refusals[0]
    lack = (
        f"no Keras in {found[0].executable}"
        if found
        else f"no Python {f'at /{path}' if path else 'on its PATH'}"
    )
    raise UsageError(
        f"{title} has {lack}. If its app has another Python, write image:{name}:/path/to/python."
    )


def _inspect(name: str) -> Mapping[str, Any]:
    image: Mapping[str, Any] | None = None
    if re.fullmatch(r"\w[\w./:@-]*", name, re.ASCII) and ".." not in name:
        with engine("Docker could not look for the image") as client:
            try:
                image = client.api.inspect_image(name)
            except docker.errors.APIError as error:
                if not error.is_client_error():
                    raise
    if image is None:
        raise UsageError(
            f"The Docker engine has no image '{name}', and none is ever pulled. "
            "Check the name with `docker images`, or pull or build it first."
        )
    if (kind := image.get("Architecture")) != "amd64":
        raise UsageError(f"The image {name} is for {kind}. Build it with --platform linux/amd64.")
    return image


def _pythons(config: Mapping[str, Any]) -> Iterator[str]:
    """First the one that the image starts, or the one beside a server that it starts."""
    for word in " ".join([*(config.get("Entrypoint") or []), *(config.get("Cmd") or [])]).split():
        program = PurePosixPath(word)
        if re.fullmatch(r"python[\d.]*", program.name) and (program.is_absolute() or word == program.name):
            yield word
        elif (
            program.is_absolute()
            and program.parent.name == "bin"
            and program.name not in ("sh", "bash", "env")
        ):
            yield str(program.with_name("python"))
    yield from USUAL_PYTHONS


def _ask(image: str, python: str, cache: Cache) -> str | None:
    """None if there is no such program. No model is near, so this runs as the image's user, in its folder."""
    with cache.scratch() as scratch:
        make_folder(empty := scratch / "empty", 0o755)
        options = sandbox_options(image, Workspace(empty, empty), "") | {"mounts": [], "working_dir": ""}
        try:
            container = Container([python, *census.arguments()], options)
        except InfrastructureError as error:
            if python in str(error) and re.search(ABSENT, str(error)):
                return None
            raise
        with contextlib.closing(container), contextlib.suppress(TimeoutError):
            return b"".join(iter(lambda: container.receive(census.SECONDS), b"")).decode(errors="replace")
    raise InfrastructureError(f"The image's {python} did not answer in {census.SECONDS} s. Run again.")


def _user(title: str, found: Census, usual: str) -> str:
    """The sandbox's usual one, unless the packages are in the image's user's own folder."""
    if not found.closed or found.user.split(":")[0] == usual.split(":")[0]:
        return usual
    if found.user.startswith("0:"):
        raise UsageError(
            f"In {title} only root can read {found.closed[0]}, and a model is never run as root. "
            "Open its folders to other users with `chmod o+rX`, or give the image a USER."
        )
    return found.user
