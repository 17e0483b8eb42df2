"""`lock` against the real resolver."""

import re

import pytest
from packaging.version import Version

from keras_matrix.environments.lock_files import versions_in
from keras_matrix.environments.locking import Locker
from keras_matrix.environments.on_demand import environment_for
from keras_matrix.errors import InfrastructureError, UsageError
from keras_matrix.project.locations import BUILTIN
from keras_matrix.project.matrix_file import Project
from keras_matrix.system.cache import Cache
from keras_matrix.system.processes import in_parallel
from keras_matrix.system.progress import Progress

pytestmark = pytest.mark.tensorflow

RULE = {"recipes": "mlp", "savers": "k2.15", "formats": "h5", "loaders": "mine"}


def test_a_new_keras_is_locked_on_top_of_its_stack_and_goes_stale_when_changed(folder):
    folder.declare([RULE], {"mine": {"stack": "tf2.19", "keras": "3.9.1"}})
    assert "is missing" in folder.run("list").stderr
    assert folder.run("lock").returncode == 0
    [lock] = (folder.path / "images/locks").rglob("*.txt")
    assert [line for line in lock.read_text().splitlines() if "==" in line] == ["keras==3.9.1 \\"]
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


def test_requirements_are_locked_into_the_cache_and_then_need_no_network(folder, monkeypatch):
    config = folder.declare([RULE])

    def lock():
        project = Project(config)
        # Years newer than that TensorFlow. No TensorBoard of its time accepts that protobuf.
        name = environment_for(project, "tensorflow==2.15.0 protobuf==4.25.8")
        return Locker(project, Cache.from_settings(), Progress()).lock(name)

    first, second = in_parallel(lambda _: lock(), range(2), 2)
    pins = versions_in(first.top.parent.pins)
    assert (first.tensorflow, pins["protobuf"], pins["numpy"]) == ("2.15.0", "4.25.8", "1.26.2")
    monkeypatch.setenv("UV_OFFLINE", "1")
    assert first.lock_hash == second.lock_hash == lock().lock_hash
    assert not (folder.path / "images").exists()


def test_a_lock_in_the_cache_does_not_pass_for_the_project_s_own(folder):
    folder.declare([RULE], {"mine": {"stack": "tf2.19", "keras": "3.7.0"}})
    project = Project(BUILTIN / "matrix.yaml")
    name = environment_for(project, "tensorflow==2.19.0 keras==3.7.0")
    Locker(project, Cache.from_settings(), Progress()).lock(name)
    assert "The lock of mine is missing" in folder.run("list").stderr


def test_a_release_that_does_not_exist_is_bad_input():
    project = Project(BUILTIN / "matrix.yaml")
    name = environment_for(project, "keras==3.99.0")
    with pytest.raises(UsageError, match=r"keras==3\.99\.0 cannot be installed"):
        Locker(project, Cache.from_settings(), Progress()).lock(name)


def test_an_index_out_of_reach_is_not_blamed_on_the_requirements(monkeypatch):
    project, cache = Project(BUILTIN / "matrix.yaml"), Cache.from_settings()
    locker, name = Locker(project, cache, Progress()), environment_for(project, "keras==3.99.0")
    monkeypatch.setenv("UV_OFFLINE", "1")
    with pytest.raises(InfrastructureError, match="Check the network"):
        locker.lock(name)


def test_progress_tells_apart_two_environments_of_one_keras():
    locker = Locker(Project(BUILTIN / "matrix.yaml"), Cache.from_settings(), Progress())
    assert locker.lock("k2.2.4").top.title == "Keras 2.2.4 on tf1.15"
    assert locker.lock("k2.2.4-theano").top.title == "Keras 2.2.4 on tf1.15 with theano==1.0.5"
