"""Names what a file is, once it has proved not to be a Keras model."""

import json
import re
import struct
from collections.abc import Collection
from pathlib import Path

from ..errors import UsageError

FETCH_AGAIN = "Fetch or copy it again."
GIVE_THE_MODEL = "Give a model that Keras saved: a .keras or .h5 file, or a SavedModel's folder."
ITS_OWN_TOOLS = "Only Keras models are checked; open it with its own framework."
LOAD_WEIGHTS = "Build the model in code, call its `load_weights`, and save it whole with `model.save`."
_ITS_SOURCE = "If it was converted from a Keras model, give that model."
_DOWNLOAD = "Download the file itself, by its raw or direct link."
_CHECKPOINT = ("part of a TensorFlow checkpoint, which holds weights and no architecture", LOAD_WEIGHTS)
_PYTORCH = ("a PyTorch model", ITS_OWN_TOOLS)
_TABLE_MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)

# What a file starts with, what that makes it, and the next step. The first match wins.
_STARTS = (
    (rb"\Z", "empty", FETCH_AGAIN),
    (rb"version https://(git-lfs|hawser)\.", "a Git LFS pointer, not the model", "Run `git lfs pull`."),
    (rb"/annex/objects/", "a git-annex pointer, not the model", "Run `git annex get` on it."),
    (rb"outs:\s+- md5:", "a DVC pointer, not the model", "Run `dvc pull`."),
    (
        rb"(?i)\s*(<!--.*?-->\s*)*<(!doctype html|html|head|body)",
        "a saved HTML page, not the model",
        _DOWNLOAD,
    ),
    (rb"\s*<(\?xml|Error>)", "an XML document, such as a server's error, and not the model", _DOWNLOAD),
    (rb"PK(\x03\x04|\x03?\Z)", "a zip or `.keras` archive that is truncated or damaged", FETCH_AGAIN),
    (
        rb"(\x89|\xef\xbf\xbd|\xc2\x89)H(DF[\r\n]|D?F?\Z)",
        "an HDF5 file that was truncated, or copied as text",
        FETCH_AGAIN,
    ),
    (rb"\0{256}", "filled with zeros, as an unfinished download is", FETCH_AGAIN),
    (rb"\0\x05\x16\x07", "macOS's record of a file's attributes", "Give the file without `._` in its name."),
    (
        rb"7z\xbc\xaf|Rar!|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18",
        "packed in a way that is not read",
        "Unpack it first.",
    ),
    (rb"....TFL3", "a TensorFlow Lite model", _ITS_SOURCE),
    (rb"GGUF", "a GGUF model", ITS_OWN_TOOLS),
    (rb'....\0\0\0\0\{\s*"', "a safetensors file, which holds weights and no Keras model", ITS_OWN_TOOLS),
    (rb"\x80.(\x95.{8})?\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19", *_PYTORCH),
    (rb"\x93NUMPY", "a NumPy array, not a model", GIVE_THE_MODEL),
    (rb"model_checkpoint_path:", *_CHECKPOINT),
    (rb"\x08\x01\x12.{1,5}\x0a", "a SavedModel's graph, out of its folder", "Give the whole folder."),
    (rb"\x08[\x03-\x14][\x12\x1a\x22\x28\x32\x3a\x42]", "an ONNX model", _ITS_SOURCE),
    (rb"\x0a[\x80-\xff]*.\x0a.[\w./-]+\x12.[A-Z]|node \{", "a frozen TensorFlow graph", _ITS_SOURCE),
)
_NAMES = (
    (r".*\.data-\d+-of-\d+|.*ckpt.*\.meta", *_CHECKPOINT),
    (r".*\.mlmodel", "a Core ML model", _ITS_SOURCE),
    (r".*\.caffemodel", "a Caffe model", ITS_OWN_TOOLS),
    (r"group\d+-shard\d+of\d+(\.bin)?", "part of a TensorFlow.js model", _ITS_SOURCE),
)
# By a key at the top of a JSON file.
_DOCUMENTS = {
    **dict.fromkeys(("modelTopology", "weightsManifest"), ("a TensorFlow.js model", _ITS_SOURCE)),
    "weight_map": ("the index of weights that were saved in shards", LOAD_WEIGHTS),
    "model_type": ("the config of a Transformers model", ITS_OWN_TOOLS),
    "learner": ("an XGBoost model", ITS_OWN_TOOLS),
    "nbformat": ("a notebook, not a model", GIVE_THE_MODEL),
}
_PICKLED = {
    "torch": "a PyTorch",
    "sklearn": "a scikit-learn",
    "xgboost": "an XGBoost",
    "lightgbm": "a LightGBM",
    "catboost": "a CatBoost",
    "statsmodels": "a statsmodels",
    "jax": "a JAX",
}
_MOST_DOCUMENT_BYTES = 2**25


def recognise(path: Path) -> UsageError | None:
    found = _by_content(path)
    return UsageError(f"{path} is {found[0]}. {found[1]}") if found else None


def not_a_model(path: Path) -> UsageError:
    return recognise(path) or UsageError(f"{path} is not a Keras model, by its content. {GIVE_THE_MODEL}")


def checkpoint_error(path: Path) -> UsageError:
    return UsageError(f"{path} is {_CHECKPOINT[0]}. {_CHECKPOINT[1]}")


def zip_error(path: Path, names: Collection[str]) -> UsageError | None:
    """Other libraries' files that are zip archives too."""
    if any(name.endswith("/data.pkl") and name.replace("data.pkl", "version") in names for name in names):
        return UsageError(f"{path} is {_PYTORCH[0]}. {_PYTORCH[1]}")
    if names and all(name.endswith(".npy") for name in names):
        return UsageError(f"{path} holds NumPy arrays, not a model. {GIVE_THE_MODEL}")
    return None


def pickle_error(path: Path, packages: Collection[str]) -> UsageError:
    for package, framework in _PICKLED.items():
        if package in packages:
            return UsageError(f"{path} is {framework} pickle, with no Keras model inside. {ITS_OWN_TOOLS}")
    if {"keras", "tf_keras", "tensorflow"} & set(packages):
        return UsageError(
            f"{path} is a pickle of Keras or TensorFlow objects, with no saved model inside. "
            "If it is a model, unpickle it where it was written and save it with `model.save`."
        )
    return UsageError(f"{path} is a pickle with no Keras model inside. {GIVE_THE_MODEL}")


def _by_content(path: Path) -> tuple[str, str] | None:
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(2048).removeprefix(b"\xef\xbb\xbf")
        file.seek(max(size - len(_TABLE_MAGIC), 0))
        if file.read() == _TABLE_MAGIC:
            return _CHECKPOINT
    pointers, others = _STARTS[:2], _STARTS[2:]
    matches = [
        *((what, step) for pattern, what, step in pointers if re.match(pattern, start)),
        *((what, step) for pattern, what, step in _NAMES if re.fullmatch(pattern, path.name.lower())),
        *((what, step) for pattern, what, step in others if re.match(pattern, start, re.DOTALL)),
    ]
    if matches:
        return matches[0]
    return _document(path) if re.match(rb'\s*\{\s*"', start) and size < _MOST_DOCUMENT_BYTES else None


def _document(path: Path) -> tuple[str, str]:
    try:
        keys = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        return "JSON that is truncated or damaged", FETCH_AGAIN
    if keys.get("name") in ("Sequential", "Graph"):
        return "an architecture from before Keras 1.0, which is not read", LOAD_WEIGHTS
    other = ("JSON, but not what a model's `to_json` writes", GIVE_THE_MODEL)
    return next((found for key, found in _DOCUMENTS.items() if key in keys), other)
