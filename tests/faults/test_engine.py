"""The real engine behind a proxy that stops passing anything on."""

import contextlib
import socket
import tempfile
import threading

import docker
import pytest

from keras_matrix.runtimes.base_image import bootstrapped_tag
from keras_matrix.runtimes.engine import FOLDER_LABEL

pytestmark = [pytest.mark.docker, pytest.mark.tensorflow]


class Proxy:
    def __init__(self, path):
        self.is_silent = threading.Event()
        # A request that holds these bytes is never delivered, nor is anything after it.
        self.last_words = None
        self._engine = docker.from_env().api._custom_adapter.socket_path
        self._listener = socket.create_server(path, family=socket.AF_UNIX)
        self._sockets = [self._listener]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        for one in self._sockets:
            with contextlib.suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
            one.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, engine = self._listener.accept()[0], socket.socket(socket.AF_UNIX)
                self._sockets += [client, engine]
                engine.connect(self._engine)
                for ends in ((client, engine), (engine, client)):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if self.last_words and self.last_words in data:
                    self.is_silent.set()
                if self.is_silent.is_set():
                    return
                target.sendall(data)
            if not self.is_silent.is_set():
                target.shutdown(socket.SHUT_WR)


@pytest.fixture
def proxy(rig):
    # pytest's own folders can be too long for a socket's name.
    with tempfile.TemporaryDirectory() as short, contextlib.closing(Proxy(f"{short}/engine")) as proxy:
        rig.variables |= {"DOCKER_HOST": f"unix://{short}/engine", "KERAS_MATRIX_ENGINE_TIMEOUT": "25"}
        yield proxy


def test_silent_from_the_start(rig, proxy):
    rig.declare({"model": "pass"})
    rig.variables["KERAS_MATRIX_ENGINE_TIMEOUT"] = "1"
    proxy.is_silent.set()
    output = rig.run(code=3)
    assert all(text in output for text in ("has stopped answering", "--runtime local"))


@pytest.mark.parametrize("fault", ["silent", "gone"])
def test_lost_in_a_cell(rig, proxy, fault):
    later = [f"later-{number}" for number in range(3)]
    rig.declare({"a-done": "pass", "b-stopped": "ask", **dict.fromkeys(later, "pass")})
    run = rig.start("run", "-n", 1)
    rig.asking()
    proxy.is_silent.set() if fault == "silent" else proxy.close()
    assert ("has stopped answering" in rig.finish(run, 3)) == (fault == "silent")
    assert rig.cells() == {"a-done": "pass", **dict.fromkeys(["b-stopped", *later], "error")}
    proxy.close()
    rig.assert_nothing_is_left()

    rig.variables.clear()
    run = rig.start("run", "-n", 1)
    rig.answer("pass")
    rig.finish(run, 0)
    assert [name for name, is_cached in rig.cells("cached").items() if is_cached] == ["a-done"]


def test_silent_in_a_slow_request(rig, proxy):
    rig.prepare_cache(shares_layers=False)
    rig.variables["KERAS_MATRIX_REPOSITORY"] = "keras-matrix-test-empty"
    proxy.last_words = b"/images/prune"
    assert "has stopped answering" in rig.finish(rig.start("clean"), 3)


def test_a_container_that_a_killed_run_never_started_is_removed_and_no_other_is(rig, proxy):
    rig.declare({"model": "pass"})
    proxy.last_words = b"/attach"
    run = rig.start("run")
    rig.reaches(proxy.is_silent.is_set)
    run.kill()
    run.wait()
    [ours] = rig.containers()
    client = docker.from_env()
    labels = {FOLDER_LABEL: client.containers.get(ours).labels[FOLDER_LABEL]}
    theirs = client.containers.create(bootstrapped_tag(), "true", labels=labels)
    try:
        rig.variables.clear()
        rig.run()
        rig.wait_for(lambda: rig.containers() == [theirs.id], 30)
    finally:
        theirs.remove()
