"""The requests that make an image. The engine answers each with 200, and reports a failure in the body."""

from collections.abc import Iterable, Iterator
from typing import Any

import docker
from docker.utils.json_stream import json_stream

from ..errors import InfrastructureError
from .engine import has_image, slow_request
from .tar_stream import lightly_gzipped

# This store, the default from Docker 29, gzips on one core whatever comes without. Others only unpack.
CONTAINERD_STORE = ["driver-type", "io.containerd.snapshotter.v1"]


def import_image(archive: Iterator[bytes], tag: str, settings: list[str], failure: str) -> None:
    def send(client: docker.DockerClient) -> None:
        wants_gzip = CONTAINERD_STORE in (client.api.info().get("DriverStatus") or [])
        blocks = lightly_gzipped(archive) if wants_gzip else archive
        # Podman ignores a tag that is given apart from the name.
        answer = client.api.import_image_from_stream(blocks, repository=tag, changes=settings)
        _check(client, json_stream(iter([answer])), tag, failure)

    slow_request(failure, send)


def build_image(context: Iterator[bytes], tag: str, bases: dict[str, str]) -> None:
    """`bases` are the arguments that name images. They are sent as ids, which no engine would try to pull."""
    failure = "Docker could not build an image"

    def build(client: docker.DockerClient) -> None:
        # The SDK would ask every credential helper for every password, and has no option against it.
        client.api._set_auth_headers = lambda headers: None  # type: ignore[attr-defined]
        ids = {name: client.api.inspect_image(base)["Id"] for name, base in bases.items()}
        events = client.api.build(
            fileobj=context,  # type: ignore[arg-type]
            custom_context=True,
            tag=tag,
            buildargs=ids,
            use_config_proxy=False,
            rm=True,  # Podman would keep its working containers, and with them the images.
            forcerm=True,
            decode=True,
        )
        _check(client, events, tag, failure)

    slow_request(failure, build)


def _check(client: docker.DockerClient, events: Iterable[Any], tag: str, failure: str) -> None:
    for event in events:
        if complaint := (event.get("errorDetail") or {}).get("message") or event.get("error"):
            raise InfrastructureError(f"{failure}: {complaint}")
    if not has_image(client, tag):
        raise InfrastructureError(f"{failure}: it reported no error, and there is no {tag}.")
