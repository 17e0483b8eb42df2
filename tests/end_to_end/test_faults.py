"""Models that misbehave in a real Keras, in each runtime. A Lambda layer carries the misbehaviour."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.tensorflow

RECIPE = """
def build(keras):
    def misbehave(x):
        import os, signal, time
        if "MISBEHAVE" in os.environ:
            {statement}
        return 2 * x

    features = keras.Input((3,))
    return keras.Model(features, keras.layers.Lambda(misbehave)(features))
"""
FAULTS = {
    "hangs": "time.sleep(600)",
    "segfaults": "os.kill(os.getpid(), signal.SIGSEGV)",
    "exits": "os._exit(0)",
    "floods": "print('first' + 'x' * 20_000_000 + 'last')",
    "behaves": "pass",
}
LOADER = {"risky": {"stack": "tf1.15", "keras": "2.2.4", "variables": {"MISBEHAVE": "1"}}}


def declare(folder, statements, **top):
    for name, statement in statements.items():
        folder.write(f"fixtures/recipes/{name}.py", RECIPE.format(statement=statement))
    rule = {"recipes": list(statements), "savers": "k2.2.4", "formats": "h5", "loaders": "risky"}
    folder.declare([rule | {"treatments": "stock"}], LOADER, **top)


def verdicts(folder):
    return {cell["recipe"]: cell["verdict"] for cell in folder.cells().values()}


def test_a_cell_that_hangs_or_crashes_costs_that_cell_alone(folder, runtime):
    declare(folder, FAULTS, timeout=15)
    # Updating skips the second opinion that a surprise gets, and must record none of these.
    done = folder.run("run", "--runtime", runtime, "--no-cache", "-n", 1, "--update-expected")
    assert done.returncode == 1, done.stdout + done.stderr
    assert verdicts(folder) == {
        "hangs": "timeout",
        "segfaults": "crash",
        "exits": "crash",
        "floods": "pass",
        "behaves": "pass",
    }
    assert sorted(path.stem for path in (folder.path / "fixtures/expected").iterdir()) == [
        "behaves",
        "floods",
    ]
    log = (folder.path / "results/logs/floods/k2.2.4/h5/risky/stock.log").read_text()
    assert len(log) < 1_100_000
    assert all(text in log for text in ("first", "bytes left out", "last"))


def test_a_fork_server_that_dies_is_an_error_and_is_started_again(folder):
    declare(folder, {"kills": "os.kill(os.getppid(), signal.SIGKILL); time.sleep(60)", "behaves": "pass"})
    done = folder.run("run", "--runtime", "local", "--no-cache", "-n", 1)
    assert (done.returncode, verdicts(folder)) == (3, {"kills": "error", "behaves": "pass"})


def test_a_broken_recipe_is_an_error_of_its_own_cells(folder):
    declare(folder, {"broken": "pass", "behaves": "pass"})
    folder.write("fixtures/recipes/broken.py", "def build(keras):\n    return keras.Nothing()\n")
    done = folder.run("run", "--runtime", "local")
    assert (done.returncode, verdicts(folder)) == (3, {"broken": "error", "behaves": "pass"})
    assert "Could not save broken/k2.2.4/h5: AttributeError" in done.stdout


def processes_with(marker):
    def has_marker(path):
        try:
            return marker.encode() in path.read_bytes()
        except OSError:
            return False

    return [path for path in Path("/proc").glob("[0-9]*/environ") if has_marker(path)]


def eventually(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.2)
    return condition()


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_no_process_outlives_a_run_that_is_stopped_mid_cell(folder, runtime, stop, code):
    marker = f"test-{os.getpid()}-{time.time_ns()}"
    declare(folder, {"hangs": FAULTS["hangs"]})
    config = folder.path / "matrix.yaml"
    config.write_text(config.read_text().replace("MISBEHAVE: '1'", f"MISBEHAVE: {marker}"))
    with subprocess.Popen(folder.command("run", "--runtime", runtime), cwd=folder.path) as run:
        assert eventually(lambda: len(processes_with(marker)) >= 2, 400), "the server and its child never ran"
        run.send_signal(stop)
    assert run.returncode == code
    assert eventually(lambda: not processes_with(marker), 20)
