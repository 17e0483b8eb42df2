"""What the linters cannot know about the workflows."""

import configparser
import re
import tomllib
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]
WORKFLOWS = {path.stem: path.read_text() for path in (ROOT / ".github/workflows").iterdir()}


def parsed(name):
    return yaml.load(WORKFLOWS[name], yaml.BaseLoader)


def test_the_workflow_tox_and_the_package_name_the_same_pythons():
    """tox passes on a Python that its mapping lacks, so nothing else would notice."""
    tox = configparser.ConfigParser()
    tox.read(ROOT / "tox.ini")
    mapping = dict(line.split(": ") for line in tox["gh-actions"]["python"].strip().splitlines())
    classifiers = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["classifiers"]
    assert list(mapping) == parsed("checks")["jobs"]["wheel"]["strategy"]["matrix"]["python"]
    assert list(mapping) == re.findall(r"Python :: (3\.\d+)", " ".join(classifiers))
    assert list(mapping.values()) == tox["tox"]["env_list"].split(", ")
    assert all(name == f"py{version.replace('.', '')}" for version, name in mapping.items())


def test_no_pull_request_can_reach_a_gpu_runner():
    assert [name for name, text in WORKFLOWS.items() if "GPU_RUNNER" in text] == ["nightly"]
    assert set(parsed("nightly")["on"]) == {"schedule", "workflow_dispatch"}


def test_the_nightly_run_uses_no_cached_observations():
    runs = re.findall(r"keras-matrix run .*", WORKFLOWS["nightly"])
    assert runs
    assert all("--no-cache" in command.split() for command in runs)
