"""The connection to the Docker engine, and the names that mark what is ours."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import wait
from pathlib import Path
from typing import TypeVar

import docker
import requests
import urllib3

from ..errors import InfrastructureError, UsageError
from ..system.processes import in_background

T = TypeVar("T")

IMAGE_LABEL = "keras-matrix.image"
# Not the images' label, which the containers that users start from them inherit.
CONTAINER_LABEL = "keras-matrix.container"
FOLDER_LABEL = "keras-matrix.folder"
LONGEST_REQUEST_SECONDS = 3600
SECONDS_BETWEEN_PINGS = 5

# A request that times out raises one of requests' or urllib3's errors, and not one of the SDK's.
ENGINE_ERRORS = (docker.errors.DockerException, requests.RequestException, urllib3.exceptions.HTTPError)
TIMEOUTS = (requests.Timeout, urllib3.exceptions.TimeoutError)

# The engines that this process has given up on. Otherwise each remaining cell would wait in its turn.
_silent: set[str | None] = set()


class SilentEngine(InfrastructureError):
    """It is there, and does not answer."""


def repository() -> str:
    """The name of our images, and the value of our labels."""
    name = os.environ.get("KERAS_MATRIX_REPOSITORY") or "keras-matrix"
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name):
        raise UsageError(f"KERAS_MATRIX_REPOSITORY is '{name}'. Use lower-case letters, digits and dashes.")
    return name


def patience(default: int = 60) -> int:
    """The seconds after which an engine counts as having stopped answering."""
    text = os.environ.get("KERAS_MATRIX_ENGINE_TIMEOUT") or str(default)
    if not re.fullmatch(r"[1-9][0-9]{0,4}", text):
        raise UsageError(f"KERAS_MATRIX_ENGINE_TIMEOUT is '{text}'. Give whole seconds, such as 120.")
    return int(text)


@contextlib.contextmanager
def engine(failure: str, timeout: int | None = None) -> Iterator[docker.DockerClient]:
    """A client whose errors become ours, starting with `failure`."""
    address = os.environ.get("DOCKER_HOST")
    silence = SilentEngine(
        f"{failure}: the engine has stopped answering. Restart it and run again, "
        "or raise KERAS_MATRIX_ENGINE_TIMEOUT if it is only slow."
    )
    if address in _silent:
        raise silence
    try:
        with contextlib.closing(docker.from_env(timeout=timeout or patience())) as client:
            yield client
    except ENGINE_ERRORS as error:
        if isinstance(error, TIMEOUTS) or isinstance(error.__cause__, TIMEOUTS):
            _silent.add(address)
            raise silence from error
        raise InfrastructureError(f"{failure}: {getattr(error, 'explanation', None) or error}") from error


def ping(failure: str) -> None:
    with engine(failure) as client:
        client.ping()


def slow_request(failure: str, request: Callable[[docker.DockerClient], T]) -> T:
    """It may be silent for minutes, and is waited for as long as the engine answers others."""

    def ask() -> T:
        with engine(failure, LONGEST_REQUEST_SECONDS) as client:
            return request(client)

    outcome = in_background(ask)
    while not wait([outcome], SECONDS_BETWEEN_PINGS).done:
        ping(failure)
    return outcome.result()


def has_image(client: docker.DockerClient, tag: str) -> bool:
    try:
        client.api.inspect_image(tag)
    except docker.errors.ImageNotFound:
        return False
    return True


def labels_for(folder: Path) -> dict[str, str]:
    """For a container that is wanted only as long as this scratch folder is there."""
    return {CONTAINER_LABEL: repository(), FOLDER_LABEL: str(folder)}


def our_containers(client: docker.DockerClient) -> dict[str, str]:
    """Each one's folder, by its id."""
    listed = client.api.containers(all=True, filters={"label": f"{CONTAINER_LABEL}={repository()}"})
    return {container["Id"]: container["Labels"].get(FOLDER_LABEL, "") for container in listed}


def remove_containers(client: docker.DockerClient, ids: Iterable[str]) -> None:
    for one in ids:
        with contextlib.suppress(docker.errors.APIError):  # It may be removing itself.
            client.api.remove_container(one, force=True)


def remove_ours(client: docker.DockerClient) -> int:
    """Remove our containers and images, and nothing else. Returns how many images went."""
    containers = our_containers(client)
    for folder in filter(os.path.exists, containers.values()):
        raise InfrastructureError(
            f"The images are in use by a run with another cache, in {folder}. "
            "Wait for it to end, or clean that cache first."
        )
    remove_containers(client, containers)
    tags = our_tags(client)
    for tag in tags:
        client.api.remove_image(tag)
    client.api.prune_images({"dangling": True, "label": f"{IMAGE_LABEL}={repository()}"})
    return sum(not has_image(client, image) for image in set(tags.values()))


def our_tags(client: docker.DockerClient) -> dict[str, str]:
    """Each one's image, by its id."""
    # Users' own images inherit the label. Podman puts a registry before each name.
    is_ours = re.compile(rf"(localhost/|docker\.io/library/)?{repository()}:").match
    return {
        tag: image["Id"]
        for image in client.api.images(filters={"label": f"{IMAGE_LABEL}={repository()}"})
        for tag in filter(is_ours, image["RepoTags"] or [])
    }
