"""Where environments run, and how one is chosen."""

import platform
from enum import StrEnum

from ..cache import Cache
from ..errors import InfrastructureError
from ..progress import Progress
from .interface import Runtime
from .local import LocalRuntime


class RuntimeChoice(StrEnum):
    AUTO = "auto"
    DOCKER = "docker"
    LOCAL = "local"


def choose_runtime(choice: RuntimeChoice, cache: Cache, progress: Progress) -> Runtime:
    check_host()
    if choice is RuntimeChoice.LOCAL:
        return LocalRuntime(cache)
    from .docker import DockerRuntime  # The SDK is slow to import.

    try:
        return DockerRuntime.prepare(cache, progress)
    except InfrastructureError as error:
        if choice is RuntimeChoice.DOCKER:
            raise InfrastructureError(f"{error}\nOr do without Docker: --runtime local.") from error
        progress.say(f"Using the local runtime (virtual environments, no sandbox). {error}")
        return LocalRuntime(cache)


def check_host() -> None:
    host = f"{platform.system()} {platform.machine()}"
    if host != "Linux x86_64":
        raise InfrastructureError(
            f"The environments are locked for Linux x86_64, and this host is {host}. "
            "Use a Linux x86_64 machine, virtual machine or WSL."
        )
