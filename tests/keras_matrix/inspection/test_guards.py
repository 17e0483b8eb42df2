"""Nothing in a model leads outside it, and nothing in it costs without bound."""

import gzip
import io
import json
import os
import signal
import stat
import tarfile
import zipfile

import h5py
import pytest

from keras_matrix.errors import UsageError
from keras_matrix.inspection.isolation import in_child, sharing_a_child
from keras_shims import CannotRepair
from keras_shims.readers import open_saved
from keras_shims.readers.common import limits


def external_link(file):
    file["extra/w"] = h5py.ExternalLink("other.h5", "/w")


def external_storage(file):
    file.create_dataset("extra/w", (4,), "u1", external=[("other.bin", 0, 4)])


def virtual_dataset(file):
    layout = h5py.VirtualLayout((4,), "u1")
    layout[:] = h5py.VirtualSource("other.h5", "w", (4,))
    file.create_virtual_dataset("w", layout)


def cycle(file):
    file["extra/again"] = file.require_group("extra")


def deep_groups(file):
    file.create_group("g/" * 150)


def hollow_array(file):
    file.create_dataset("w", (2**20, 2**20), "f4", chunks=(1, 8))


EDITS = {
    external_link: "external link",
    external_storage: "in another file",
    virtual_dataset: "in another file",
    cycle: "in two places",
    deep_groups: "100 levels",
    hollow_array: "expands past",
}


@pytest.mark.parametrize("edit", EDITS)
def test_hdf5_in_every_container(files, refusal, edit):
    files.json()
    for path in files.h5(), files.weights():
        with h5py.File(path, "r+") as file:
            edit(file)
        assert EDITS[edit] in refusal(path)
        assert EDITS[edit] in refusal(
            files.zip("bundle.zip", {"a": path.read_bytes(), "b": files.json().read_text()})
        )
    parts = files.parts(store=files.store(edit=edit))
    assert EDITS[edit] in refusal(files.zip("model.keras", parts))
    assert EDITS[edit] in refusal(files.unpacked("unzipped", parts))


@pytest.mark.parametrize("edit", EDITS)
def test_the_shims_refuse_the_same(files, edit):
    with pytest.raises(CannotRepair, match=r"no real model|Keras never writes"):
        open_saved(str(files.archive(store=files.store(edit=edit)))).__enter__()


@pytest.mark.parametrize(
    "name", ["../out.txt", "assets/../../out.txt", "..\\out.txt", "C:/out.txt", "{folder}/out.txt"]
)
def test_paths_in_an_archive(files, refusal, name):
    name = name.format(folder=files.folder)
    assert "leads outside" in refusal(files.zip("model.keras", files.parts() | {name: ""}))
    assert "leads outside" in refusal(files.zip("bundle.zip", {name: ""}))
    with tarfile.open(path := files.folder / "bundle.tgz", "w:gz") as tar:
        tar.addfile(tarfile.TarInfo(name), io.BytesIO())
    assert "leads outside" in refusal(path)
    assert not (files.folder / "out.txt").exists()


def test_links_in_an_archive(files, refusal):
    link = zipfile.ZipInfo("assets/words.txt")
    link.external_attr = stat.S_IFLNK << 16
    assert "is a link" in refusal(files.zip("model.keras", files.parts() | {link: "other"}))
    member = tarfile.TarInfo("model.h5")
    member.type, member.linkname = tarfile.SYMTYPE, str(files.h5())
    with tarfile.open(path := files.folder / "bundle.tar", "w") as tar:
        tar.addfile(member)
    assert "is a link" in refusal(path)


@pytest.mark.parametrize("name", ["assets", "assets/words.txt", "config.json"])
def test_links_in_a_models_folder(files, refusal, name):
    outside = files.write("outside/words.txt", "{}")
    link = files.unpacked("net", files.parts()) / name
    link.unlink(missing_ok=True)
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(outside.parent if name == "assets" else outside)
    assert "outside the model's folder" in refusal(files.folder / "net")


def test_a_folder_is_not_searched_through_links(files, refusal):
    (files.write("inside/notes.txt", "a").with_name("model.h5")).symlink_to(files.h5())
    assert "outside the model's folder" in refusal(files.folder / "inside")


def test_a_saved_models_assets(files, refusal):
    assert "leads outside" in refusal(files.unpacked("net", files.saved_model(assets=["../../words.txt"])))


@pytest.mark.parametrize("depth", [150, 100_000])
def test_nested_json(files, refusal, depth):
    config = json.dumps(files.config(extra="here")).replace('"here"', "[" * depth + "]" * depth)
    path = files.zip("model.keras", files.parts() | {"config.json": config})
    assert "100 levels" in refusal(path)
    with pytest.raises(CannotRepair, match="100 levels"):
        open_saved(str(path)).__enter__()


def test_expansion(files, refusal, monkeypatch):
    monkeypatch.setattr(limits, "FREE_BYTES", limits.MIB)
    zeros = bytes(4 * limits.MIB)
    archive = files.zip("model.keras", files.parts() | {"assets/zeros": zeros})
    for path in (
        archive,
        files.zip("bundle.zip", {"zeros": zeros}),
        files.write("zeros.gz", gzip.compress(zeros)),
    ):
        assert "expands past" in refusal(path)
    with pytest.raises(CannotRepair, match="expands past"):
        open_saved(str(archive)).__enter__()


def test_size_and_number(files, refusal, monkeypatch):
    os.truncate(path := files.h5(), limits.MOST_BYTES + 1)  # which takes no room on disk
    assert "limit of 64 GiB" in refusal(path)
    monkeypatch.setattr(limits, "MOST_ENTRIES", 3)
    assert "more than 3 entries" in refusal(files.zip("model.keras", files.parts() | {"a": ""}))
    monkeypatch.setattr(limits, "MOST_CONFIG_BYTES", 50)
    assert "MiB of JSON" in refusal(files.json())


def spin():
    while True:
        pass


def crash():
    signal.raise_signal(signal.SIGSEGV)


@pytest.mark.parametrize("read", [spin, crash])
def test_a_reader_that_never_answers(tmp_path, read):
    with pytest.raises(UsageError, match="crashed, or did not end"):
        in_child(tmp_path, 1, read)


def refuse():
    raise UsageError("no")


@pytest.mark.parametrize("bad", [spin, crash, refuse])
def test_a_shared_reader_serves_sound_files_and_none_after_a_bad_one(tmp_path, bad):
    with sharing_a_child():
        first, second = (in_child(tmp_path, 1, os.getpid) for _ in range(2))
        with pytest.raises(UsageError):
            in_child(tmp_path, 1, bad)
        last = in_child(tmp_path, 1, os.getpid)
    assert first == second != os.getpid()
    assert last not in (first, os.getpid())
    for pid in first, last:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)
