"""Environments for an ENV argument or for a file's saver. They are declared in memory, and not yet locked."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from packaging.version import Version

from ..cells import SEGMENT
from ..errors import UsageError, suggest
from ..project.matrix_file import Project
from ..project.releases import COMPANIONS, FRAMEWORKS
from ..system.cache import Cache
from ..system.progress import Progress
from . import requirements
from .chooser import EnvironmentChooser, possible_pairs
from .installed import FORM
from .lock_files import versions_in
from .locking import Locker
from .requirements import OTHER_BACKENDS, AskedVersions
from .savers import Saver, savers_for

__all__ = [
    "NEWEST_KERAS",
    "Choice",
    "Saver",
    "announce",
    "choose",
    "environment_for",
    "read_wanted",
    "savers_for",
]

NEWEST_KERAS = "keras"  # As a requirement.
FORMS = (
    "ENV is a name from matrix.yaml, requirements such as keras==3.10.0, or a requirements.txt. "
    "For one that exists, write python:PATH or image:NAME."
)
MODEL_SUFFIXES = (".h5", ".hdf5", ".keras", ".pkl", ".pickle", ".joblib", ".pb", ".tflite", ".onnx")
# The names that `EnvironmentChooser` gives, and the short form k3.4.1.
GIVEN_NAME = r"(?P<prefix>k|tf_keras|tfk)(?P<keras>\d+\.\d+\.\d+)(-(?P<stack>.+))?"
GIVEN_STACK = r"tf(\d+\.\d+\.\d+(?:\.post\d+)?)-py(3\.\d+)"


@dataclass(frozen=True)
class Choice:
    """The environment that meets an ENV argument, and what its user should know of how it does."""

    text: str
    name: str
    notes: tuple[str, ...] | None = None  # None for a name that stood for itself.


def choose(project: Project, text: str) -> Choice:
    if (name := project.config.named(text := text.strip())) in project.environments:
        return Choice(text, name)
    chooser = EnvironmentChooser(project)
    wanted = read_wanted(_spelt_out(chooser, text), project)
    try:
        name = chooser.environment(wanted)
    except UsageError as error:
        raise UsageError(f"No environment meets {text}: {error}") from error
    return Choice(text, name, (*wanted.notes, *_notes(project, name, wanted, os.path.isfile(text))))


def environment_for(project: Project, text: str) -> str:
    return choose(project, text).name


def announce(project: Project, choices: Iterable[Choice], progress: Progress) -> None:
    """Say what each of the arguments that gave requirements came to, which takes locking it."""
    for choice in dict.fromkeys(one for one in choices if one.notes is not None):
        locked = Locker(project, Cache.from_settings(), progress).lock(choice.name)
        pins, backend = versions_in("".join(layer.pins for layer in locked.top.chain)), locked.spec.runs_on
        parts = [f"Python {locked.top.python}", f"{backend} {locked.version_of(backend)}"]
        parts += [f"{locked.spec.module} {locked.spec.keras}"]
        parts += [f"{name} {pins[name]}" for name in COMPANIONS if name in pins]
        met = f"For `{choice.text}`, this uses {', '.join(parts)}. Its short name is {choice.name}."
        progress.say("\n  ".join([met, *(choice.notes or ())]))


def read_wanted(text: str, project: Project) -> AskedVersions:
    """From a file, or from requirements."""
    if re.fullmatch(FORM, text):
        raise UsageError(
            f"{text} is used as it is, so no other Keras can be put there. "
            "Name the releases that it has in its place, such as 'tensorflow==2.19.0 python==3.11'."
        )
    path = Path(os.path.expanduser(text))
    is_package = re.match(r"(keras|tf[-_]keras|tensorflow)(-\w+)?$", text, re.IGNORECASE)
    if path.suffix.lower() in MODEL_SUFFIXES:
        raise UsageError(
            f"{text} is a model, where an environment is expected. Name one model at a time. {FORMS}"
        )
    if os.path.exists(path) and not os.path.isdir(path):
        return requirements.from_file(path)
    if text and os.path.isdir(path) and not is_package:
        raise UsageError(f"{text} is a folder. Name its requirements.txt. {FORMS}")
    if re.search(r"^[^=<>~]*(/|\.(txt|in|lock|ya?ml|toml)$)", text, re.IGNORECASE):
        near = get_close_matches(path.name, [one.name for one in path.parent.glob("*.*")], n=1, cutoff=0.8)
        advice = f"Did you mean {path.with_name(near[0])}?" if near else f"Check the path. {FORMS}"
        raise UsageError(f"There is no file {text}. {advice}")
    if not text or (re.fullmatch(SEGMENT, text) and not is_package):
        declared = project.environments.keys() - project.environments.on_demand.keys()
        advice = _as_requirement(text) or suggest(text, declared)
        raise UsageError(f"There is no environment '{text}'. {advice} {FORMS}")
    return requirements.from_text(text)


def _as_requirement(text: str) -> str | None:
    """A version, bare or after a package, is nearer to a requirement than to any name."""
    if not (found := re.fullmatch(r"(tf|tensorflow|keras|)-?(\d+(\.\d+){0,2})", text.lower())):
        return None
    package = "tensorflow" if found[1].startswith("t") else "keras"
    return f"Did you mean '{package}=={found[2]}{'.*' * (found[2].count('.') < 2)}'?"


def _spelt_out(chooser: EnvironmentChooser, text: str) -> str:
    """The requirements behind a name that an earlier command printed. Other text stays as it is."""
    if not (given := re.fullmatch(GIVEN_NAME, text)):
        return text
    keras = {"k": "keras", "tf_keras": "tf_keras"}.get(given["prefix"])
    pins = [f"{keras}=={given['keras']}"] if keras else []
    if (stack := given["stack"]) in chooser.stacks:
        python = chooser.project.stacks[stack].python
        pins += [f"tensorflow=={chooser.stacks[stack]['tensorflow']}", f"python=={python}"]
    elif stack in OTHER_BACKENDS:
        pins += [stack]
    elif (declared := chooser.project.stacks.get(stack or "")) and (other := _backend_of(chooser, stack)):
        pins += [other, f"python=={declared.python}"]
    elif new := re.fullmatch(GIVEN_STACK, stack or ""):
        pins += [f"tensorflow=={new[1]}", f"python=={new[2]}"]
    elif stack:
        return text
    return " ".join(pins) or text


def _backend_of(chooser: EnvironmentChooser, stack: str) -> str | None:
    on_it = (one.backend for one in chooser.project.environments.values() if one.stack == stack)
    return next(filter(OTHER_BACKENDS.__contains__, on_it), None)


def _notes(project: Project, name: str, wanted: AskedVersions, is_file: bool) -> list[str]:
    environment = project.environment(name)
    python = project.stacks[environment.stack].python
    named, notes = wanted.pythons[python], []
    if all(package in named for package in FRAMEWORKS[:2]):
        notes.append("This tries keras. If your app loads with tf_keras, ask for that without keras.")
    pairs = [pair for pair in possible_pairs(wanted) if pair.module == environment.module and pair.is_usual]
    allowed = {pair.keras.version for pair in pairs}
    if max(allowed, default=Version("0")) > environment.version:
        notes.append(
            f"Warning: {environment.module} is not pinned, and a new install may get {max(allowed)}. "
            "Pin it to try the release that you deploy."
        )
    elif is_file and len(allowed) > 1:
        notes.append(
            f"Warning: {environment.module} is not pinned, so a later install may get another release."
        )
    return notes
