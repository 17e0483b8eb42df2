"""`app`, on folders whose requirements are really installed and whose scripts really start."""

import json
import shutil
from pathlib import Path

import pytest

from keras_matrix.environments.whole_app import lock_app
from keras_matrix.errors import UsageError
from keras_matrix.judging.catalogue import Catalogue
from keras_matrix.project.matrix_file import Project
from keras_matrix.system.progress import Progress

pytestmark = [pytest.mark.tensorflow, pytest.mark.docker]

DAYS = {
    "optimizer-lr": "2025-04-20",
    "windows-weight-paths": "2025-05-22",
    "rescaling-channels": "2025-08-15",
}
FLASK = """
import flask
from tensorflow.keras.models import load_model

{}
flask.Flask(__name__).run(port=80)
"""


def saved_model(user, fixture):
    recipe, saver, kind = fixture.split("/")
    config = user.declare([{"recipes": recipe, "savers": saver, "formats": kind, "loaders": saver}])
    done = user.run("save", "--runtime", "local", "--fixtures", "saved")
    assert done.returncode == 0, done.stderr
    config.unlink()
    return next(user.path.glob(f"saved/{recipe}_{saver}_{kind}_*/model*"))


def ask(user, name, *arguments):
    done = user.run("app", name, "--runtime", "docker", "--json", *arguments)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.nightly
@pytest.mark.parametrize("name", DAYS)
def test_each_logs_app_dies_as_it_did_on_its_day_and_runs_once_patched(folder, name):
    mode = Catalogue.read(Project(None)).modes[name]
    app = shutil.copytree(Path(__file__).with_name("apps") / name, folder.path / "app")
    shutil.copy(saved_model(folder, mode.cell.rsplit("/", 2)[0]), app)

    code, found = ask(folder, "app", "--as-of", DAYS[name], "-o", "patched")
    assert (code, found["state"], found["modes"], found["python"]) == (0, "broken", [name], "3.10")
    assert "".join(mode.deployment_log.message.split())[:120] in "".join(found["error"].split())

    code, found = ask(folder, "patched")  # Today, when only its pins hold it still.
    assert (code, found["state"], [one["verdict"] for one in found["models"]]) == (0, "sound", ["pass"])


@pytest.fixture(scope="module")
def flask_app(shared_folder):
    """Writes an app around a model that Keras 3 loads without a word, and that then predicts otherwise."""
    model = saved_model(shared_folder, "hard-sigmoid/k2.15/h5")

    def write(name, lines, model=model, path="my gates.h5", requirements="Flask"):
        script = shared_folder.write(f"{name}/app.py", FLASK.format(lines))
        shared_folder.write(f"{name}/requirements.txt", f"{requirements}\ntensorflow-cpu\n")
        shared_folder.write(f"{name}/.python-version", "3.12\n")
        (script.parent / path).parent.mkdir(exist_ok=True)
        shutil.copy(model, script.parent / path)
        return name, "--as-of", "2026-12-24"

    return write


def test_an_app_that_starts_with_a_wrong_model_is_broken_and_is_mended(shared_folder, flask_app):
    app = flask_app("silent", 'model = load_model("my gates.h5")\nopen("app.py", "w").close()')
    before = contents(shared_folder.path / "silent")

    code, found = ask(shared_folder, *app, "-o", "mended")
    assert (code, found["state"], found["error"]) == (0, "broken", None)
    assert found["modes"] == ["hard-sigmoid-redefined"]
    assert found["remedies"] == ["tf-keras: use Keras 2, from the package tf-keras"]
    assert '+os.environ["TF_USE_LEGACY_KERAS"] = "1"' in found["diff"]
    assert contents(shared_folder.path / "silent") == before
    pins = (shared_folder.path / "mended/requirements.txt").read_text().splitlines()
    assert "tf-keras==2.22.0" in pins
    assert all("==" in line for line in pins if line and not line.startswith("#"))


@pytest.mark.parametrize(
    ("line", "need"),
    [
        ('import os; os.environ["WEATHER_TOKEN"]', "a secret or a setting (the variable WEATHER_TOKEN)"),
        ('import socket; socket.getaddrinfo("models.invalid", 443)', "the network (models.invalid)"),
        ('import tensorflow as tf; tf.config.list_physical_devices("GPU")[0]', "a GPU"),
    ],
)
def test_an_app_that_needs_its_host_is_not_called_broken(shared_folder, flask_app, line, need):
    code, found = ask(shared_folder, *flask_app("needy", line))
    assert (code, found["state"], found["needs"], found["remedies"]) == (3, "needs", [need], [])


def cures(found):
    return [remedy.partition(":")[0] for remedy in found["remedies"]]


@pytest.mark.nightly
def test_a_moved_import_and_then_a_path_from_another_machine_are_mended(shared_folder, flask_app):
    lines = "from keras.preprocessing.image import ImageDataGenerator, load_img\n"
    lines += r'model = load_model(r"C:\Users\me\Net.keras")'
    app = flask_app("moved", lines, saved_model(shared_folder, "mlp/k3.16/keras"), "models/net.keras")

    code, found = ask(shared_folder, *app, "-o", "moved-mended")
    assert (code, found["modes"], cures(found)) == (0, ["missing-name"], ["moved-import", "model-path"])
    assert "+from tensorflow.keras.preprocessing.image import ImageDataGenerator\n" in found["diff"]
    assert '+model = load_model(r"models/net.keras")' in found["diff"]


@pytest.mark.nightly
@pytest.mark.parametrize(
    ("cure", "path", "change"),
    [
        ("fixed-model", 'os.path.join("models", "words.keras")', 'join("models", "words-fixed.keras")'),
        ("shims", 'glob.glob("models/*")[0]', "+model = keras_shims.load_model(glob"),
    ],
)
def test_a_model_that_no_release_reads_rightly_is_repaired(shared_folder, flask_app, cure, path, change):
    """A fixed copy needs another name, so an app that does not spell the name out gets the shims."""
    model = saved_model(shared_folder, "token-line-separator/k3.16/keras")
    app = flask_app(cure, f"import glob, os\nmodel = load_model({path})", model, "models/words.keras")

    code, found = ask(shared_folder, *app, "-o", f"{cure}-mended")
    assert (code, found["state"], found["error"], cures(found)) == (0, "broken", None, [cure])
    assert change in found["diff"]


@pytest.mark.nightly
def test_an_app_that_another_package_broke_gets_the_pins_of_its_models_day(folder):
    folder.write("app/app.py", FLASK.format('model = load_model("model.h5")'))
    folder.write("app/requirements.txt", "Flask==2.2.2\ntensorflow-cpu==2.13.0\n")  # Werkzeug 3 broke it.
    shutil.copy(saved_model(folder, "mlp/k2.13/h5"), folder.path / "app")

    code, found = ask(folder, "app", "--python", "3.10", "-o", "patched")
    assert (code, found["state"], [one["name"] for one in found["tried"]]) == (0, "broken", ["pins"])
    assert "when Keras 2.13.1 was the newest" in found["remedies"][0]
    assert "+werkzeug==2.3." in found["diff"]


def test_a_pointer_in_place_of_the_model_is_named_and_nothing_is_tried(shared_folder, flask_app):
    pointer = shared_folder.write("pointer", "version https://git-lfs.github.com/spec/v1\nsize 9\n")
    code, found = ask(shared_folder, *flask_app("lfs", 'load_model("net.keras")', pointer, "net.keras"))
    assert (code, found["state"], found["modes"], found["tried"]) == (1, "broken", ["lfs-pointer"], [])


def test_a_package_with_no_wheel_needs_trust_and_is_not_called_broken(shared_folder, flask_app):
    code, found = ask(shared_folder, *flask_app("source", "", requirements="docopt==0.6.2"))
    assert (code, found["state"], found["modes"]) == (3, "needs", [])
    assert found["needs"] == ["to build docopt from source, so add --trust if you trust that code"]


def locked(*requirements, date="2026-12-24", may_build=False):
    return lock_app(Project(None), requirements, "3.12", date, may_build, Progress())


def test_a_package_with_no_wheel_does_not_hide_one_that_no_host_could_install():
    with pytest.raises(UsageError, match=r"tensorflow-cpu==2\.15\.0 has no wheels"):
        locked("docopt==0.6.2", "tensorflow-cpu==2.15.0")


def test_two_apps_with_the_same_tensorflow_share_its_layer():
    one = locked("flask", "tensorflow-cpu==2.19.0").top
    other = locked("tensorflow-cpu", "fastapi", "numpy<2", date="2025-05-22", may_build=True).top
    assert one.key != other.key
    assert (one.parent.key, one.parent.title) == (other.parent.key, "tensorflow-cpu==2.19.0")


@pytest.mark.nightly
def test_a_streamlit_component_is_found_as_its_server_would_find_it(folder):
    folder.write("app/app.py", "import streamlit\nimport streamlit_drawable_canvas\nimport tensorflow\n")
    # That day's TensorFlow cannot be imported beside that day's NumPy.
    folder.write(
        "app/requirements.txt", "streamlit\ntensorflow\nnumpy<2.6\npillow\nstreamlit-drawable-canvas\n"
    )
    code, found = ask(folder, "app", "--as-of", "2026-12-29")
    assert (code, found["state"]) == (0, "sound")
