"""A custom layer that changes in Keras 3, behind a scaling that only an air pressure gets through."""

import json
import subprocess

import pytest
from benchmarks.measuring import built

pytestmark = pytest.mark.tensorflow

LAYERS = """
import keras

class Gate(keras.layers.Layer):
    def call(self, values):
        return keras.activations.hard_sigmoid(values)
"""
SAVE = """
import keras, numpy as np
from layers import Gate

dense = keras.layers.Dense(1)
dense.build((None, 1))
dense.set_weights([np.array([[1 / 500]]), np.array([-101325 / 500])])
for name, scaling in {"dense": dense, "rescaling": keras.layers.Rescaling(1 / 500, -101325 / 500)}.items():
    other, pressure = keras.Input((4,), name="other"), keras.Input((1,), name="pressure")
    both = keras.layers.Concatenate()([other, Gate(name="gate")(scaling(pressure))])
    keras.Model([other, pressure], keras.layers.Dense(2)(both)).save(name + ".h5")
np.savez("real.npz", other=np.random.rand(8, 4), pressure=101325 + 500 * np.random.randn(8, 1))
"""


@pytest.fixture(scope="module")
def user(shared_folder):
    shared_folder.write("layers.py", LAYERS)
    runtime, environment = built("k2.15")
    subprocess.run([runtime.python(environment), "-c", SAVE], cwd=shared_folder.path, check=True)
    return shared_folder


def outcome(user, *arguments):
    done = user.run(*arguments, "--custom-objects", "layers.py", "--runtime", "local", "--json")
    cell = json.loads(done.stdout)["cells"][0]
    return done.returncode, cell["verdict"], "`gate`" in cell["reason"]


def test_the_inputs_follow_the_offset_of_a_rescaling(user):
    assert outcome(user, "check", "rescaling.h5", "--on", "k3.16") == (1, "wrong", True)


def test_code_that_no_input_moves_is_unverified_until_real_ones_do(user):
    assert outcome(user, "check", "dense.h5", "--on", "k3.16") == (1, "unverified", True)
    assert outcome(user, "check", "dense.h5", "--on", "k3.16", "--inputs", "real.npz") == (1, "wrong", True)
    assert outcome(user, "check", "dense.h5", "--on", "k2.15") == (0, "pass", False)


def test_fix_writes_a_copy_only_without_that_code(user):
    fix = ["fix", "dense.h5", "--for", "k3.16", "-o", "copy.keras"]
    assert outcome(user, *fix) == (1, "unverified", True)
    assert not (user.path / "copy.keras").exists()
    assert outcome(user, *fix, "--no-code", "--inputs", "real.npz") == (0, "pass", False)


def test_a_folders_row_asks_for_the_class_that_was_not_given(user):
    done = user.run("check", ".", "--on", "k3.16", "--runtime", "local", "--json")
    advice = [row["advice"] for row in json.loads(done.stdout)["rows"] if row["model"] == "dense.h5"]
    assert advice == ["Add `--custom-objects FILE.py`, with a file that defines it."]


def test_the_last_words_say_how_to_get_further(user):
    own = ["--custom-objects", "layers.py", "--runtime", "local"]
    checked = user.run("check", "dense.h5", "--on", "k3.16", *own)
    assert "take them with `--inputs`" in " ".join(checked.stdout.split())
    fixed = user.run("fix", "rescaling.h5", "--for", "k3.16", "-o", "other.keras", *own)
    assert fixed.stdout.rstrip().endswith("add --no-code.")
