"""Every reason at once why a release would not load a model as it was, or why the shims would decline."""

from collections.abc import Iterator

from packaging.version import Version as Release

from keras_shims.editing import output_names
from keras_shims.errors import CannotRepair, summarise
from keras_shims.form import Passes, Saved, Target, Version
from keras_shims.passes import DECIDING, FOLLOWING, TRAINING_ONLY

from . import keras_names
from .failures import DAMAGE
from .model_file import Blocker, ModelFile
from .opening import open_found, unbundled, unpickled
from .pass_texts import TEXTS


def blockers(
    model: ModelFile, keras: Release, supplied: frozenset[str], backend: str | None
) -> list[Blocker]:
    version = Version(keras.major, keras.minor, keras.micro)
    target = Target(version, lambda kind, argument: keras_names.accepts(version, kind, argument), supplied)
    found = [
        Blocker(
            "custom-object", f"The custom {each.kind} {each.name} was not given with --custom-objects.", False
        )
        for each in model.custom_objects
        if each.name not in supplied and each.registered not in supplied
    ]
    with unbundled(model) as (file, scratch):
        plain = unpickled(file, scratch)
        try:
            with open_found(plain) as saved:
                saved.backend = saved.backend or backend
                if saved.training is not None:
                    saved.training.outputs = output_names(saved.model)
                found += _run({**DECIDING, **TRAINING_ONLY, **FOLLOWING}, saved, target)
        except CannotRepair as refusal:
            found.append(Blocker("unreadable", refusal.cause, False))
    return found


def _run(passes: Passes, saved: Saved, target: Target) -> Iterator[Blocker]:
    for name, apply in passes.items():
        try:
            if apply(saved, target) and name in TEXTS:
                yield Blocker(
                    name,
                    TEXTS[name].format(keras=f"Keras {target.version}", saver=f"Keras {saved.version}"),
                    True,
                )
        except CannotRepair as refusal:
            yield Blocker(name, refusal.cause, False)
        except (*DAMAGE, StopIteration) as error:
            yield Blocker(
                name, f"The repair {name} does not understand this model ({summarise(error)}).", False
            )
