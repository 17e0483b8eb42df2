"""The Debian system under every image: the official slim image, or one bootstrapped with mmdebstrap."""

import os
import shutil
from pathlib import Path

import docker
from docker.auth import load_config
from docker.credentials import StoreError

from ..errors import InfrastructureError, UsageError
from ..system.cache import Cache, digest
from ..system.processes import run_tool
from ..system.progress import Progress
from .engine import IMAGE_LABEL, engine, has_image, labels_for, repository, slow_request
from .image_requests import import_image
from .tar_stream import Archive

SUITE = "bookworm"
OFFICIAL = f"debian:{SUITE}-slim"
ROUTES = ("auto", "bootstrap")
# A shell with its usual tools, and the C++ library that wheels expect. They are only unpacked, which takes a
# quarter of the time of installing them. The hook does what their install scripts are needed for.
PACKAGES = "base-files,base-passwd,bash,coreutils,dash,findutils,grep,libc-bin,libstdc++6,ncurses-base,sed"
FINISH = (
    'cd "$1" && cp usr/share/base-passwd/passwd.master etc/passwd && '
    "cp usr/share/base-passwd/group.master etc/group && sbin/ldconfig -r . && "
    "rm -rf usr/share/doc usr/share/info usr/share/locale usr/share/man && "
    # These would carry the mirror's address and this host's name into the image.
    "rm -f etc/apt/sources.list etc/resolv.conf etc/hostname"
)


def bootstrapped_tag() -> str:
    return f"{repository()}:base-{digest(SUITE, PACKAGES, FINISH)}"


def ensure_base(cache: Cache, progress: Progress) -> str:
    """Its id, which no engine would try to pull."""
    route = os.environ.get("KERAS_MATRIX_BASE") or "auto"
    if route not in ROUTES:
        raise UsageError(f"KERAS_MATRIX_BASE is '{route}'. Choose from: {', '.join(ROUTES)}.")
    tags = [bootstrapped_tag(), OFFICIAL] if route == "auto" else [bootstrapped_tag()]
    with cache.lock("base-image"), engine("Docker could not list its images") as client:
        tag = next((tag for tag in tags if has_image(client, tag)), None) or _obtain(route, cache, progress)
        return str(client.api.inspect_image(tag)["Id"])


def files_of_base(cache: Cache, progress: Progress) -> Path:
    """As a tar archive."""
    base = ensure_base(cache, progress)

    def export(client: docker.DockerClient, folder: Path) -> None:
        container = client.containers.create(base, ["sh"], labels=labels_for(folder))
        try:
            with (folder / "files.tar").open("wb") as file:
                file.writelines(client.api.export(str(container.id)))
        finally:
            container.remove()

    def make(folder: Path) -> None:
        slow_request("Docker could not export the base image", lambda client: export(client, folder))

    return cache.ensure("layers", digest(base), make) / "files.tar"


def _obtain(route: str, cache: Cache, progress: Progress) -> str:
    if route == "auto":
        try:
            return _pull(progress)
        except InfrastructureError as error:
            progress.say(str(error))
    return _bootstrap(cache, progress)


def _pull(progress: Progress) -> str:
    def pull(client: docker.DockerClient) -> None:
        client.images.pull(OFFICIAL, auth_config=_login())

    with progress.step(f"Pulling {OFFICIAL}"):
        slow_request(f"Could not pull {OFFICIAL}", pull)
    return OFFICIAL


def _login() -> dict[str, str]:
    """The user's, which raises the registry's limits. The image is public, so a broken helper is ignored."""
    try:
        return dict(load_config().resolve_authconfig() or {})
    except (docker.errors.DockerException, StoreError, OSError, ValueError):
        return {}


def _bootstrap(cache: Cache, progress: Progress) -> str:
    if not shutil.which("mmdebstrap"):
        raise InfrastructureError(
            "There is no base image, and mmdebstrap, which makes one without a registry, is not installed. "
            "Run `apt-get install mmdebstrap debian-archive-keyring`."
        )
    with progress.step(f"Bootstrapping Debian {SUITE}"), cache.scratch() as scratch:
        archive = scratch / "debian.tar"
        command = ["mmdebstrap", "--variant=extract", f"--include={PACKAGES}", f"--extract-hook={FINISH}"]
        command += [SUITE, str(archive), *os.environ.get("KERAS_MATRIX_DEBIAN_MIRROR", "").split()]
        advice = "Check the network, or name a mirror in KERAS_MATRIX_DEBIAN_MIRROR."
        run_tool(command, failure=f"mmdebstrap could not make the base image. {advice}")
        labels = [f"LABEL {IMAGE_LABEL}={repository()}"]
        files = Archive()
        files.add_archive(archive)
        import_image(files.stream(), bootstrapped_tag(), labels, "Docker could not import the base image")
    return bootstrapped_tag()
