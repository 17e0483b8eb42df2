"""The environments that can stand for the one that saved a file."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from ..errors import UsageError
from ..project.config import Environment
from ..project.matrix_file import Project
from .chooser import EnvironmentChooser
from .compatibility import TF_KERAS, matching, series
from .requirements import OTHER_BACKENDS, from_text

STEP_BACK = 3  # One series back is as far as this many forward, since releases read older files.
FIRST_IN_TENSORFLOW = Version("2.4")
# It runs its Python implementations, since the images hold no compiler.
THEANO = {"KERAS_BACKEND": "theano", "THEANO_FLAGS": "cxx=,optimizer=None,floatX=float32"}
# The series of TensorFlow to try for a file that does not say which it is from.
LIKELIEST = {"2.2.4-tf": ["1.15", "2.1"], "2.3.0-tf": ["2.2"], "2.4.0": ["2.3", "2.4"], "2.5.0": ["2.5"]}


@dataclass(frozen=True)
class Saver:
    name: str
    is_exact: bool  # It has the Keras that the file records, on the same backend.


def savers_for(
    project: Project,
    keras: str,
    tensorflow: str | None,
    backend: str | None,
    pythons: Sequence[str] | None = None,
) -> list[Saver]:
    """The release that the file records, if it can be had, and then its nearest declared neighbours.

    A file that holds bytecode needs one of `pythons`.
    """
    if not (recorded := re.match(r"\d{1,4}(\.\d{1,4}){0,2}", keras)):
        raise UsageError(
            f"The file says that Keras '{keras[:40]}' saved it, which is no version. Check the file."
        )
    chooser, version = EnvironmentChooser(project), Version(recorded[0])
    generation = _generation(version, keras.endswith("-tf"))
    on_theano = backend == "theano" and generation.startswith("standalone")
    is_release = keras in (recorded[0], f"{recorded[0]}-tf")
    other = f" {backend}" if backend in OTHER_BACKENDS and version.major >= 3 else ""
    is_exact = is_release and (on_theano or bool(other) or backend in (None, "tensorflow"))
    savers: dict[str, bool] = {}
    for text in _same_release(recorded[0], keras, tensorflow):
        with contextlib.suppress(UsageError):
            savers.setdefault(_on_python(chooser, text + other, pythons), is_exact)
    kin = {
        name: one
        for name, one in chooser.declared().items()
        if _generation(one.version, one.module != "keras") == generation and name not in savers
    }
    able = {name: one for name, one in kin.items() if project.stacks[one.stack].python in (pythons or [])}
    savers |= dict.fromkeys(_nearest(able if pythons and (able or savers) else kin, version), False)
    if not savers:
        raise UsageError(f"No environment can run Keras {keras}. Declare one in matrix.yaml.")
    return [Saver(_on_theano(chooser, name) if on_theano else name, exact) for name, exact in savers.items()]


def _on_python(chooser: EnvironmentChooser, text: str, pythons: Sequence[str] | None) -> str:
    """The usual environment for these requirements, unless its Python will not do."""
    project, name = chooser.project, chooser.environment(from_text(text))
    if pythons is None or project.stacks[project.environment(name).stack].python in pythons:
        return name
    for python in pythons:
        with contextlib.suppress(UsageError):
            return chooser.environment(from_text(f"{text} python=={python}"))
    raise UsageError(f"{text} is not there for Python {' or '.join(pythons)}.")


def _generation(version: Version, is_in_tensorflow: bool) -> str:
    if version.major >= 3:
        return "Keras 3"
    if is_in_tensorflow or version >= FIRST_IN_TENSORFLOW:
        return "tf.keras"
    return f"standalone {max(version.major, 1)}"


def _same_release(number: str, recorded: str, tensorflow: str | None) -> list[str]:
    """Requirements for the environments that record this version, likeliest first."""
    if carriers := TF_KERAS.get(recorded):
        possible = [series(release.version) for release in matching("tensorflow", carriers)]
        known = [one for one in possible if (tensorflow or "").startswith(f"{one}.")][:1]
        return [f"tensorflow=={one}.*,{carriers}" for one in known or LIKELIEST[recorded]]
    if recorded.endswith("-tf") or Version(number).major == 0:  # They need a Python before 3.7.
        return []
    # Keras 2 went on as tf_keras, from 2.14.1.
    is_legacy = Version(number).major == 2 and not matching("keras", SpecifierSet(f"=={number}"))
    return [f"{'tf_keras' if is_legacy else 'keras'}=={number}"]


def _nearest(environments: dict[str, Environment], version: Version) -> list[str]:
    def distance(name: str) -> tuple[int, bool]:
        other = environments[name].version
        return max(other.minor - version.minor, STEP_BACK * (version.minor - other.minor)), other < version

    # One for each release.
    distinct = {(one.version, one.module): name for name, one in reversed(environments.items())}
    return sorted(distinct.values(), key=distance)


def _on_theano(chooser: EnvironmentChooser, name: str) -> str:
    plain = chooser.project.environment(name)
    for declared, one in chooser.declared(THEANO).items():
        if (one.stack, one.keras) == (plain.stack, plain.keras):
            return declared
    twin = plain.model_copy(update={"variables": THEANO, "packages": ["theano==1.0.5"]})
    return chooser.project.environments.add(f"{name}-theano", twin)
