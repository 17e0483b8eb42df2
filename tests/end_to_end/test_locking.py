"""`lock` against the real resolver."""

import re

import pytest
from packaging.version import Version

from keras_matrix.cache import Cache
from keras_matrix.environments.locking import Locker
from keras_matrix.progress import Progress
from keras_matrix.project import Project

pytestmark = pytest.mark.tensorflow

RULE = {"recipes": "mlp", "savers": "k2.15", "formats": "h5", "loaders": "mine"}


def test_a_new_keras_is_locked_on_top_of_its_stack_and_goes_stale_when_changed(folder):
    folder.declare([RULE], {"mine": {"stack": "tf2.19", "keras": "3.8.0"}})
    assert "is missing" in folder.run("list").stderr
    assert folder.run("lock").returncode == 0
    [lock] = (folder.path / "images/locks").rglob("*.txt")
    assert [line for line in lock.read_text().splitlines() if "==" in line] == ["keras==3.8.0 \\"]
    assert folder.run("list").returncode == 0

    folder.declare([RULE], {"mine": {"stack": "tf2.19", "keras": "3.7.0"}})
    done = folder.run("run")
    assert done.returncode == 2
    assert "The lock of mine is stale" in done.stderr


def test_a_pair_that_the_resolver_rejects_is_bad_input(folder):
    folder.declare([RULE], {"mine": {"stack": "tf2.19", "keras": "3.0.0"}})
    done = folder.run("lock")
    assert done.returncode == 2
    assert "mine cannot be resolved" in done.stderr
    assert not (folder.path / "images").exists()


def test_a_floating_environment_is_resolved_into_the_cache_and_needs_no_lock(folder):
    project = Project(folder.declare([RULE], {"mine": {"stack": "newest", "keras": "latest"}}))
    cache = Cache.from_settings()
    with cache.in_use():
        locked = Locker(project, cache, Progress()).lock("mine")
    assert Version(locked.tensorflow) >= Version("2.22")
    assert Version(re.search(r"^keras==(\S+)", locked.top.pins, re.MULTILINE)[1]) >= Version("3.16")
    assert not (folder.path / "images").exists()
