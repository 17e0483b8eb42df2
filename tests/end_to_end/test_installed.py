"""The package as a user gets it: in a new virtual environment, outside the checkout, and not as root."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from uv import find_uv_bin

ROOT = Path(__file__).parents[2]
NOBODY = 65534
FIXTURE = "adam-cnn/k2.2.4/h5"

pytestmark = pytest.mark.tensorflow


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def home():
    """pytest's own folders are closed to other users."""
    with tempfile.TemporaryDirectory() as folder:
        if os.getuid() == 0:
            os.chown(folder, NOBODY, NOBODY)
        yield Path(folder)


@pytest.fixture(scope="module")
def as_user(home):
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "XDG_"))}
    variables |= {"HOME": str(home), "KERAS_MATRIX_CACHE": "", "PATH": os.defpath}
    for name, value in variables.items():  # Root's certificates may be in a folder that only root can read.
        if ("CERT" in name or "_CA_" in name) and os.path.isfile(value):
            variables[name] = str(shutil.copyfile(value, home / name))
    other = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.getuid() == 0 else {}
    return lambda *command: call(*command, cwd=home, env=variables, **other)


@pytest.fixture(scope="module")
def python(as_user):
    for candidate in (os.path.realpath(sys.executable), "/usr/bin/python3"):
        with contextlib.suppress(OSError, AssertionError):
            as_user(candidate, "-c", "import os, sys; assert sys.version_info >= (3, 11) and os.getuid()")
            return candidate
    pytest.fail("Another user can run no Python 3.11+ here. Install Debian's python3.")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The files as they are now, committed."""
    folder = tmp_path_factory.mktemp("repository")
    for name in call("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(ROOT / name, folder / name)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "test"]):
        call(*git, *step)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_run_and_fix(source, home, as_user, python, repository, tmp_path):
    uv, environment = find_uv_bin(), home / f"venv-{source}"
    requirement = f"git+{repository.as_uri()}"
    if source == "wheel":
        call(uv, "build", "--out-dir", tmp_path, repository)
        [requirement] = tmp_path.glob("*.whl")
    call(uv, "venv", "--python", python, environment)
    call(uv, "pip", "install", "--python", environment, "--link-mode=copy", "--compile-bytecode", requirement)
    command = [environment / "bin/keras-matrix"]
    where = as_user(environment / "bin/python", "-c", "import keras_matrix; print(keras_matrix.__file__)")
    assert where.startswith(str(environment))

    as_user(*command, "run", f"{FIXTURE}/k3.16", "--runtime", "local", "--no-cache", "--fixtures", "saved")
    cells = json.loads((home / "results/results.json").read_text())["cells"]
    assert [cell["verdict"] for cell in cells] == ["fail", "pass", "pass"]

    [model] = home.glob("saved/*/model.h5")
    out = home / f"{source}.keras"
    fixed = json.loads(
        as_user(*command, "fix", model, "--for", "k3.16", "-o", out, "--runtime", "local", "--json")
    )
    assert ([cell["verdict"] for cell in fixed["cells"]], fixed["output"]) == (["pass"], str(out))
    assert out.stat().st_uid != 0
