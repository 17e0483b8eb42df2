"""A real file system of a few megabytes, which fills up."""

import contextlib
import os
import subprocess

import pytest

pytestmark = pytest.mark.tensorflow

FILL = "open('filler', 'wb').write(bytes(2**26))"
ORDERS = {
    "fills": FILL,
    # As HDF5 does, it raises an error that says nothing of the disk.
    "hides-it": f"import contextlib\nwith contextlib.suppress(OSError): {FILL}\nraise ValueError('bad file')",
    "cleans-up": f"try: {FILL}\nfinally: os.remove('filler')",
    "then-behaves": "pass",
}


@pytest.fixture
def small_disk():
    if os.getuid() and not os.environ.get("REQUIRE_TOOLS"):
        pytest.skip("mounting a small file system needs root; with REQUIRE_TOOLS, sudo is used")
    as_root = ["sudo", "--non-interactive"] if os.getuid() else []
    with contextlib.ExitStack() as mounted:

        def mount(path, size):
            path.mkdir()
            subprocess.run([*as_root, "mount", "-t", "tmpfs", "-o", f"size={size}", "none", path], check=True)
            mounted.callback(subprocess.run, [*as_root, "umount", "--lazy", path], check=True)

        yield mount


@pytest.mark.parametrize("role", ["saver", "loader"])
def test_in_a_save_or_a_cell(rig, runtime, small_disk, role):
    small_disk(rig.cache, "24m")
    rig.prepare_cache()
    rig.declare(ORDERS, role)
    rig.run("-n", 1, code=3)
    assert rig.cells() == dict.fromkeys(ORDERS, "error") | {"then-behaves": "pass"}
    assert sum("The disk is full" in reason for reason in rig.cells("reason").values()) == 3
    assert len(list((rig.cache / "observations").iterdir())) == 1


def test_in_a_build(rig, small_disk):
    small_disk(rig.cache, "24m")
    rig.prepare_cache(shares_layers=False)
    rig.declare({"model": "pass"})
    assert "disk" in rig.run(code=3)
    assert (rig.cells(), list((rig.cache / "layers").iterdir())) == ({"model": "error"}, [])


def test_from_the_start(rig, small_disk):
    small_disk(rig.cache, "64k")
    rig.prepare_cache()
    rig.declare({"model": "pass"})
    output = rig.run(code=3)
    assert ("No space left" in output, len(output) < 1000) == (True, True)


@pytest.mark.parametrize("workers", [1, 2])
def test_under_the_results(rig, small_disk, workers):
    small_disk(rig.folder.path / "results", "64k")
    rig.declare({"loud": "print('x' * 100_000)", "quiet": "pass"})
    assert "No space left" in rig.run("-n", workers, code=3)
    assert not (rig.folder.path / "results/results.json").exists()
    rig.run("--out", "elsewhere")
    assert rig.cells("cached", "elsewhere")["loud"]
