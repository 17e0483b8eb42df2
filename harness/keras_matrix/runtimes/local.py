"""The local runtime: each process runs on the host, in its environment's linked layers."""

import contextlib
import os
import select
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..environments.layers import LockedEnvironment
from ..system.cache import Cache
from ..system.gpus import driver_folders
from ..system.progress import Progress
from .interface import Process, Workspace, process_variables
from .linked_layers import LinkedLayers


@dataclass
class LocalRuntime:
    cache: Cache
    name: str = "local"

    def build(self, environment: LockedEnvironment, progress: Progress) -> None:
        LinkedLayers(environment.top, self.cache).build(progress)

    def identity(self, environment: LockedEnvironment) -> str:
        return environment.top.key

    def view(self, workspace: Workspace) -> Workspace:
        return workspace

    def start(
        self, environment: LockedEnvironment, workspace: Workspace, arguments: Sequence[str]
    ) -> Process:
        process = subprocess.Popen(
            [self.python(environment), *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            cwd=workspace.outputs,
            env=self.variables(environment, workspace),
            start_new_session=True,  # Ctrl-C is for the host, or it would pass for a crash of the cell.
        )
        return _LocalProcess(process)

    def shell(self, environment: LockedEnvironment, workspace: Workspace) -> int:
        variables = {"TERM": os.environ.get("TERM", "dumb"), **self.variables(environment, workspace)}
        return subprocess.call(["bash", "--norc"], cwd=workspace.inputs, env=variables)

    def python(self, environment: LockedEnvironment) -> Path:
        return LinkedLayers(environment.top, self.cache).python

    def located(self, environment: LockedEnvironment) -> dict[str, str]:
        """The variables that lead to its programs and libraries."""
        located = LinkedLayers(environment.top, self.cache).variables()
        if environment.gpu and (drivers := driver_folders()):
            located["LD_LIBRARY_PATH"] = ":".join([*filter(None, [located.get("LD_LIBRARY_PATH")]), *drivers])
        return located

    def variables(self, environment: LockedEnvironment, workspace: Workspace) -> dict[str, str]:
        located = self.located(environment)
        # A container sees no GPU unless it is given one, and here the same has to be asked for.
        located["CUDA_VISIBLE_DEVICES"] = environment.gpu.rpartition("=")[2] if environment.gpu else "-1"
        return located | process_variables(environment, workspace)


@dataclass
class _LocalProcess:
    process: "subprocess.Popen[bytes]"

    def send(self, data: bytes) -> None:
        assert self.process.stdin
        self.process.stdin.write(data)

    def receive(self, timeout: float) -> bytes:
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], timeout)[0]:
            raise TimeoutError
        return os.read(self.process.stdout.fileno(), 1 << 16)

    def close(self) -> None:
        with self.process, contextlib.suppress(subprocess.TimeoutExpired):
            assert self.process.stdin
            self.process.stdin.close()  # The probe takes this as its cue to end its children and stop.
            try:
                self.process.wait(1)
            finally:
                self.process.kill()
