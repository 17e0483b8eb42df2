"""However a file is damaged, the answer is a result or a UsageError."""

import json
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from packaging.version import Version

from keras_matrix.errors import UsageError
from keras_matrix.inspection import blockers, describing, inspect_model, stage, stage_for_saver

SEEDED = settings(
    derandomize=True,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
EDITS = st.lists(st.tuples(st.integers(0, 10**6), st.binary(min_size=1, max_size=4)), min_size=1, max_size=8)
VALUES = st.sampled_from(
    [None, 0, -1, "", "Dense", [], [[]], {}, {"class_name": "Dense"}, {"class_name": []}]
)
TRAINING = {"loss": "mse", "optimizer_config": {"class_name": "SGD", "config": {"lr": 0.1}}}


@pytest.fixture(autouse=True)
def _little_patience(monkeypatch):
    monkeypatch.setattr(describing, "SECONDS", 2)


def use(path):
    with suppress(UsageError), tempfile.TemporaryDirectory() as folder:
        model = inspect_model(path)
        assert model.keras[0].isdigit()
        for release in ("2.10.0", "2.15.0", "3.16.0"):
            assert all(
                each.text.endswith(".") for each in blockers(model, Version(release), frozenset(), None)
            )
        assert stage(model, Path(folder, "a")).exists()
        assert stage_for_saver(model, Path(folder, "b")).exists()


def damaged(content, edits):
    content = bytearray(content)
    for place, data in edits:
        start = place % len(content)
        content[start : start + len(data)] = data
    return bytes(content)


@pytest.mark.parametrize(
    "format", ["h5", "archive", "store", "pickle", "saved_model.pb", "keras_metadata.pb"]
)
@SEEDED
@given(edits=EDITS)
def test_damaged_bytes(files, format, edits):
    if format.endswith(".pb"):
        members = files.saved_model()
        use(files.unpacked("net", members | {format: damaged(members[format], edits)}))
    elif format == "store":
        use(files.archive(store=damaged(files.store("\\"), edits)))
    elif format == "pickle":
        archive = files.archive().read_bytes()
        start = b"\x80\x03ckeras\ndeserialize_model_from_bytecode\nB" + len(archive).to_bytes(4, "little")
        use(files.write("model.pkl", damaged(start, edits) + archive + b"\x85R."))
    else:
        path = files.h5(training=TRAINING) if format == "h5" else files.archive()
        use(files.write(path.name, damaged(path.read_bytes(), edits)))


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from places(value[key])


@settings(SEEDED, max_examples=50)
@given(place=st.integers(0, 10**6), value=VALUES, version=st.sampled_from(["1.2.2", "2.15.0", "3.10.0"]))
def test_a_config_with_a_value_of_the_wrong_kind(files, place, value, version):
    wrapped = files.layer("TimeDistributed", "each", layer=files.layer("Activation", "a", activation="relu"))
    config = json.loads(json.dumps(files.config(wrapped, version=version) | {"compile_config": TRAINING}))
    holder, key = (found := list(places(config)))[place % len(found)]
    holder[key] = value
    use(files.zip("model.keras", files.parts(version=version) | {"config.json": json.dumps(config)}))
