"""Ordinary hosts' quirks, on the real engine and with images of a few bytes."""

import contextlib
import gzip
import hashlib
import json
import os
import subprocess
import tarfile
import time
import uuid

import docker
import pytest

from keras_matrix.errors import InfrastructureError
from keras_matrix.runtimes import RuntimeChoice, base_image, choose_runtime, image_requests
from keras_matrix.runtimes.engine import IMAGE_LABEL, engine, has_image, our_tags, remove_ours
from keras_matrix.runtimes.image_uses import note_use, stacks_of_images
from keras_matrix.runtimes.tar_stream import BLOCK_BYTES, Archive
from keras_matrix.system.budget import evict
from keras_matrix.system.cache import Cache
from keras_matrix.system.processes import in_background
from keras_matrix.system.progress import Progress

pytestmark = pytest.mark.docker


@pytest.fixture
def name(monkeypatch):
    """A repository of this test's own."""
    monkeypatch.setenv("KERAS_MATRIX_REPOSITORY", name := f"keras-matrix-test-{uuid.uuid4().hex[:8]}")
    yield name
    with engine("cleaning") as client:
        remove_ours(client)


def archive_of(*files):
    archive = Archive()
    for file in files:
        archive.add(file, file.name)
    return archive.stream()


@pytest.fixture
def imported(folder, name):
    def make(version, text="small"):
        labels = [f"LABEL {IMAGE_LABEL}={name}"]
        image_requests.import_image(archive_of(folder.write("file", text)), f"{name}:{version}", labels, "No")
        return f"{name}:{version}"

    return make


def test_the_stack_that_was_used_longest_ago_is_evicted_with_its_keras(folder, name, imported):
    cache, recipe = (
        Cache(folder.path / "cache"),
        folder.write("Dockerfile", "ARG BASE\nFROM ${BASE}\nENV K=1\n"),
    )
    for age, stack in enumerate(["new", "old"]):
        base, keras = imported(stack, stack * 1000), f"{name}:{stack}-keras"
        image_requests.build_image(archive_of(recipe), keras, {"BASE": base})
        note_use(cache, base, keras)
        os.utime(cache.root / "image-uses" / stack, (9 - age, 9 - age))
    with engine("evicting") as client:
        stacks = stacks_of_images(client, cache)
        evict(stacks, sum(one.size for one in stacks) - 1)
        assert sorted(tag.rpartition(":")[2] for tag in our_tags(client)) == ["new", "new-keras"]


@pytest.fixture(params=["absent", "failing"])
def stale_helper(request, folder, monkeypatch):
    folder.write("docker/config.json", json.dumps({"credsStore": request.param}))
    folder.write("bin/docker-credential-failing", "#!/bin/sh\necho locked; exit 1").chmod(0o755)
    monkeypatch.setenv("DOCKER_CONFIG", str(folder.path / "docker"))
    monkeypatch.setenv("PATH", f"{folder.path / 'bin'}:{os.environ['PATH']}")


def test_a_build_needs_no_credential_helper(stale_helper, folder, name, imported):
    recipe = folder.write("Dockerfile", "ARG BASE\nFROM ${BASE}\nENV BUILT=1\n")
    image_requests.build_image(archive_of(recipe), f"{name}:built", {"BASE": imported("base")})
    assert "BUILT=1" in docker.from_env().api.inspect_image(f"{name}:built")["Config"]["Env"]


def test_nor_does_a_pull(stale_helper, monkeypatch):
    """The request is caught as it leaves, since tests pull nothing."""

    def caught(self, url, **_):
        raise InfrastructureError(f"It got as far as {url}")

    monkeypatch.setattr(docker.APIClient, "_post", caught)
    with pytest.raises(InfrastructureError, match=r"as far as .*/images/create"):
        base_image._pull(Progress())


def test_a_base_that_is_there_is_taken_without_a_pull(monkeypatch, tmp_path, name, imported):
    monkeypatch.setattr(base_image, "OFFICIAL", official := imported("slim"))
    monkeypatch.setattr(base_image, "_pull", lambda _: pytest.fail("it pulled"))
    monkeypatch.setenv("KERAS_MATRIX_BASE", "auto")
    cache, images = Cache(tmp_path / "cache"), docker.from_env().images
    assert base_image.ensure_base(cache, Progress()) == images.get(official).id
    with tarfile.open(base_image.files_of_base(cache, Progress())) as files:
        assert files.extractfile("file").read() == b"small"
    own = imported(base_image.bootstrapped_tag().partition(":")[2], "bootstrapped")
    assert base_image.ensure_base(cache, Progress()) == images.get(own).id


def test_an_install_that_fails_while_the_engine_unpacks_leaves_no_image(folder, name):
    def install():
        time.sleep(1)
        raise InfrastructureError("the index is down")

    files = Archive()
    files.add(folder.write("file", "x" * 3 * BLOCK_BYTES), "file")
    files.wait_for(in_background(install))
    with pytest.raises(InfrastructureError, match=r"^the index is down$"):
        image_requests.import_image(files.stream(), f"{name}:half", [f"LABEL {IMAGE_LABEL}={name}"], "No")
    time.sleep(1)  # The engine goes on after the connection has closed.
    assert not docker.from_env().images.list(filters={"label": f"{IMAGE_LABEL}={name}"})


def test_the_containerd_store_is_sent_gzip_that_the_engine_reads(monkeypatch, imported):
    sent, send = [], docker.APIClient.import_image_from_stream

    def recording(self, blocks, **options):
        sent.append(b"".join(blocks))
        return send(self, iter(sent[-1:]), **options)

    monkeypatch.setattr(docker.APIClient, "import_image_from_stream", recording)
    text, layers = "".join(map(str, range(BLOCK_BYTES))), []
    for status in ([], [["driver-type", "io.containerd.snapshotter.v1"]]):
        monkeypatch.setattr(docker.APIClient, "info", lambda _, status=status: {"DriverStatus": status})
        layers.append(docker.from_env().api.inspect_image(imported(len(status), text))["RootFS"]["Layers"])
    plain, packed = sent
    assert text.encode() in plain
    assert layers[1] == [f"sha256:{hashlib.sha256(gzip.decompress(packed)).hexdigest()}"]
    assert text.encode() in gzip.decompress(packed)


def test_a_failure_is_read_without_the_deprecated_field(monkeypatch, folder, name, imported):
    build = docker.APIClient.build

    def newer(self, **options):
        return ({key: event[key] for key in event.keys() - {"error"}} for event in build(self, **options))

    monkeypatch.setattr(docker.APIClient, "build", newer)
    recipe = folder.write("Dockerfile", "ARG BASE\nFROM ${BASE}\nCOPY not-there /\n")
    with pytest.raises(InfrastructureError, match=r"could not build an image: .*not-there"):
        image_requests.build_image(archive_of(recipe), f"{name}:built", {"BASE": imported("base")})


def test_clean_counts_only_the_images_that_went(name, imported):
    gone, kept = imported("one", "1"), imported("two", "2")
    with engine("cleaning") as client, contextlib.ExitStack() as afterwards:
        client.api.tag(kept, f"{name}-theirs")
        afterwards.callback(client.api.remove_image, f"{name}-theirs")
        assert remove_ours(client) == 1
        assert [has_image(client, tag) for tag in (gone, kept, f"{name}-theirs")] == [False, False, True]


@pytest.mark.tensorflow
@pytest.mark.parametrize(("runtime", "code"), [("auto", 0), ("docker", 3)])
def test_an_engine_that_cannot_see_the_cache_builds_nothing(folder, runtime, code):
    """As in a dev container that has the host's socket: the cache is in a mount that only we have."""
    private = ["unshare", "--mount", *(["--map-root-user"] if os.getuid() else [])]
    if subprocess.run([*private, "true"]).returncode:
        pytest.skip("this user may not make a mount namespace")
    with (shared := Cache.from_settings()).in_use():
        choose_runtime(RuntimeChoice.DOCKER, shared, Progress())  # It makes the base image.
    subprocess.run(folder.command("build", "k2.2.4", "--runtime", "local"), check=True)
    (cache := folder.path / "cache").mkdir()
    script = f"mount -t tmpfs none {cache} && cd {cache} && touch in-use.lock && ln -s {shared.root}/layers"
    script += ' && cd .. && "$@"'
    done = subprocess.run(
        [*private, "sh", "-c", script, "sh", *folder.command("build", "k2.2.4", "--runtime", runtime)],
        env=os.environ | {"KERAS_MATRIX_CACHE": str(cache)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "failed a trial container" in done.stderr) == (code, True), done.stderr
    assert "Building the image" not in done.stderr
    assert ("no sandbox" in done.stderr) == ("for the local runtime" in done.stdout) == (runtime == "auto")
