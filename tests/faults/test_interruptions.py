"""A run that is stopped in a build, a save or a cell: in each of the three ways, and then left to finish."""

import contextlib
import os
import shutil
import signal
import sys

import docker
import pytest

from keras_matrix.project.locations import BUILTIN
from keras_matrix.runtimes.engine import has_image
from keras_matrix.runtimes.images import tag_of
from keras_matrix.system.host import cores

pytestmark = pytest.mark.tensorflow

# A terminal sends Ctrl-C to the whole group. The others reach only the process that was started.
STOPS = [(os.killpg, signal.SIGINT, 130), (os.kill, signal.SIGTERM, 130), (os.kill, signal.SIGKILL, -9)]

# Each holds a short step for ten minutes. So a signal cannot come too late, and a leaked process is seen.
STALLED_COMPILERS = """
from keras_matrix.environments import trees
trees.COMPILE += "import time; time.sleep(600)"
"""
STALLED_UPLOAD = """
import time
from keras_matrix.runtimes import images

def stalling(blocks):
    yield next(blocks)
    print("The upload has stalled.", flush=True)
    time.sleep(600)

build_image = images.build_image
images.build_image = lambda blocks, *others: build_image(stalling(blocks), *others)
"""


def command_with(fault, *arguments):
    return [sys.executable, "-c", f"{fault}\nimport keras_matrix.__main__", *arguments]


def stop_in_each_way(rig, has_begun, command):
    for send, stop, code in STOPS:
        run = rig.start(command=command)
        has_begun()
        send(run.pid, stop)
        assert ("Interrupted" in rig.finish(run, code)) == (code == 130)
        rig.assert_nothing_is_left()
        for stale in rig.cache.glob("tmp/*/outputs/*/asking"):
            stale.unlink()


def test_in_a_cell(rig, runtime):
    rig.declare({"done": "pass", "stopped": "ask", "waiting": "ask"})

    def has_begun():
        rig.reaches(lambda: list(rig.cache.glob("observations/*")))
        rig.asking()

    stop_in_each_way(rig, has_begun, rig.folder.command("run", "-n", 2))
    assert not (rig.folder.path / "results/results.json").exists()
    run = rig.start("run", "-n", 1)
    rig.answer("pass")
    rig.answer("pass")
    rig.finish(run, 0)
    assert rig.cells("cached") == {"done": True, "stopped": False, "waiting": False}
    assert not list((rig.cache / "tmp").iterdir())


def test_in_a_save(rig, runtime):
    rig.declare({"done": "pass", "stopped": "ask"}, role="saver")
    stop_in_each_way(rig, rig.asking, rig.folder.command("run", "-n", 1))
    [done] = rig.cache.glob("fixtures/*/provenance.json")
    before = done.read_text()
    run = rig.start("run", "-n", 1)
    rig.answer("pass")
    rig.answer("pass")  # The job that traces its Lambda asks too.
    rig.finish(run, 0)
    assert (rig.cells(), done.read_text()) == ({"done": "pass", "stopped": "pass"}, before)


@pytest.fixture
def unbuilt(rig):
    """The loader's Keras, which is in neither runtime yet."""
    rig.prepare_cache(shares_layers=False)
    rig.declare({"model": "pass"}, loader={"keras": "2.2.5"})
    assert rig.folder.run("lock", "loader").returncode == 0
    rig.share(rig.locked("saver").chain)
    layer = rig.locked("loader")
    yield layer
    if rig.runtime == "docker":
        with contextlib.suppress(docker.errors.ImageNotFound):
            client = docker.from_env()
            client.images.remove(client.images.get(tag_of(layer)).id, force=True)


def test_in_a_build(rig, unbuilt):
    def is_compiling():
        return sum("compileall" in command for command in rig.processes().values()) == cores()

    stop_in_each_way(rig, lambda: rig.reaches(is_compiling), command_with(STALLED_COMPILERS, "run"))
    assert not (rig.cache / "layers" / unbuilt.key).exists()
    rig.run()
    assert rig.folder.results()["environments"]["loader"]["keras"] == "2.2.5"


@pytest.mark.docker
def test_in_the_build_of_an_image(rig, unbuilt):
    run = rig.start(command=command_with(STALLED_UPLOAD, "build", "loader"))
    rig.reaches(lambda: "The upload has stalled" in run.log.read_text())
    run.kill()
    rig.assert_nothing_is_left()
    assert not has_image(docker.from_env(), tag_of(unbuilt))
    rig.finish(rig.start("build", "loader"), 0)
    rig.run()
    assert rig.folder.results()["environments"]["loader"]["keras"] == "2.2.5"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_nox_alone_stops_the_run(rig, stop):
    rig.declare({"model": "ask"})
    # Its environment is made to look installed, so that the session goes straight to the command.
    script = (
        "import sys, types, noxfile; noxfile.install = lambda _: None;"
        "noxfile.keras_matrix(types.SimpleNamespace(bin=sys.argv[1], posargs=[], invoked_from='.'), 'run')"
    )
    shutil.copy(BUILTIN / "noxfile.py", rig.folder.path)
    nox = rig.start(command=[sys.executable, "-c", script, os.path.dirname(sys.executable)])
    rig.asking()
    nox.send_signal(stop)
    rig.assert_nothing_is_left()
    assert "Interrupted" in nox.log.read_text()
