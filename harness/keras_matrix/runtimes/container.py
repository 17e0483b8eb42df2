"""One container, from creation to removal, attached to its standard streams."""

import contextlib
import os
import select
import shutil
import socket
import sys
import termios
import tty
from collections.abc import Iterator
from typing import Any

from docker.utils.socket import SocketError, next_frame_header, read_exactly

from ..errors import InfrastructureError
from .engine import engine

GPU_FAILURE = "Docker could not start a container with a GPU (is the NVIDIA Container Toolkit set up?)"


class Container:
    def __init__(self, command: list[str], options: dict[str, Any]) -> None:
        self._has_terminal = bool(options.get("tty"))
        self._socket: Any = None
        with engine("Docker could not create a container") as client:
            # Unlike run(), create() never pulls.
            self._id = str(client.containers.create(command=command, **options).id)
        try:
            failure = GPU_FAILURE if options["device_requests"] else "Docker could not start a container"
            with engine(failure) as client:
                streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
                self._attachment: Any = client.api.attach_socket(self._id, streams)
                self._socket = self._attachment._sock.dup()
                client.api.start(self._id)
        except BaseException:
            self.close()
            raise

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def receive(self, timeout: float) -> bytes:
        if not select.select([self._socket], [], [], timeout)[0]:
            raise TimeoutError
        if self._has_terminal:  # A terminal's output has no frames.
            return bytes(self._socket.recv(1 << 16))
        try:
            return read_exactly(self._socket, max(next_frame_header(self._socket)[1], 0))
        except SocketError:
            return b""

    def close(self) -> None:
        if self._socket:
            self._socket.close()
            self._attachment._response.close()
        # It may be removing itself already. If the engine is gone, the closed input still ends it.
        with (
            contextlib.suppress(InfrastructureError),
            engine("Docker could not remove a container") as client,
        ):
            client.api.remove_container(self._id, force=True)

    def interact(self) -> int:
        """Connect it to this process's input and output until it ends, and return its exit code."""
        with contextlib.closing(self), self._terminal():
            sources = [self._socket, sys.stdin]
            while True:
                if self._socket in select.select(sources, [], [])[0]:
                    if not (output := self.receive(1)):
                        break
                    os.write(sys.stdout.fileno(), output)
                elif typed := os.read(sys.stdin.fileno(), 1 << 16):
                    self.send(typed)
                else:
                    self._socket.shutdown(socket.SHUT_WR)
                    sources.remove(sys.stdin)
            with engine("Docker lost the shell") as client:
                return int(client.api.wait(self._id)["StatusCode"])

    @contextlib.contextmanager
    def _terminal(self) -> Iterator[None]:
        if not self._has_terminal:
            yield
            return
        size = shutil.get_terminal_size()
        with engine("Docker could not size the terminal") as client:
            client.api.resize(self._id, height=size.lines, width=size.columns)
        settings = termios.tcgetattr(sys.stdin)
        tty.setraw(sys.stdin)
        try:
            yield
        finally:
            termios.tcsetattr(sys.stdin, termios.TCSADRAIN, settings)
