"""The Docker runtime: each process runs in a sandboxed container.

That is one of the base image, with the environment's layers mounted from the cache, which saves copying
gigabytes to the engine. If `build` has made an image of the environment, that image is used instead.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from docker.types import DeviceRequest, Mount

from ..environments.conda import PREFIX
from ..environments.layers import LockedEnvironment
from ..errors import InfrastructureError
from ..system.cache import Cache
from ..system.copying import open_to_all
from ..system.progress import Progress
from . import images
from .base_image import ensure_base
from .container import Container
from .engine import engine, our_containers, patience, remove_containers
from .interface import Process, Workspace, process_variables
from .linked_layers import LinkedLayers
from .sandbox import INSIDE, ensure_it_works, read_only, sandbox_options, user_for

FIRST_ANSWER_SECONDS = 10
MOUNTED_AT = (Path(PREFIX), Path("/opt/stack"), Path("/opt/keras"), Path("/opt/venv"))


@dataclass(frozen=True)
class Contents:
    """What gives a container its environment."""

    image: str
    python: str = "python"
    mounts: list[Mount] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


@dataclass
class ContainerRuntime(ABC):
    cache: Cache
    user: str
    name: str = field(default="docker", init=False)

    @abstractmethod
    def contents(self, environment: LockedEnvironment) -> Contents: ...

    def view(self, workspace: Workspace) -> Workspace:
        return INSIDE

    def start(
        self, environment: LockedEnvironment, workspace: Workspace, arguments: Sequence[str]
    ) -> Process:
        contents = self.contents(environment)
        return Container([contents.python, *arguments], self._options(environment, contents, workspace))

    def shell(self, environment: LockedEnvironment, workspace: Workspace) -> int:
        options = self._options(environment, self.contents(environment), workspace)
        # Kept until its exit code has been read.
        options.update(working_dir=str(INSIDE.inputs), tty=os.isatty(0), auto_remove=False)
        options["environment"]["TERM"] = os.environ.get("TERM", "dumb")
        return Container(["bash", "--norc"], options).interact()

    def _options(
        self, environment: LockedEnvironment, contents: Contents, workspace: Workspace
    ) -> dict[str, Any]:
        options = sandbox_options(contents.image, workspace, self.user)
        return options | {
            "mounts": options["mounts"] + contents.mounts,
            "environment": contents.variables | process_variables(environment, INSIDE),
            "device_requests": [_gpu_request(environment.gpu)] if environment.gpu else [],
        }


@dataclass
class DockerRuntime(ContainerRuntime):
    base: str
    makes_images: bool

    @classmethod
    def prepare(cls, cache: Cache, progress: Progress, makes_images: bool) -> "DockerRuntime":
        """The runtime, once it is known to be usable."""
        facts = reach_engine(cache)
        base = ensure_base(cache, progress)
        ensure_it_works(base, facts, cache, progress)
        return cls(cache, user_for(facts), base, makes_images)

    def build(self, environment: LockedEnvironment, progress: Progress) -> None:
        if self.makes_images or images.is_built(environment):
            images.ensure_environment(environment, self.cache, progress)
            return
        layers = LinkedLayers(environment.top, self.cache, MOUNTED_AT)
        layers.build(progress)
        for folder in layers.folders:
            open_to_all(folder)

    def identity(self, environment: LockedEnvironment) -> str:
        return images.tag_of(environment.top)

    def contents(self, environment: LockedEnvironment) -> Contents:
        if images.is_built(environment):
            return Contents(images.tag_of(environment.top))
        layers = LinkedLayers(environment.top, self.cache, MOUNTED_AT)
        mounts = list(map(read_only, layers.folders, layers.places))
        return Contents(self.base, str(layers.python), mounts, layers.variables())


def reach_engine(cache: Cache) -> dict[str, Any]:
    """The engine's description, once it is known to be on this host."""
    failure = "No Docker engine answers (is it running, and may this user reach it?)"
    with engine(failure, patience(FIRST_ANSWER_SECONDS)) as client:
        if not client.api.base_url.startswith("http+docker://localhost"):
            raise InfrastructureError("The Docker engine is remote, so it cannot mount this host's files.")
    with engine("Docker could not list its containers") as client:
        # A run that is killed between creating a container and starting it leaves it behind.
        folders = {one: Path(folder) for one, folder in our_containers(client).items()}
        left = [one for one, path in folders.items() if path.is_relative_to(cache.root) and not path.exists()]
        remove_containers(client, left)
        return dict(client.api.info())


def _gpu_request(gpu: str) -> DeviceRequest:
    if "=" in gpu:  # A CDI name. Podman needs one: it drops any other request without a word.
        return DeviceRequest(driver="cdi", device_ids=[gpu])
    return DeviceRequest(device_ids=[gpu], capabilities=[["gpu"]])
