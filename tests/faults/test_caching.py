"""What the cache may answer for: its keys, damaged entries, and runs that share it."""

import shutil

import pytest

from keras_matrix.project.locations import BUILTIN, PACKAGE
from keras_matrix.system.cache import Cache

pytestmark = pytest.mark.tensorflow

TREATMENTS = ["stock", "shim", "fix"]


def rerun(rig, *arguments):
    """The treatments that a run did not take from the cache."""
    rig.run("-n", 1, *arguments)
    return [cell["treatment"] for cell in rig.folder.cells().values() if not cell["cached"]]


def test_a_change_reruns_the_cells_that_it_can_reach_and_no_others(rig, build):
    build("k2.15")
    copy = rig.folder.path / "checkout"
    for package in ("keras_matrix", "keras_probe", "keras_shims"):
        shutil.copytree(PACKAGE.parent / package, copy / "harness" / package)
    for name in ("matrix.yaml", "fixtures", "images"):
        (copy / name).symlink_to(BUILTIN / name)
    rig.variables["PYTHONPATH"] = str(copy / "harness")

    def edit(path):
        path.write_text(path.read_text() + "\nEDITED = True\n")

    def declare(**loader):
        rig.declare(
            {"model": "pass"}, treatments=TREATMENTS, loader={"stack": "tf2.15", "keras": "2.15.0", **loader}
        )
        shutil.copy(BUILTIN / "fixtures/recipes/mlp.py", rig.folder.path / "fixtures/recipes/model.py")

    declare()
    assert rerun(rig) == TREATMENTS
    edit(copy / "harness/keras_matrix/judging/verdicts.py")
    assert rerun(rig) == []
    edit(copy / "harness/keras_shims/loading.py")
    assert rerun(rig) == ["shim", "fix"]
    edit(copy / "harness/keras_probe/jobs.py")
    assert rerun(rig, "*/stock") == ["stock"]
    declare(variables={"TF_CPP_MIN_LOG_LEVEL": "1"})
    assert rerun(rig, "*/stock") == ["stock"]
    declare(variables={"TF_CPP_MIN_LOG_LEVEL": "1"}, stack="tf1.15", keras="2.2.4")
    assert rerun(rig, "*/stock") == ["stock"]
    edit(rig.folder.path / "fixtures/recipes/model.py")
    assert rerun(rig, "*/stock") == ["stock"]
    assert rerun(rig, "*/stock") == []
    assert rerun(rig, "*/stock", "--no-cache") == ["stock"]


@pytest.mark.docker
def test_one_runtime_does_not_answer_for_the_other(rig):
    rig.declare({"model": "pass"})
    assert [rerun(rig, "--runtime", name) for name in ("local", "docker", "local")] == [
        ["stock"],
        ["stock"],
        [],
    ]


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[-len(data) // 20] ^= 1
    path.write_bytes(data)


def put_in_its_place(path):
    """A folder for a file, or a file for a folder."""
    if path.is_dir():
        shutil.rmtree(path)
        path.touch()
    else:
        path.unlink()
        path.mkdir()


DAMAGE = [
    ("observations/*", flip_a_bit),
    ("observations/*", put_in_its_place),
    ("fixtures/*/model.h5", flip_a_bit),
    ("fixtures/*/outputs.npz", lambda path: path.unlink()),
    ("fixtures/*", put_in_its_place),
]


def test_a_damaged_fixture_or_observation_is_made_again(rig):
    rig.declare({"model": "pass"})
    rig.run()
    for pattern, damage in DAMAGE:
        for path in list(rig.cache.glob(pattern)):
            damage(path)
        assert rerun(rig) == ["stock"], pattern
    assert rerun(rig) == []


def test_a_damaged_environment_is_installed_again(rig):
    """This damage shows only as a model loads, where it would pass for the model's fault."""
    rig.prepare_cache(shares_layers=False)
    rig.declare({"model": "pass"})
    shared, layers = Cache.from_settings().root / "layers", Cache(rig.cache).section("layers")
    *below, keras = rig.locked("loader").chain
    rig.share(below)
    shutil.copytree(shared / keras.key, layers / keras.key, symlinks=True)
    assert "Installing" not in rig.run()
    source = layers / keras.key / keras.site_packages / "keras/engine/saving.py"
    source.write_text(source.read_text().replace("model_weights", "model_we1ghts"))
    next(rig.cache.glob("venvs/*/pyvenv.cfg")).unlink()
    assert "Installing Keras 2.2.4" in rig.run("--no-cache")
    assert rig.cells() == {"model": "pass"}


def test_two_runs_share_a_cache(rig, runtime):
    names = [f"model-{number}" for number in range(4)]
    rig.declare({name: f"{name!r}" for name in names})
    runs = [rig.start("run", "-n", 1, "--no-cache", "--out", out) for out in ("one", "two")]
    for run in runs:
        rig.finish(run, 0)
    assert rig.cells(out="one") == rig.cells(out="two") == dict.fromkeys(names, "pass")
    # Had either saved a fixture again, its observations would have other keys.
    assert [len(list((rig.cache / name).iterdir())) for name in ("fixtures", "observations")] == [4, 4]


def test_a_run_is_not_swept_up_by_one_that_starts_later(rig, runtime):
    rig.declare({"slow": "ask", "quick": "pass"})
    slow = rig.start("run", "slow")
    rig.asking()
    rig.run("quick", "--out", "other")
    rig.answer("pass")
    rig.finish(slow, 0)
