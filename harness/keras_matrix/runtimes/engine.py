"""The connection to the Docker engine, and the names that mark what is ours."""

import contextlib
import os
import re
from collections.abc import Iterator

import docker
import requests
import urllib3

from ..errors import InfrastructureError, UsageError

IMAGE_LABEL = "keras-matrix.image"
# Not the images' label, which the containers that users start from them inherit.
CONTAINER_LABEL = "keras-matrix.container"
REQUEST_SECONDS = 60

# A request that times out raises one of requests' or urllib3's errors, and not one of the SDK's.
ENGINE_ERRORS = (docker.errors.DockerException, requests.RequestException, urllib3.exceptions.HTTPError)


def repository() -> str:
    """The name of our images, and the value of our labels."""
    name = os.environ.get("KERAS_MATRIX_REPOSITORY") or "keras-matrix"
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name):
        raise UsageError(f"KERAS_MATRIX_REPOSITORY is '{name}'. Use lower-case letters, digits and dashes.")
    return name


@contextlib.contextmanager
def engine(failure: str, timeout: int = REQUEST_SECONDS) -> Iterator[docker.DockerClient]:
    """A client whose errors become ours, starting with `failure`."""
    try:
        with contextlib.closing(docker.from_env(timeout=timeout)) as client:
            yield client
    except ENGINE_ERRORS as error:
        raise InfrastructureError(f"{failure}: {getattr(error, 'explanation', None) or error}") from error


def has_image(client: docker.DockerClient, tag: str) -> bool:
    try:
        client.api.inspect_image(tag)
    except docker.errors.ImageNotFound:
        return False
    return True


def remove_ours() -> int:
    """Remove our containers and images, and nothing else. Returns how many images went."""
    with engine("Docker could not clean up", timeout=600) as client:
        for container in client.api.containers(
            all=True, filters={"label": f"{CONTAINER_LABEL}={repository()}"}
        ):
            with contextlib.suppress(docker.errors.NotFound):
                client.api.remove_container(container["Id"], force=True)
        images = client.api.images(name=repository(), filters={"label": f"{IMAGE_LABEL}={repository()}"})
        for image in images:
            for tag in image["RepoTags"]:
                if tag.startswith(f"{repository()}:"):
                    client.api.remove_image(tag)
        client.api.prune_images({"dangling": True, "label": f"{IMAGE_LABEL}={repository()}"})
        return len(images)
