"""Every reason at once why a release would not load a model as it was saved, or the shims would decline."""

import dataclasses
from collections.abc import Iterator

from packaging.version import Version as Release

from keras_shims.assessing import HOLDS_CODE, OLDEST_TARGET, Target
from keras_shims.reading import CannotRepair, Version

from ...cells import BUILT_BY_CODE
from ...project.config import Environment
from .. import keras_names
from ..describing import read_header
from ..locating import Found
from ..model_file import Blocker, CustomObject, ModelFile
from ..opening import open_found, unbundled, unpickled
from . import config_rules, file_rules, keras1_rules, keras2_rules, training_rules
from .assessment import from_assessment
from .case import Case, listed

RULES = (
    *file_rules.RULES,
    *config_rules.RULES,
    *keras1_rules.RULES,
    *keras2_rules.RULES,
    *training_rules.RULES,
)
NOT_GIVEN = "custom-object"
UNREADABLE = "unreadable"  # The readers refuse the file, so no pass has seen it.
_FOR_TRAINING = ("loss", "metric", "optimizer", "schedule")


def blockers(
    model: ModelFile,
    keras: Release,
    supplied: frozenset[str],
    backend: str | None,
    loader: Environment | None = None,
) -> list[Blocker]:
    """`supplied` names the user's own objects, and `backend` is the one to assume if none is recorded.

    Without a `loader`, the release is taken to run on TensorFlow under Linux.
    """
    if model.format in BUILT_BY_CODE:
        return [Blocker(HOLDS_CODE, "The shim cannot run the function that builds the model.", False)]
    version = Version(keras.major, keras.minor, keras.micro)
    given = [each for each in model.custom_objects if _is_given(each, supplied)]
    target = Target(
        version,
        lambda kind, argument: keras_names.accepts(version, kind, argument),
        supplied | {name for each in given for name in (each.name, each.registered) if name},
        is_windows=loader is not None and loader.separator == "windows",
        backend=loader.runs_on if loader else "tensorflow",
        has_tensorflow=loader is None or loader.backend == "tensorflow",
    )
    changes_backend = (target.backend == "theano") != ((model.backend or backend) == "theano")
    with unbundled(model) as (file, scratch):
        plain = unpickled(file, scratch)
        case = Case(model, read_header(plain), version, file.path.name, file.path.is_dir(), changes_backend)
        stock = list(_from_rules(case)) if case.header.is_sound else []  # Otherwise the readers refuse it.
        is_broken = any(each.name != "training-state" and each.is_certain for each in stock)
        found = [
            *_missing_objects(case, given),
            *stock,
            *_from_shims(case, plain, target, backend, is_broken),
        ]
    if found and version < OLDEST_TARGET:
        found = [dataclasses.replace(blocker, is_repairable=False) for blocker in found]
        found.append(Blocker("loader-too-old", "The repairs need Keras 2.13 or later.", False))
    return list(dict.fromkeys(found))


def _is_given(custom: CustomObject, supplied: frozenset[str]) -> bool:
    return custom.registered in supplied or any(
        name == custom.name or name.endswith(f">{custom.name}") for name in supplied
    )


def _missing_objects(case: Case, given: list[CustomObject]) -> Iterator[Blocker]:
    has_functions = case.header.format == "savedmodel"  # Keras 2 runs those, and a repair lifts them.
    for each in case.model.custom_objects:
        if each not in given and not (has_functions and each.kind in ("layer", "model", "activation")):
            text = f"The custom {each.kind} `{each.name}` was not given with --custom-objects"
            is_optional = each.kind in _FOR_TRAINING
            yield Blocker(
                NOT_GIVEN, text + (", so a repair leaves it out." if is_optional else "."), is_optional
            )


def _from_rules(case: Case) -> Iterator[Blocker]:
    for rule in RULES:
        if found := rule.find(case):
            names = listed(found) if isinstance(found, list) else ""
            yield Blocker(rule.name, case.worded(rule.text, names), rule.is_repairable, rule.is_certain)


def _from_shims(
    case: Case, file: Found, target: Target, backend: str | None, stock_fails: bool
) -> list[Blocker]:
    try:
        with open_found(file) as saved:
            saved.backend = saved.backend or backend or None
            return list(from_assessment(case, saved, target, stock_fails))
    except CannotRepair as refusal:
        return [Blocker(UNREADABLE, refusal.cause.replace(str(file.path), case.name), False)]
