"""What a log gives away beside its error: the releases, the model's path and its kind of file."""

import ast
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from ..judging.catalogue import Content
from ..project.releases import releases
from .fingerprints import keras_module, keras_releases, tensorflow_releases
from .missing_names import MissingName, missing_in
from .parsing import LoggedError, LoggedFrame, frames_in

_PYTHON = re.compile(r"(?i)(?:python|py(?=3\d)|versions/|\bcp)[-/@]?([23])\.?(\d\d?)(?:[.-]\d+)?[a-z]?[-/]")
_NATIVE = re.compile(r"(?<!\S)(\S+\.cc):(\d{1,7})\]")
_WARNED_AT = re.compile(r"(?<!\S)(\S+\.py):(\d{1,7}): \w*Warning:")
_LIBRARY = re.compile(r"(^|/)(keras|tf_keras|keras_shims|tensorflow(_core)?|h5py)/")

_UNMET = re.compile(
    r"(?:satisfies the requirement|No matching distribution found for|Because(?: all versions of)?) "
    r"([\w.-]+(?:\[[\w,-]+\])?(?:,?[<>=!~]=?[\w.*]+)*)"
)
_KERAS_2_VARIABLE = re.compile(r"during loading\. Expected: \['[^']*:0'")

_STRING = r"""[rR]?(?:"[^"\n]+"|'[^'\n]+')"""
_LOAD_CALL = re.compile(rf"\bload_model\(\s*(?:\d+ +)?(?:(?:file)?path ?= ?)?({_STRING}|\w+) ?[,)]")
_PATH_IN_MESSAGE = re.compile(
    r"filepath=(.{1,300}?)\. (?:Please|Keras)"
    r"|No model config found in the file at ([^<].{0,300}?)\.(?: |$)"
    r"|SavedModel file does not exist at: (.{1,300}?)[/\\]\{saved_model"
    r"|unable to open file: name = '(.{1,300}?)', errno"
    r"|No file or directory found at (\S{1,300})"
    r"|^CannotRepair: (.{1,300}?) (?:is a Git LFS|cannot be read as)"
)
# A frame that only the loading of these formats passes through.
_READERS = {
    r"(legacy_h5_format|hdf5_format)\.py load_model_from_hdf5$": {"h5", "h5-as-keras"},
    r"keras/(engine/saving|models)\.py (load_model|_deserialize_model)$": {"h5", "h5-as-keras"},
    r"saving_lib\.py (load_model|_load_model_from_fileobj|_model_from_config)$": {"keras", "keras-windows"},
    r" model_from_json$": {"json-weights"},
    r"keras/.*saved_model/load\.py load$": {"savedmodel"},
}


@dataclass(frozen=True)
class Clues:
    keras: list[str]  # The releases that could have printed it, oldest first. Empty if the log does not tell.
    package: str  # keras, tf_keras, or tensorflow.keras
    tensorflow: list[str]
    python: str | None
    model: str | None
    formats: frozenset[str]  # Empty if the log does not tell.
    missing: Sequence[MissingName] = ()
    requirement: str | None = None  # One that the installer could not meet.
    failed_package: str | None = None  # The installed package whose line raised, if not the app's own.
    content: Content | None = None  # No log shows it, but `app` has the file.


def gather(text: str, chain: Sequence[LoggedError]) -> Clues:
    """`chain` is the fatal exception and those that led to it. Other tracebacks may be another run's."""
    frames = [frame for raised in chain for frame in raised.frames]
    known = [f for f in frames + [f for r in chain for f in frames_in(r.message[:50_000])] if f.line]
    warned = [LoggedFrame(_forward(file), int(line), "") for file, line in _WARNED_AT.findall(text)[-50:]]
    native = list(dict.fromkeys((_forward(file), int(line)) for file, line in _NATIVE.findall(text)))
    files = "\n".join(frame.file for frame in known or warned)
    paths = _PYTHON.findall(files) or _PYTHON.findall(_forward(text[-20_000:]))
    message = " ".join(raised.text for raised in chain)
    unmet = _UNMET.search(message)
    python = ".".join(paths[-1]) if paths else _python_offered(message)
    package = keras_module(known + warned) or keras_module(known) or "keras"
    keras = keras_releases(known + warned) or keras_releases(known)
    if not keras and _KERAS_2_VARIABLE.search(message):
        keras = [
            str(one.version) for one in releases("keras") if Version("2.12") <= one.version < Version("3")
        ]
    failed = re.search(r"-packages/(\w+)", frames[-1].file) if frames else None
    failed = failed or re.search(r"\b(pickle|joblib)\.load", frames[-1].failing if frames else text[-2000:])
    return Clues(
        keras=keras if package == "tensorflow.keras" else _installable(package, keras, python),
        package=package,
        tensorflow=_installable(
            "tensorflow", tensorflow_releases(known, native) or tensorflow_releases(known, []), python
        ),
        python=python,
        missing=next(filter(None, map(missing_in, reversed(chain))), []),
        requirement=unmet[1].replace(" ", "") if unmet else None,
        failed_package=failed[1] if failed else None,
        model=_model_path(frames, chain),
        formats=frozenset(
            name
            for pattern, names in _READERS.items()
            if any(re.search(pattern, str(frame)) for frame in frames)
            for name in names
        ),
    )


def _installable(package: str, fitting: list[str], python: str | None) -> list[str]:
    """All of them if none is, as when conda or another platform has builds that PyPI lacks."""
    ruled_out = {str(one.version) for one in releases(package, with_yanked=True) if python not in one.pythons}
    return [release for release in fitting if release not in ruled_out] or fitting


def _python_offered(message: str) -> str | None:
    """pip lists the TensorFlows that its Python could install, and the oldest of them gives that away."""
    oldest = re.search(r"requirement tensorflow\S* \(from versions: (\d+\.\d+)\.", message)
    pythons: dict[str, str] = {}
    for release in releases("tensorflow") if oldest else ():
        for python in release.pythons:
            pythons.setdefault(python, f"{release.version.major}.{release.version.minor}")
    return next((python for python, first in pythons.items() if oldest and first == oldest[1]), None)


def is_library(frame: LoggedFrame) -> bool:
    return bool(_LIBRARY.search(frame.short_file))


def _forward(path: str) -> str:
    return re.sub(r"\\+", "/", path)


def _model_path(frames: Sequence[LoggedFrame], chain: Sequence[LoggedError]) -> str | None:
    for raised in reversed(chain):
        if found := _PATH_IN_MESSAGE.search(raised.text):
            return found[found.lastindex or 0]
    for frame in reversed(frames):
        # A notebook also shows the lines after the failing one, which may load other models.
        is_loading = not is_library(frame) and "load_model(" in frame.failing.lstrip().partition("\n")[0]
        start = frame.failing.find("load_model(")
        if is_loading and (call := _LOAD_CALL.match(frame.failing, start)):
            assigned = re.findall(rf"\b{re.escape(call[1])} ?= ?({_STRING})\s*\n", frame.source)
            return _literal(assigned[-1] if assigned else call[1])
    return None


def _literal(source: str) -> str | None:
    if not re.fullmatch(_STRING, source):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # "C:\data" holds an unknown escape.
            path: str = ast.literal_eval(source)
    except (SyntaxError, ValueError):
        return None
    return path if path.isprintable() else None
