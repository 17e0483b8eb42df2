"""What a container is allowed, and one trial of whether the engine can run such a container."""

import contextlib
import os
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from docker.types import LogConfig, Mount

from ..errors import InfrastructureError
from ..system.cache import Cache, digest
from ..system.copying import make_folder
from ..system.host import memory_limit
from ..system.progress import Progress
from .container import Container
from .engine import SilentEngine, labels_for, patience
from .interface import Workspace

INSIDE = Workspace(Path("/inputs"), Path("/outputs"))
NOBODY = "65534:65534"
PROCESS_LIMIT = 1024
SERVER_BYTES = 1024**3  # The fork server enforces a cell's limit, and needs room to do so.
# It does what a probe does: it reads its input and one folder, and writes in the other.
TRIAL = f"read -r _ && cat {INSIDE.inputs}/trial > {INSIDE.outputs}/trial"
# Of an engine's description, what bears on the trial. Podman's ID changes with each request.
ENGINE_FACTS = ("Name", "ServerVersion", "DockerRootDir", "SecurityOptions")


def user_for(facts: Mapping[str, Any]) -> str:
    """The user whose files are ours on the host. In a rootless engine, that is its root."""
    if facts.get("Rootless") or "name=rootless" in (facts.get("SecurityOptions") or []):  # Podman; Docker.
        return "0:0"
    return f"{os.getuid()}:{os.getgid()}" if os.getuid() else NOBODY


def read_only(folder: Path, place: Path) -> Mount:
    return Mount(str(place), str(folder), type="bind", read_only=True)


def sandbox_options(image: str, workspace: Workspace, user: str) -> dict[str, Any]:
    """A model file is code, so it gets no network, no privileges, and one folder to write in."""
    memory = memory_limit() + SERVER_BYTES
    return {
        "image": image,
        "labels": labels_for(workspace.inputs),
        "working_dir": str(INSIDE.outputs),
        "mounts": [
            read_only(workspace.inputs, INSIDE.inputs),
            Mount(str(INSIDE.outputs), str(workspace.outputs), type="bind"),
        ],
        "user": user,
        "device_requests": [],
        "network_mode": "none",
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges"],
        "read_only": True,
        "mem_limit": memory,
        "memswap_limit": memory,
        "pids_limit": PROCESS_LIMIT,
        "log_config": LogConfig(type="none"),
        "healthcheck": {"test": ["NONE"]},
        "use_config_proxy": False,
        # With its input closed the probe stops, so even a killed host leaves no container.
        "stdin_open": True,
        "auto_remove": True,
    }


def ensure_it_works(image: str, facts: Mapping[str, Any], cache: Cache, progress: Progress) -> None:
    """Before gigabytes are built. A success is remembered for this engine, user and cache."""

    def attempt(_: Path) -> None:
        try:
            _run_trial(image, user_for(facts), cache)
        except SilentEngine:
            raise
        except (InfrastructureError, OSError) as error:
            raise InfrastructureError(
                f"The Docker engine failed a trial container. {error}\n"
                f"If it cannot mount {cache.root}, set KERAS_MATRIX_CACHE to a folder that it can."
            ) from error
        if not (facts.get("MemoryLimit") and facts.get("PidsLimit")):
            progress.say("This Docker engine cannot limit a container's memory and processes.")

    here = os.environ.get("DOCKER_HOST"), socket.gethostname(), os.getuid(), cache.root
    cache.ensure("engines", digest(image, here, [facts.get(name) for name in ENGINE_FACTS]), attempt)


def _run_trial(image: str, user: str, cache: Cache) -> None:
    with cache.scratch() as scratch:
        workspace = Workspace(scratch / "inputs", scratch / "outputs")
        make_folder(workspace.inputs, 0o755)
        make_folder(workspace.outputs, 0o777)
        given, written = workspace.inputs / "trial", workspace.outputs / "trial"
        given.write_text(scratch.name)
        given.chmod(0o644)
        options = sandbox_options(image, workspace, user)
        with contextlib.closing(Container(["sh", "-c", TRIAL], options)) as container:
            container.send(b"\n")
            said = b"".join(iter(lambda: container.receive(patience()), b""))
        if not written.is_file() or written.read_text() != scratch.name:
            raise InfrastructureError(said.decode(errors="replace").strip() or "Its file did not come back.")
