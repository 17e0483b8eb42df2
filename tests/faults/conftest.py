"""A rig for faults: real runs of a small model whose Lambda layer misbehaves, or waits to be told how."""

import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import docker
import pytest

from keras_matrix.environments.locking import Locker
from keras_matrix.project.matrix_file import Project
from keras_matrix.runtimes.engine import FOLDER_LABEL
from keras_matrix.system.cache import Cache
from keras_matrix.system.progress import Progress

RECIPE = """
def build(keras):
    def misbehave(x):
        import os, signal, time, warnings
        if os.environ.get("ROLE") == {role!r}:
            order = {order!r}
            if order == "ask":  # Through the one folder that a container shares with the host.
                if not os.path.exists("order"):
                    with open("asking", "w") as file:
                        file.write(str(os.getppid()))
                while not os.path.exists("order"):
                    time.sleep(0.05)
                order = open("order").read()
            exec(order, dict(locals()))
        return 2 * x

    features = keras.Input((3,))
    return keras.Model(features, keras.layers.Lambda(misbehave)(features))
"""
STACK = {"stack": "tf1.15", "keras": "2.2.4"}


@dataclass
class Rig:
    """It has a cache of its own, which shares only the installed layers."""

    folder: object
    runtime: str = "local"
    variables: dict = field(default_factory=dict)
    started: list = field(default_factory=list)

    @property
    def cache(self):
        return self.folder.path / "cache"

    @property
    def mark(self):
        """In the variables of every process that a run starts, inside a container or not."""
        return {"MARK": f"{self.folder.path}."}

    def prepare_cache(self, shares_layers=True):
        self.cache.mkdir(exist_ok=True)
        (self.cache / "in-use.lock").touch()
        if shares_layers:
            (self.cache / "layers").symlink_to(Cache.from_settings().root / "layers")

    def locked(self, name):
        """The top layer of a declared environment."""
        return Locker(Project(self.folder.path / "matrix.yaml"), Cache(self.cache), Progress()).lock(name).top

    def share(self, layers):
        """For a cache that was prepared without the shared ones."""
        own, shared = (cache.section("layers") for cache in (Cache(self.cache), Cache.from_settings()))
        for layer in layers:
            (own / layer.key).symlink_to(shared / layer.key)

    def declare(self, orders, role="loader", treatments="stock", loader=None, **top):
        """`orders` gives each recipe a statement to run in the environment of that role, or "ask"."""
        if not self.cache.exists():
            self.prepare_cache()
        for name, order in orders.items():
            self.folder.write(f"fixtures/recipes/{name}.py", RECIPE.format(role=role, order=order))
        environments = {
            name: STACK | {"variables": self.mark | {"ROLE": name}} for name in ("saver", "loader")
        }
        environments["loader"] |= loader or {}
        rule = {"recipes": list(orders), "savers": "saver", "formats": "h5", "loaders": "loader"}
        self.folder.declare([rule | {"treatments": treatments}], environments, **top)

    def start(self, *arguments, command=None):
        """In a process group of its own, as a shell would start it."""
        settings = {"KERAS_MATRIX_CACHE": str(self.cache), "KERAS_MATRIX_RUNTIME": self.runtime}
        log = self.folder.path / f"run-{len(self.started)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                command or self.folder.command(*arguments),
                cwd=self.folder.path,
                env=os.environ | settings | self.mark | self.variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
                # Under a script's &, SIGINT is inherited as ignored.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        process.log = log
        self.started.append(process)
        return process

    def finish(self, process, code):
        """Its output, once it has ended with that code and no traceback."""
        process.wait(300)
        output = process.log.read_text()
        assert (process.returncode, "Traceback" in output) == (code, False), output
        return output

    def run(self, *arguments, code=0):
        return self.finish(self.start("run", *arguments), code)

    def asking(self):
        """The file by which a job asks for its order, once one does. It holds the fork server's id."""
        files = "tmp/*/outputs/*/asking"
        return self.reaches(lambda: [path for path in self.cache.glob(files) if path.read_text()])[0]

    def answer(self, order):
        asking = self.asking()
        asking.write_text(order)
        asking.rename(asking.with_name("order"))

    def cells(self, field="verdict", out="results"):
        return {cell["recipe"]: cell[field] for cell in self.folder.cells(out).values()}

    def processes(self):
        """The command line of each, by its id."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                if f"MARK={self.mark['MARK']}".encode() in (folder / "environ").read_bytes():
                    found[int(folder.name)] = (folder / "cmdline").read_text()
            except OSError:
                continue
        return found

    def containers(self):
        listed = docker.from_env().api.containers(all=True) if self.runtime == "docker" else []
        return [
            one["Id"] for one in listed if one["Labels"].get(FOLDER_LABEL, "").startswith(str(self.cache))
        ]

    def assert_nothing_is_left(self):
        self.wait_for(lambda: not self.processes() and not self.containers(), 30)

    def reaches(self, condition):
        """Waits for a state that a run stays in. A run that ends first fails the test, with its output."""

        def while_running():
            assert any(run.poll() is None for run in self.started), self.started[-1].log.read_text()
            return condition()

        return self.wait_for(while_running)

    def wait_for(self, condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not (found := self._try(condition)):
            assert time.monotonic() < deadline, json.dumps(self.processes(), indent=1)
            time.sleep(0.05)
        return found

    @staticmethod
    def _try(condition):
        try:
            return condition()
        except FileNotFoundError:  # A run removes its scratch folders as they are searched.
            return None


@pytest.fixture(scope="session")
def build():
    """In the shared cache, under its locks. Both runtimes use the same layers."""
    done = set()

    def ensure(environment="k2.2.4"):
        if environment not in done:
            command = [sys.executable, "-m", "keras_matrix", "build", environment, "--runtime", "local"]
            subprocess.run(command, check=True)
            done.add(environment)

    return ensure


@pytest.fixture
def rig(folder, build, request):
    """On the test's `runtime`; else on Docker if the test is marked so; else on the local one."""
    wants_docker = request.node.get_closest_marker("docker")
    rig = Rig(folder, "docker" if wants_docker else "local")
    build()
    yield rig
    for process in rig.started:
        process.kill()
        process.wait()
