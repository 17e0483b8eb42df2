import json
import os
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from keras_matrix.errors import InfrastructureError
from keras_matrix.project.locations import BUILTIN
from keras_matrix.runtimes.base_image import bootstrapped_tag
from keras_matrix.runtimes.engine import engine, has_image

# Tests pull no image, and do not take their runtime or their wording from the caller's shell.
os.environ.setdefault("KERAS_MATRIX_BASE", "bootstrap")
os.environ["KERAS_MATRIX_BUDGET"] = (
    "1000t"  # They share the caller's cache and images, and evict nothing there.
)
for setting in ("KERAS_MATRIX_RUNTIME", "KERAS_MATRIX_LAUNCHER", "KERAS_MATRIX_GPUS", "FORCE_COLOR"):
    os.environ.pop(setting, None)


def pytest_runtest_setup(item):
    for marker, why_not in (("docker", why_docker_is_unusable), ("browser", why_chromium_is_unusable)):
        if item.get_closest_marker(marker) and (reason := why_not()):
            lacking(reason)


def lacking(reason):
    # CI sets this, so that something missing cannot pass for a green run.
    (pytest.fail if os.environ.get("REQUIRE_TOOLS") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def evidence(pytestconfig):
    """Gives a path in the folder of other people's logs and models, which CONTRIBUTING.md describes."""

    def find(relative):
        if not (folder := os.environ.get("KERAS_MATRIX_EVIDENCE")):
            pytest.skip("KERAS_MATRIX_EVIDENCE names no folder: see CONTRIBUTING.md")
        if not (path := pytestconfig.invocation_params.dir / Path(folder).expanduser() / relative).exists():
            lacking(f"there is no {path}: see CONTRIBUTING.md")
        return path

    return find


def why_docker_is_unusable():
    try:
        with engine("No Docker engine answers", 10) as client:
            has_base = has_image(client, bootstrapped_tag())
    except InfrastructureError as error:
        return str(error)
    if has_base or shutil.which("mmdebstrap") or os.environ["KERAS_MATRIX_BASE"] != "bootstrap":
        return None
    return "no base image: install mmdebstrap, or allow a pull with KERAS_MATRIX_BASE=auto"


def why_chromium_is_unusable():
    return None if shutil.which("chromium") else "chromium is not on the PATH"


@dataclass
class Folder:
    """A user's folder, and the command run in it."""

    path: Path

    def write(self, name, text):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).lstrip("\n"))
        return file

    def declare(self, rules, environments=None, controls=False, **top):
        """Write a matrix.yaml with the built-in environments, whose locks and layers it then shares."""
        config = yaml.load((BUILTIN / "matrix.yaml").read_text(), yaml.BaseLoader)
        config["environments"] |= environments or {}
        config["profiles"] = {"default": {"rules": rules, "controls": controls}}
        return self.write("matrix.yaml", yaml.safe_dump(config | top, sort_keys=False))

    def command(self, *arguments):
        return [sys.executable, "-m", "keras_matrix", *map(str, arguments)]

    def run(self, *arguments, typed="", **variables):
        return subprocess.run(
            self.command(*arguments),
            cwd=self.path,
            env=os.environ | variables,
            input=typed,
            capture_output=True,
            text=True,
        )

    def results(self, out="results"):
        return json.loads((self.path / out / "results.json").read_text())

    def cells(self, out="results"):
        return {cell["id"]: cell for cell in self.results(out)["cells"]}


@pytest.fixture(params=["local", pytest.param("docker", marks=pytest.mark.docker)])
def runtime(request):
    return request.param


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture(scope="module")
def shared_folder(tmp_path_factory):
    return Folder(tmp_path_factory.mktemp("project"))
