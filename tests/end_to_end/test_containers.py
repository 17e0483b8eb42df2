"""The real engine: the sandbox as a cell finds it, the images on their own, and clean-up."""

import io
import tarfile

import docker
import pytest

from keras_matrix.runtimes.engine import CONTAINER_LABEL, FOLDER_LABEL, IMAGE_LABEL, repository

pytestmark = [pytest.mark.docker, pytest.mark.tensorflow]

CONTROL = "mlp/k2.2.4/h5/k2.2.4/stock"


@pytest.fixture(scope="module")
def client(shared_folder):
    done = shared_folder.run("build", "k2.2.4", "--runtime", "docker")
    assert done.returncode == 0, done.stderr
    return docker.from_env()


def test_a_shell_is_in_the_sandbox_too(client, folder):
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


def test_an_image_stands_alone(client):
    command = ["python", "-c", "import keras; print(keras.__version__)"]
    image = client.images.get(f"{repository()}:k2.2.4")
    assert client.containers.run(image, command, remove=True, network_mode="none") == b"2.2.4\n"
    assert not [setting for setting in image.attrs["Config"]["Env"] if "://" in setting or "CERT" in setting]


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
