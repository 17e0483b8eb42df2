"""Where environments run, and how one is chosen."""

from enum import StrEnum
from pathlib import Path

from ..environments.installed import Census
from ..errors import InfrastructureError
from ..system.cache import Cache
from ..system.progress import Progress
from .existing import InterpreterRuntime, census_of_interpreter
from .interface import Runtime
from .local import LocalRuntime


class RuntimeChoice(StrEnum):
    AUTO = "auto"
    DOCKER = "docker"
    LOCAL = "local"


def choose_runtime(
    choice: RuntimeChoice, cache: Cache, progress: Progress, makes_images: bool = False
) -> Runtime:
    if choice is RuntimeChoice.LOCAL:
        return LocalRuntime(cache)
    from .docker import DockerRuntime  # The SDK is slow to import.

    try:
        return DockerRuntime.prepare(cache, progress, makes_images)
    except InfrastructureError as error:
        if choice is RuntimeChoice.DOCKER:
            raise InfrastructureError(f"{error}\nOr do without Docker: --runtime local.") from error
        progress.say(f"Using the local runtime (virtual environments, no sandbox). {error}")
        progress.say("To stop instead of going on without the sandbox, use --runtime docker.")
        return LocalRuntime(cache)


def runtime_in(census: Census, cache: Cache) -> Runtime:
    """For an environment that exists, which leaves no choice."""
    if census.image is None:
        return InterpreterRuntime(cache)
    from .existing_image import ImageRuntime

    return ImageRuntime(cache, census.user)


def take_census(title: str, kind: str, place: str, root: Path, cache: Cache) -> Census:
    if kind == "python":
        return census_of_interpreter(title, place, root)
    from .existing_image import census_of_image

    return census_of_image(title, place, cache)
