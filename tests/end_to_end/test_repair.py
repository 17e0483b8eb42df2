"""Keras 2.2.4 saves, Keras 3.9.2 loads, on real TensorFlow in the local runtime."""

import shutil
from xml.etree import ElementTree

import h5py
import pytest

from keras_matrix.project.locations import BUILTIN
from keras_matrix.system.seals import seal

pytestmark = pytest.mark.tensorflow

RULE = {"recipes": ["adam-cnn", "text-lstm"], "savers": "k2.2.4", "formats": "h5", "loaders": "k3.9.2"}
ADAM = "adam-cnn/k2.2.4/h5"
LOCAL = ["--runtime", "local"]
RUN = ["run", *LOCAL, "--fixtures", "saved"]


@pytest.fixture(scope="module")
def project(shared_folder):
    shared_folder.declare([RULE], controls=True)
    done = shared_folder.run(*RUN, "--no-cache")
    assert done.returncode == 0, done.stdout + done.stderr
    return shared_folder


def test_the_log_is_reproduced_and_both_cures_keep_the_training_state(project):
    cells = project.cells()
    stock = cells[f"{ADAM}/k3.9.2/stock"]
    assert (stock["verdict"], stock["modes"]) == ("fail", ["optimizer-lr"])
    assert stock["error"]["frames"][-1] == {
        "file": "keras/src/optimizers/base_optimizer.py",
        "line": 90,
        "function": "__init__",
    }
    assert "failed call to cuInit" in (project.path / "results" / stock["log"]).read_text()
    for treatment in ("shim", "fix"):
        cured = cells[f"{ADAM}/k3.9.2/{treatment}"]
        assert (cured["verdict"], cured["lost"], cured["warnings"]) == ("pass", [], [])
        assert "standalone-optimizer" in cured["passes"]
        assert "cuinit-303" in cured["noise"]
    assert cells[f"{ADAM}/k2.2.4/stock"]["verdict"] == "pass"


def test_a_silent_difference_is_wrong_and_is_cured(project):
    cells = [project.cells()[f"text-lstm/k2.2.4/h5/k3.9.2/{name}"] for name in ("stock", "shim", "fix")]
    assert [cell["verdict"] for cell in cells] == ["wrong", "pass", "pass"]


def test_the_results_name_the_versions_that_really_ran(project):
    found = project.results()["environments"]
    assert [found["k2.2.4"][key] for key in ("tensorflow", "keras", "runtime")] == [
        "1.15.5",
        "2.2.4",
        "local",
    ]
    assert found["k3.9.2"]["python"].startswith("3.10.")
    suite = ElementTree.parse(project.path / "results/junit.xml").find("testsuite")
    assert [case.get("name") for case in suite] == list(project.cells())


def test_forked_and_fresh_cells_agree(project):
    assert project.run(*RUN, "--fresh", "--no-cache", "--out", "fresh").returncode == 0

    def outcomes(out):
        return {name: cell | {"seconds": 0} for name, cell in project.cells(out).items()}

    assert outcomes("fresh") == outcomes("results")


def test_an_unchanged_run_comes_from_the_cache(project):
    assert project.run(*RUN, "--out", "again").returncode == 0
    again = project.cells("again")
    assert all(cell["cached"] for cell in again.values())
    assert [c["verdict"] for c in again.values()] == [c["verdict"] for c in project.cells().values()]


def test_one_changed_weight_is_caught(project):
    shutil.copytree(project.path / "saved", project.path / "changed")
    [fixture] = (project.path / "changed").glob("adam-cnn*")
    with h5py.File(fixture / "model.h5", "r+") as file:
        file["model_weights/dense_2/dense_2/bias:0"][0] += 0.01
    seal(fixture)
    done = project.run(
        "run", *LOCAL, "--fixtures", "changed", f"{ADAM}/k3.9.2/fix", "--out", "changed-results"
    )
    [cell] = project.cells("changed-results").values()
    assert (done.returncode, cell["verdict"], cell["unexpected"], cell["flaky"]) == (1, "wrong", True, False)
    assert f"keras-matrix cell {ADAM}/k3.9.2/fix --runtime local" in done.stdout


def test_expectations_fail_in_both_directions_until_they_are_updated(project, folder):
    folder.declare([RULE])
    run = ["run", *LOCAL, "--fixtures", project.path / "saved", "adam-cnn"]
    flipped = "schema: 1\nk2.2.4/h5:\n  k3.9.2: {stock: pass, shim: fail optimizer-lr}\n"
    folder.write("fixtures/expected/adam-cnn.yaml", flipped)
    assert folder.run(*run).returncode == 1
    assert [cell["unexpected"] for cell in folder.cells().values()] == [True, True, False]
    assert folder.run(*run, "--update-expected").returncode == 0
    assert folder.run(*run).returncode == 0


def test_only_an_error_that_the_file_foretells_needs_no_second_try(project, folder):
    folder.declare([RULE | {"treatments": "stock"}])
    run = ["run", *LOCAL, "--fixtures", project.path / "saved"]
    assert folder.run(*run, "--no-cache").returncode == 0  # It leaves one try of each in the cache.
    for recipe in RULE["recipes"]:
        folder.write(f"fixtures/expected/{recipe}.yaml", "schema: 1\nk2.2.4/h5:\n  k3.9.2: {stock: pass}\n")
    assert folder.run(*run).returncode == 1
    cached = {cell["verdict"]: cell["cached"] for cell in folder.cells().values()}
    assert cached == {"fail": True, "wrong": False}


def test_a_cell_that_departs_from_its_log_fails_the_run_even_when_updating(project, folder):
    folder.declare([RULE])
    mode = (BUILTIN / "fixtures/modes/optimizer-lr.yaml").read_text()
    folder.write("fixtures/modes/optimizer-lr.yaml", mode.replace("adam.py:62", "adam.py:63"))
    run = ["run", *LOCAL, "--fixtures", project.path / "saved", f"{ADAM}/k3.9.2/stock", "--update-expected"]
    done = folder.run(*run)
    assert done.returncode == 1
    assert "not the log of optimizer-lr: frames" in done.stdout


def test_one_cell_prints_its_whole_log(project):
    done = project.run("cell", f"{ADAM}/k3.9.2/stock", *LOCAL)
    assert done.returncode == 0
    for text in ("Unable to register cuDNN factory", "Traceback", "not recognized: {'lr'", "Remedy:"):
        assert text in done.stdout


def test_a_repaired_model_trains_in_graph_mode_from_the_shell(project):
    script = (
        "import keras_shims, numpy; model = keras_shims.load_model('model.h5');"
        "model.fit(numpy.load('inputs.npz')['arr_0'], numpy.load('targets.npz')['arr_0'][:8], verbose=0);"
        "print('steps', model.optimizer.iterations.numpy())"
    )
    done = project.run(
        "cell", f"{ADAM}/k3.9.2/shim", "--shell", *LOCAL, typed=f'python -c "{script}"; exit 7'
    )
    assert (done.returncode, done.stdout.strip()) == (7, "steps 3")
