"""The real engine: the sandbox as a cell finds it, mounted layers, the images on their own, and clean-up."""

import io
import os
import tarfile

import docker
import pytest

from keras_matrix.runtimes.engine import CONTAINER_LABEL, FOLDER_LABEL, IMAGE_LABEL

pytestmark = [pytest.mark.docker, pytest.mark.tensorflow]

CONTROL = "mlp/k2.2.4/h5/k2.2.4/stock"
NEW_REPOSITORY = "keras-matrix-test-new-user"


@pytest.fixture(scope="module")
def client():
    return docker.from_env()


def test_a_shell_is_in_the_sandbox_too(folder):
    script = """
        echo "networks: $(ls /sys/class/net | xargs)"
        [ "$(id -u)" != 0 ] && echo "not root"
        grep -E '^(CapBnd|NoNewPrivs)' /proc/self/status | xargs
        for dir in / /inputs /outputs; do grep " $dir " /proc/mounts | cut -d' ' -f4 | cut -c1-2; done | xargs
        exit 5
    """
    done = folder.run("cell", CONTROL, "--shell", "--runtime", "docker", typed=script)
    assert done.returncode == 5
    assert done.stdout.splitlines() == [
        "networks: lo",
        "not root",
        "CapBnd: 0000000000000000 NoNewPrivs: 1",
        "ro ro rw",
    ]


def test_a_keras_that_opens_an_archive_for_writing_loads_one_in_the_sandbox(folder):
    done = folder.run("cell", "mlp/k2.2.4/h5/k3.0.5/fix", "--runtime", "docker")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "k3.0.5/fix: pass" in done.stdout


@pytest.fixture
def new_user(folder):
    """Runs a command with no cache or image at first, and a umask that hides each file from a container."""
    own = {"KERAS_MATRIX_CACHE": str(folder.path / "cache"), "KERAS_MATRIX_REPOSITORY": NEW_REPOSITORY}

    def run(*arguments, typed=""):
        done = folder.run(*arguments, typed=typed, KERAS_MATRIX_RUNTIME="docker", **own)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    usual = os.umask(0o077)
    yield run
    os.umask(usual)
    run("clean")


def test_cells_run_on_mounted_layers_until_build_makes_an_image_that_stands_alone(client, folder, new_user):
    new_user("run", CONTROL)
    assert folder.cells()[CONTROL]["verdict"] == "pass"
    [base] = client.images.list(NEW_REPOSITORY)
    assert ":base-" in base.tags[0]
    where = "python -c 'import keras; print(keras.__file__)'\n"
    modes = "grep -E ' /(usr/local|opt/)' /proc/mounts | cut -d' ' -f4 | cut -c1-2 | xargs\n"
    assert new_user("cell", CONTROL, "--shell", typed=where + modes).stdout.splitlines()[-2:] == [
        "/opt/keras/lib/python3.7/site-packages/keras/__init__.py",
        "ro ro ro ro",
    ]

    layers = sorted((folder.path / "cache/layers").glob("*/lib/**/*.py"))
    assert "Installing" not in new_user("build", "k2.2.4").stderr
    assert sorted((folder.path / "cache/layers").glob("*/lib/**/*.py")) == layers
    image = client.images.get(f"{NEW_REPOSITORY}:k2.2.4")
    command = ["python", "-c", "import keras; print(keras.__version__)"]
    assert client.containers.run(image, command, remove=True, network_mode="none") == b"2.2.4\n"
    assert not [setting for setting in image.attrs["Config"]["Env"] if "://" in setting or "CERT" in setting]

    new_user("clean", "environments")
    assert "Installing" not in new_user("run", CONTROL, "--no-cache").stderr
    assert folder.cells()[CONTROL]["verdict"] == "pass"


def test_an_image_of_what_no_run_has_installed_keeps_no_copy_of_its_tensorflow(client, folder, new_user):
    new_user("build", "k2.2.4")
    assert not list((folder.path / "cache").glob("**/site-packages/tensorflow*"))
    command = ["python", "-c", "import tensorflow; print(tensorflow.__version__[:4])"]
    assert client.containers.run(f"{NEW_REPOSITORY}:k2.2.4", command, remove=True) == b"1.15\n"


def test_clean_removes_our_images_and_containers_and_no_others(client, folder):
    ours, theirs = "keras-matrix-test-ours", "keras-matrix-test-theirs"
    containers, busy = {}, folder.write("another-cache/tmp/run", "")
    for name in (ours, theirs):
        empty = io.BytesIO()
        tarfile.open(fileobj=empty, mode="w").close()
        client.api.import_image_from_data(
            empty.getvalue(), name, "1", changes=[f"LABEL {IMAGE_LABEL}={name}"]
        )
        containers[name] = client.containers.create(
            f"{name}:1", "true", labels={CONTAINER_LABEL: name, FOLDER_LABEL: str(busy)}
        )
    cache = str(folder.path / "cache")
    try:
        refused = folder.run("clean", KERAS_MATRIX_CACHE=cache, KERAS_MATRIX_REPOSITORY=ours)
        busy.unlink()
        assert (refused.returncode, "in use by a run with another cache" in refused.stderr) == (3, True)
        assert folder.run("clean", KERAS_MATRIX_CACHE=cache, KERAS_MATRIX_REPOSITORY=ours).returncode == 0
        left = client.containers.list(all=True, ignore_removed=True)
        assert (containers[ours] in left, containers[theirs] in left) == (False, True)
        assert (len(client.images.list(ours)), len(client.images.list(theirs))) == (0, 1)
    finally:
        folder.run("clean", KERAS_MATRIX_CACHE=cache, KERAS_MATRIX_REPOSITORY=theirs)
