"""How many planted faults the proof notices, and how often it names their layer.

The models are the recipes that the newest Keras builds, and fixed copies of the public models in
KERAS_MATRIX_EVIDENCE. Each is proven as a user's file is, and then loaded stock with one fault planted.
"""

import json
import os
import random
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from keras_matrix.cells import Verdict
from keras_matrix.inspection import inspect_model, stage
from keras_matrix.judging.predictions import Reference
from keras_matrix.judging.verdicts import Judgement, judge
from keras_matrix.project.locations import BUILTIN
from keras_matrix.project.matrix_file import Project
from keras_matrix.running.session import Options, open_session
from keras_matrix.runtimes import RuntimeChoice
from keras_matrix.runtimes.probe import Probe
from keras_matrix.schemas.arrays import read_arrays
from keras_matrix.schemas.probe_report import ProbeReport
from keras_matrix.system.processes import in_parallel
from keras_matrix.system.progress import Progress

from .measuring import Figure
from .planting import Archive, Fault, faults_in

LOADER = "k3.16"
# These recipes do not load, are too large, or are one plain model many times.
LEFT_OUT = ("broken-", "app-", "lines-")
EACH_KIND_IN_A_MODEL = 4
TIMEOUT = 600
# By model, a pattern for the "kind: detail" of faults that change nothing in it, whatever the input.
WITHOUT_EFFECT = {
    # Keras 3.16 carries `training=True` on to the second normalization, which then reads no statistics.
    "forced-training-first.py": r".*: (/layers/batch_normalization_1/vars/[23]( and )?)+",
    # It scales a single score, whose softmax is 1.
    "masked-attention.py": "zeroed bias or statistic: /layers/additive_attention/vars/0",
    # Over all 45,144 pairs of tokens, no ReLU gives more than 5.46.
    "ncf_model.keras": "another activation: Dense activation=relu to relu6",
    # A single value less its own mean is 0, however it is scaled.
    "normalized-single-value.py": "another epsilon: .*|zeroed .*: /layers/layer_normalization/vars/0",
    # The lookup's own copy is read after this one.
    "text-tf-idf.py": "zeroed bias or statistic: /layers/text_vectorization/vars/idf_weights",
    # These rows are for the padding after the last of 18 words.
    "text-vectorization.py": "two rows swapped: /layers/dense/vars/0",
}


@dataclass(frozen=True)
class Planted:
    model: str
    fault: str
    description: str
    is_noticed: bool
    is_named: bool


def measure(scratch: Path) -> list[Figure]:
    found = plant_all([*recipes(), *public_models()], scratch, EACH_KIND_IN_A_MODEL)
    for one in (one for one in found if not one.is_named):
        print(
            f"{'Misnamed' if one.is_noticed else 'Missed'} in {one.model}: {one.description}", file=sys.stderr
        )
    kinds = defaultdict(list)
    for one in found:
        kinds[one.fault].append(one)
    noticed, named = (sum(one.is_noticed for one in found), sum(one.is_named for one in found))
    return [
        *(Figure(kind.capitalize(), _counts(some)) for kind, some in sorted(kinds.items())),
        Figure(
            f"Faults in {len({one.model for one in found})} models",
            _counts(found),
            "1,000",
            len(found) >= 1000,
        ),
        Figure("Noticed", f"{noticed / len(found):.1%}", "99.5%", noticed >= 0.995 * len(found)),
        Figure("The right layer named, of those", f"{named / noticed:.1%}", "95%", named >= 0.95 * noticed),
    ]


def _counts(found: list[Planted]) -> str:
    noticed, named = sum(one.is_noticed for one in found), sum(one.is_named for one in found)
    return f"{len(found)} planted, {noticed} noticed, {named} named"


def recipes() -> list[Path]:
    project = Project(BUILTIN / "matrix.yaml")
    return [
        BUILTIN / "fixtures/recipes" / f"{name}.py"
        for name, recipe in project.recipes.items()
        if project.environment(LOADER).version in recipe.keras and not name.startswith(LEFT_OUT)
        if any(fnmatchcase(LOADER, one) for one in recipe.savers)
        and any(fnmatchcase("keras", one) for one in recipe.formats)
    ]


def public_models() -> list[Path]:
    if not (evidence := os.environ.get("KERAS_MATRIX_EVIDENCE")):
        print("KERAS_MATRIX_EVIDENCE names no folder, so the public models are left out.", file=sys.stderr)
        return []
    folder = Path(evidence, "real-models").resolve()
    entries = json.loads((folder / "manifest.json").read_text())
    return [folder / "files" / entry["file"] for entry in entries if not entry["runs_code"]]


def plant_all(sources: list[Path], scratch: Path, each_kind: int) -> list[Planted]:
    progress = Progress()
    with open_session(
        Project(BUILTIN / "matrix.yaml"), [], [LOADER], Options(RuntimeChoice.LOCAL), progress
    ) as session:
        session.runtime.build(session.environments[LOADER], progress)
        waiting = iter(sources)
        with progress.counting("models", len(sources)) as advance:

            def work(_: int) -> list[Planted]:
                found: list[Planted] = []
                with session.probe(LOADER) as probe:
                    for source in waiting:
                        found += _plant_in(source, probe, scratch / source.name, each_kind)
                        shutil.rmtree(scratch / source.name)
                        advance()
                return found

            return [
                one for some in in_parallel(work, range(session.workers), session.workers) for one in some
            ]


def _plant_in(source: Path, probe: Probe, folder: Path, each_kind: int) -> Iterator[Planted]:
    folder.mkdir()
    if not (files := _sound_archive(source, probe, folder)):
        print(f"Left out {source.name}, which has no sound archive.", file=sys.stderr)
        return
    with probe.job("reference", files, TIMEOUT, format="keras") as (saver, outputs):
        if saver.error or saver.doubt:
            print(f"Left out {source.name}, which has no reference.", file=sys.stderr)
            return
        arrays, rounding = (read_arrays(outputs / name) for name in ("outputs.npz", "rounding.npz"))
        reference = Reference(saver, arrays, rounding, "cpu")
        files["inputs"] = Path(shutil.copy(outputs / "inputs.npz", folder))

    def judged(model: Path) -> tuple[Judgement, ProbeReport]:
        with probe.job("stock", files | {"model": model}, TIMEOUT) as (report, outputs):
            arrays = read_arrays(outputs / "outputs.npz") if report.measures else None
        return judge(saver.model_copy(update={"training": None}), reference, report, arrays, "cpu"), report

    if (sound := judged(files["model"])[0]).verdict is not Verdict.PASS:
        print(f"Left out {source.name}, which is {sound.verdict} with no fault.", file=sys.stderr)
        return
    archive = Archive(files["model"])
    for fault in _sample(archive, source.name, each_kind):
        fault.plant(archive, folder / "planted.keras")
        found, report = judged(folder / "planted.keras")
        # A file that raises needs no proof.
        if found.verdict is not Verdict.FAIL and not _pads_nothing(fault, saver, report):
            is_noticed = found.verdict is Verdict.WRONG
            outcome = found.first_difference or found.verdict
            description = f"{fault.kind} in {fault.layers[0]} ({fault.detail}): {outcome}"
            yield Planted(
                source.name,
                fault.kind,
                description,
                is_noticed,
                is_noticed and found.first_difference in fault.layers,
            )


def _pads_nothing(fault: Fault, saver: ProbeReport, loader: ProbeReport) -> bool:
    """Where `same` gives a result of the size that `valid` does, at the model's only size, they are one."""
    sizes = [[one.units for one in side.measures if one.name in fault.layers] for side in (saver, loader)]
    is_pooling = "Pooling" in fault.detail and fault.kind == "another padding"
    return is_pooling and len(saver.blocks) == 1 and sizes[0] == sizes[1] != []


def _sound_archive(source: Path, probe: Probe, folder: Path) -> dict[str, Path]:
    if source.suffix == ".py":
        job = probe.job("save", {"recipe": source}, TIMEOUT, format="keras")
    else:
        staged = stage(inspect_model(source), folder / "given")
        job = probe.job("fix", {"model": staged}, TIMEOUT, backend="tensorflow", suffix=".keras")
    with job as (report, outputs):
        if report.error or not report.model:
            return {}
        written = {"model": outputs / report.model, "custom_objects": outputs / "custom_objects.py"}
        return {key: Path(shutil.copy(path, folder)) for key, path in written.items() if path.exists()}


def _sample(archive: Archive, model: str, each_kind: int) -> list[Fault]:
    kinds, chooser = defaultdict(list), random.Random(model)
    for fault in faults_in(archive):
        if not re.fullmatch(WITHOUT_EFFECT.get(model, ""), f"{fault.kind}: {fault.detail}"):
            kinds[fault.kind].append(fault)
    return [fault for some in kinds.values() for fault in chooser.sample(some, min(each_kind, len(some)))]
