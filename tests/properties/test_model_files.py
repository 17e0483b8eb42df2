"""However a real model file is damaged, reading it gives a result or a clear error.

`models.tar.xz` holds fixtures of the built-in recipes, as `run --fixtures` saves them: a folder for each.
"""

import gzip
import io
import json
import re
import shutil
import struct
import tarfile
import tempfile
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version as Release

from keras_matrix.errors import UsageError
from keras_matrix.inspection import blockers, describing, inspect_model, keras_names, stage, stage_for_saver
from keras_matrix.inspection.failures import reading
from keras_matrix.inspection.isolation import in_child
from keras_shims import CannotRepair
from keras_shims.form import Target, Version
from keras_shims.passes.driver import find_faults, prepare_rebuild
from keras_shims.readers import open_saved
from keras_shims.readers.saved_model.protobuf import read_varint

SEEDED = settings(derandomize=True, database=None, deadline=None)
RANDOM = st.randoms(use_true_random=True)  # Seeded by Hypothesis, and even over a file's places.
SECONDS = 2
RELEASES = [Version(2, 15), Version(3, 3, 3), Version(3, 16)]
VALUES = [
    *(None, True, 0, -1, 7, 2**31, 10**30, 0.5, float("nan"), float("inf"), "", "Dense", "a/b", "\ud800"),
    *([], [[]], [None], [0, 0], [2**31, 2**31], ["x", 0, 0], {}, {"class_name": []}, {"class_name": "Dense"}),
    *({"class_name": "__tuple__"}, {"class_name": "Sequential", "config": {}}),
]
STORED = [
    0,
    -1,
    2**40,
    0.5,
    "",
    "x",
    np.bytes_(b"\xff"),
    [b"x"],
    np.zeros(0),
    np.ones((2, 2)),
    h5py.Empty("f"),
]


BUGS = re.compile("AttributeError|TypeError|NameError|ZeroDivisionError|StopIteration")


@contextmanager
def refusing(kind):
    """Lets a refusal pass, unless it only quotes an error that is the sign of a bug."""
    try:
        yield
    except kind as refusal:
        if BUGS.search(str(refusal)):
            raise AssertionError("A bug passed for damage.") from refusal


def damage_bytes(data, random):
    data = bytearray(data)
    for _ in range(random.choice([1, 1, 2, 8])):
        start, source, size = (random.randint(0, most) for most in (len(data), len(data), 64))
        match random.choice(["flip"] * 4 + ["fill", "overwrite", "overwrite", "splice", "cut", "truncate"]):
            case "flip":
                data[start : start + 1] = [byte ^ 1 << size % 8 for byte in data[start : start + 1]]
            case "fill":
                data[start : start + size] = random.choice([b"\0", b"\xff"]) * size
            case "overwrite":
                data[start : start + size] = data[source : source + size]
            case "splice":
                data[start:start] = data[source : source + size]
            case "cut":
                del data[start : start + size]
            case "truncate":
                del data[start:]
    return bytes(data)


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from places(value[key])


def damage_json(text, random):
    root = [json.loads(text)]
    for _ in range(random.choice([1, 1, 1, 3])):
        found = list(places(root))
        # By name first, or the commonest keys would take most of the draws.
        name = random.choice(list(dict.fromkeys(key for _, key in found)))
        holder, key = random.choice([place for place in found if place[1] == name])
        other, other_key = random.choice(found)
        if random.random() < 0.2 and holder is not root:
            del holder[key]
        else:
            value = random.choice([*random.sample(VALUES, 4), other[other_key], [holder[key]]])
            holder[key] = json.loads(json.dumps(value))
    return json.dumps(root[0])


def damage_hdf5(data, random):
    stream = io.BytesIO(data)
    with h5py.File(stream, "r+") as file:
        configs, names = [key for key in file.attrs if key.endswith("_config")], []
        file.visit(names.append)
        attributes = [(file[name].attrs, key) for name in ["/", *names] for key in file[name].attrs]
        if configs and random.random() < 0.7:
            key = random.choice([configs[0], *configs])
            file.attrs[key] = damage_json(file.attrs[key], random)
        else:
            is_attribute = attributes and random.random() < 0.5
            holder, key = random.choice(attributes) if is_attribute else (file, random.choice(names))
            del holder[key]
            if random.random() < 0.7:
                holder[key] = random.choice(STORED if is_attribute else [*STORED, file["/"], np.dtype("f")])
            elif not is_attribute and random.random() < 0.5:
                file.create_group(key)
    return stream.getvalue()


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def fields_of(data):
    position = 0
    while position < len(data):
        tag, start = read_varint(data, position)
        size = {1: 8, 5: 4}.get(tag & 7) or 0
        if not size:
            number, start = read_varint(data, start)
            size = {0: 0, 2: number}[tag & 7]
        yield tag, data[position : start + size], data[start : start + size]
        position = start + size


def damage_proto(data, random):
    """Changes, repeats or removes one field, and keeps the lengths around it true."""
    if data.startswith(b'{"'):
        return damage_json(data, random).encode()
    try:
        fields = list(fields_of(data))
        index = random.choice(range(len(fields)))
    except (ValueError, LookupError):
        return damage_bytes(data, random)
    if random.random() < 0.7:
        index = random.choices(range(len(fields)), [len(whole) for _, whole, _ in fields])[0]
    parts, (tag, whole, content) = [field[1] for field in fields], fields[index]
    if tag & 7 == 2 and random.random() < 0.9:
        content = damage_proto(content, random)
        parts[index] = varint(tag) + varint(len(content)) + content
    else:
        parts[index] = random.choice(
            [b"", whole * 2, varint(tag & ~7) + varint(random.choice([0, 3, 2**40]))]
        )
    return b"".join(parts)


def damage_zip(data, random):
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(stream, "w", random.choice([0, 8])) as new:
        chosen = random.choice(["config.json", *old.namelist()])
        for name in old.namelist():
            if name != chosen:
                new.writestr(name, old.read(name))
            elif random.random() < 0.95:
                damage = damage_structure if random.random() < 0.9 else damage_bytes
                new.writestr(name, damage(old.read(name), random))
    return stream.getvalue()


def damage_structure(data, random):
    damage = {b"PK": damage_zip, b"\x89H": damage_hdf5}.get(data[:2], damage_proto)
    return damage(data, random)


def damaged_copy(sound, folder, damage, random):
    """Of a fixture's one file, or of its folder with one file damaged or missing."""
    path = folder / sound.name
    if sound.is_file():
        path.write_bytes(damage(sound.read_bytes(), random))
        return path
    files = sorted(each for each in shutil.copytree(sound, path).rglob("*") if each.is_file())
    file = random.choices(files, [each.stat().st_size ** 0.5 for each in files])[0]
    file.write_bytes(damage(file.read_bytes(), random))
    if random.random() < 0.03:
        file.unlink()
    return path


def packed(path, random):
    """In a pickle as Keras makes it, or in a bundle."""
    if path.suffix == ".keras" and random.random() < 0.7:
        data = path.read_bytes()
        start = b"\x80\x03ckeras\ndeserialize_model_from_bytecode\nB" + struct.pack("<I", len(data))
        return damage_bytes(start, random) + data + b"\x85R."
    with tempfile.TemporaryDirectory() as folder:
        bundle = shutil.make_archive(f"{folder}/m", random.choice(["zip", "tar"]), path.parent, path.name)
        data = Path(bundle).read_bytes()
    return damage_bytes(gzip.compress(data, 1, mtime=0) if random.random() < 0.2 else data, random)


def check(path, release):
    """All that `check` does to a file before it starts an environment."""
    with tempfile.TemporaryDirectory() as folder:
        model = inspect_model(path)
        found = blockers(model, Release(str(release)), frozenset(), None)
        assert Release(model.keras)
        assert all(each.text.endswith(".") and not BUGS.search(each.text) for each in found)
        assert stage(model, Path(folder, "a")).exists()
        assert stage_for_saver(model, Path(folder, "b")).exists()


def repair(path, release):
    """All that the shims do before they need Keras. Returns the arrays of the weights."""
    architecture = str(path / "model.json") if list(path.glob("*.h5")) else None
    target = Target(release, lambda kind, argument: keras_names.accepts(release, kind, argument))
    with open_saved(str(next(path.glob("*.h5"), path)), True, architecture) as saved:
        saved.backend = saved.backend or "tensorflow"
        find_faults(saved, target)
        prepare_rebuild(saved, target)
        weights = [weight for layer in saved.model.walk() for weight in layer.weights]
        return [np.asarray(a.load()).tobytes() for w in weights for a in (w.value, *w.slots.values())]


def walk_with_h5py_alone(path):
    def read(name, item):
        with suppress(Exception):
            dict(item.attrs)
        with suppress(Exception):
            item[()]

    for each in [*path.glob("*.h5"), path]:
        with suppress(Exception):
            source = (
                io.BytesIO(zipfile.Path(each, "model.weights.h5").read_bytes())
                if zipfile.is_zipfile(each)
                else each
            )
            with h5py.File(source) as file:
                read("/", file)
                file.visititems(read)


def repair_apart(path, release):
    """The arrays, or None if it is refused. A crash or a hang is excused only if h5py alone has it too."""

    def attempt():
        with refusing(CannotRepair):
            return repair(path, release)

    try:
        return in_child(path, SECONDS, attempt)
    except UsageError:
        with pytest.raises(UsageError, match="crashed, or did not end"):
            in_child(path, SECONDS, lambda: walk_with_h5py_alone(path))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    with tarfile.open(Path(__file__).with_name("models.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(describing, "SECONDS", SECONDS)
        patch.setattr(describing, "FOLDER_SECONDS", SECONDS)
        yield sorted(folder.glob("*/*"))


def test_the_sound_files_are_read(models):
    assert {inspect_model(path).format for path in models} >= {"h5", "keras", "savedmodel", "json-weights"}
    assert all(repair(path, RELEASES[-1]) for path in models)


@pytest.mark.parametrize("damage", [damage_bytes, damage_structure])
@settings(SEEDED, max_examples=25)
@given(random=RANDOM)
def test_the_host_gives_a_result_or_a_usage_error(models, damage, random):
    with tempfile.TemporaryDirectory() as folder, refusing(UsageError):
        check(damaged_copy(random.choice(models), Path(folder), damage, random), random.choice(RELEASES))


@settings(SEEDED, max_examples=10)
@given(random=RANDOM)
def test_so_it_does_for_a_pickle_or_a_bundle(models, random):
    with tempfile.TemporaryDirectory() as folder, refusing(UsageError):
        Path(folder, "model").write_bytes(packed(random.choice(models), random))
        check(Path(folder, "model"), random.choice(RELEASES))


@pytest.mark.parametrize("damage", [damage_bytes, damage_structure])
@settings(SEEDED, max_examples=30)
@given(random=RANDOM)
def test_the_shims_give_a_form_or_refuse(models, damage, random):
    sound, release = random.choice(models), random.choice(RELEASES)
    with tempfile.TemporaryDirectory() as folder:
        arrays = repair_apart(damaged_copy(sound, Path(folder), damage, random), release)
    if arrays is not None and damage is damage_bytes and sound.suffix == ".keras":
        assert arrays == repair(sound, release), "An archive has checksums, so damage must not pass."


def typo(first, *_):
    return first.no_such_attribute


def wrong_call(*_):
    return len()


@pytest.mark.parametrize(("bug", "error"), [(typo, AttributeError), (wrong_call, TypeError)])
@pytest.mark.parametrize(
    "place",
    [
        "keras_shims.readers.common.architecture.renumber_calls",
        "keras_shims.readers.hdf5.distribute_weights",
        "keras_matrix.inspection.headers.check_hdf5",
        "keras_matrix.inspection.kinds._kind_of_hdf5",
        "keras_matrix.inspection.describing.code_in",
    ],
)
def test_a_bug_is_raised_and_not_reported_as_damage(models, monkeypatch, place, bug, error):
    sound = next(path for path in models if "masked-decoder" in path.parent.name)
    monkeypatch.setattr(place, bug)
    with pytest.raises(RuntimeError) as caught:
        inspect_model(sound)
    assert isinstance(caught.value.__cause__, error)
    if place.startswith("keras_shims"):
        with pytest.raises(error):
            repair(sound, RELEASES[-1])


def test_nor_is_a_wrong_key_in_the_logic_around_the_reading(models, monkeypatch):
    monkeypatch.setattr(describing, "custom_objects", lambda header: {}["layres"])
    with pytest.raises(RuntimeError) as caught:
        inspect_model(models[0])
    assert isinstance(caught.value.__cause__, KeyError)


def test_a_stored_type_that_h5py_cannot_name_is_damage(models, tmp_path):
    path = shutil.copy(next(path for path in models if "masked-decoder" in path.parent.name), tmp_path)
    with h5py.File(path, "r+") as file:
        del file.attrs["backend"]
        h5py.h5a.create(file.id, b"backend", h5py.h5t.UNIX_D32LE, h5py.h5s.create(h5py.h5s.SCALAR))
    with pytest.raises(UsageError, match="truncated or damaged"):
        inspect_model(Path(path))
    with pytest.raises(CannotRepair, match="cannot be read as a model"):
        repair(Path(path), RELEASES[-1])


def test_a_heap_on_which_hdf5_would_spin_is_refused(models, tmp_path):
    data = bytearray(next(path for path in models if "k2.15_h5" in path.parent.name).read_bytes())
    first = data.index(b"GCOL") + 16
    data[first : first + 16] = bytes(16)
    (path := tmp_path / "model.h5").write_bytes(data)
    with pytest.raises(UsageError, match="strings do not add up"):
        inspect_model(path)
    with pytest.raises(UsageError, match="strings do not add up"):
        in_child(path, SECONDS, lambda: reading(path)(repair)(path, RELEASES[0]))


def test_one_bit_of_an_archives_weights_is_missed_by_no_reader(models, tmp_path):
    sound = next(path for path in models if "k3.3.3_keras" in path.parent.name)
    data = bytearray(sound.read_bytes())
    data[data.index(max(repair(sound, RELEASES[-1]), key=len))] ^= 1
    (path := tmp_path / "model.keras").write_bytes(data)
    with pytest.raises(UsageError, match="checksum"):
        inspect_model(path)
    with pytest.raises(CannotRepair, match="CRC"):
        repair(path, RELEASES[-1])
