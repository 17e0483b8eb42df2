import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from keras_matrix.project import BUILTIN

# Tests pull no image, and do not take their runtime or their wording from the caller's shell.
os.environ.setdefault("KERAS_MATRIX_BASE", "bootstrap")
for setting in ("KERAS_MATRIX_RUNTIME", "KERAS_MATRIX_LAUNCHER", "FORCE_COLOR"):
    os.environ.pop(setting, None)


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


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture(scope="module")
def shared_folder(tmp_path_factory):
    return Folder(tmp_path_factory.mktemp("project"))
