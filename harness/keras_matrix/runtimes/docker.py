"""The Docker runtime: each process runs in a sandboxed container of its environment's image."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from docker.types import DeviceRequest

from ..environments.layers import LockedEnvironment
from ..errors import InfrastructureError
from ..system.cache import Cache
from ..system.progress import Progress
from . import images
from .base_image import ensure_base
from .container import Container
from .engine import engine, our_containers, patience, remove_containers
from .interface import Process, Workspace, process_variables
from .sandbox import INSIDE, ensure_it_works, sandbox_options, user_for

FIRST_ANSWER_SECONDS = 10


@dataclass
class DockerRuntime:
    cache: Cache
    user: str
    name: str = "docker"

    @classmethod
    def prepare(cls, cache: Cache, progress: Progress) -> "DockerRuntime":
        """The runtime, once it is known to be usable."""
        facts = reach_engine(cache)
        ensure_it_works(ensure_base(cache, progress), facts, cache, progress)
        return cls(cache, user_for(facts))

    def build(self, environment: LockedEnvironment, progress: Progress) -> None:
        images.ensure_environment(environment, self.cache, progress)

    def identity(self, environment: LockedEnvironment) -> str:
        return images.tag_of(environment.top)

    def python(self, environment: LockedEnvironment) -> str:
        return "python"

    def view(self, workspace: Workspace) -> Workspace:
        return INSIDE

    def start(
        self, environment: LockedEnvironment, workspace: Workspace, arguments: Sequence[str]
    ) -> Process:
        return Container([self.python(environment), *arguments], self._options(environment, workspace))

    def shell(self, environment: LockedEnvironment, workspace: Workspace) -> int:
        options = self._options(environment, workspace)
        # Kept until its exit code has been read.
        options.update(working_dir=str(INSIDE.inputs), tty=os.isatty(0), auto_remove=False)
        options["environment"]["TERM"] = os.environ.get("TERM", "dumb")
        return Container(["bash", "--norc"], options).interact()

    def _options(self, environment: LockedEnvironment, workspace: Workspace) -> dict[str, Any]:
        return sandbox_options(self.identity(environment), workspace, self.user) | {
            "environment": process_variables(environment, INSIDE),
            "device_requests": [_gpu_request(environment.gpu)] if environment.gpu else [],
        }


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
