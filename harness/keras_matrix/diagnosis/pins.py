"""Lines for `requirements.txt` under which stock Keras loads a mode's files, and that install on a Python."""

from collections import Counter
from collections.abc import Sequence

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from ..releases import Release, releases
from .clues import Clues
from .knowledge import Knowledge, Loader, Row

LOADS = ("pass", "degraded")

Pins = tuple[str, list[str]]  # What they do, and the lines.


def pins_for(mode: str, rows: Sequence[Row], clues: Clues, knowledge: Knowledge) -> Pins | None:
    """The best that install on the log's Python, or else the best on another."""
    if bound := knowledge.modes[mode].get("bound"):
        return "Add this to requirements.txt:", [bound["requirement"]]
    loaders = _proven(mode, rows) or _outside_the_range(mode, rows, knowledge)
    for loader in loaders:
        if lines := lines_of(loader, clues.python, knowledge):
            return _explain(loader, rows, f"With Python {clues.python or loader.python}"), lines
    for loader in loaders:
        if lines := lines_of(loader, None, knowledge):
            return _explain(loader, rows, f"With Python {loader.python} in place of {clues.python}"), lines
    return None


def _proven(mode: str, rows: Sequence[Row]) -> list[Loader]:
    """The loaders in which such files load more often than not, and never wrongly. The newest come first."""
    troubled = {(row.loader.package, row.loader.keras) for row in rows if row.has(mode, "stock")}
    score: Counter[Loader] = Counter()
    for row in rows:
        if verdict := row.verdict("stock"):
            score[row.loader] += 1 if verdict in LOADS else -len(rows) if verdict == "wrong" else -1
    sound = [one for one in +score if one.is_plain and (one.package, one.keras) not in troubled]
    return _newest_first(sound)


def _outside_the_range(mode: str, rows: Sequence[Row], knowledge: Knowledge) -> list[Loader]:
    """With no record of such a file loading: the later releases, if the fault is one of some loaders only."""
    ranges = [s.get("loader", "") for s in knowledge.modes[mode]["signatures"] if s["verdict"] != "refused"]
    failing = [row.loader for row in rows if row.verdict("stock") not in (None, *LOADS)]
    newest = max((loader.keras for loader in failing), default=None)
    return _newest_first(
        [
            loader
            for loader in knowledge.loaders.values()
            if newest and loader.is_plain and loader.keras > newest and loader.keras.major == newest.major
            if ranges and not any(loader.keras in SpecifierSet(text) for text in ranges)
        ]
    )


def _newest_first(loaders: list[Loader]) -> list[Loader]:
    """tf_keras needs the app's imports changed, so it comes after Keras 2.15."""
    as_of = {"tf_keras": Version("2.14.99")}
    return sorted(loaders, key=lambda loader: as_of.get(loader.package, loader.keras), reverse=True)


def lines_of(loader: Loader, python: str | None, knowledge: Knowledge) -> list[str] | None:
    """The loader's own pair where that installs. Keras 3 may take the nearest TensorFlow that does."""
    python = python or loader.python
    tensorflows = [one for one in releases("tensorflow") if python in one.pythons]
    chosen = [one for one in tensorflows if one.version == loader.tensorflow]
    keras = None
    if loader.package != "tensorflow.keras":
        keras = next((one for one in releases(loader.package) if one.version == loader.keras), None)
        if keras is None or python not in keras.pythons:
            return None
    if keras and loader.keras.major >= 3 and not chosen:
        fitting = [one for one in tensorflows if _accepts(one, keras, python)]
        chosen = [one for one in fitting if one.version > (loader.tensorflow or one.version)] or fitting[-1:]
    if not chosen:
        return None
    tensorflow = chosen[0].version
    bounds = [mode["bound"] for mode in knowledge.modes.values() if "bound" in mode]
    return [
        f"tensorflow=={tensorflow}",
        *([f"{loader.package}=={loader.keras}"] if keras else []),
        *(bound["requirement"] for bound in bounds if tensorflow in SpecifierSet(bound["tensorflow"])),
    ]


def _accepts(tensorflow: Release, keras: Release, python: str) -> bool:
    asked = tensorflow.asks_of("keras", python)
    return bool(asked) and keras.version in asked


def _explain(loader: Loader, rows: Sequence[Row], with_python: str) -> str:
    verdicts = [row.verdict("stock") for row in rows if row.loader == loader]
    if "pass" in verdicts:
        evidence = f"The matrix's files with this fault load unaided in {loader.name}."
    elif "degraded" in verdicts:
        evidence = (
            f"The matrix's files with this fault predict correctly in {loader.name}, but train otherwise."
        )
    else:
        evidence = "That release is past the fault, but the matrix has not tried such a file in it."
    usage = "" if loader.package == "keras" else f" Load the model with `{loader.package}.models.load_model`."
    proof = "`keras-matrix check` with `--on requirements.txt` proves it for yours."
    return f"{with_python}, keep the file and pin these in requirements.txt. {evidence} {proof}{usage}"
