"""The findings on a user's model, in the terminal."""

import textwrap
from collections.abc import Iterable
from itertools import groupby

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from keras_shims.assessing import HOLDS_CODE

from ..cells import TREATMENTS, Verdict
from ..inspection import NOT_GIVEN, Blocker, ModelFile
from ..judging.catalogue import UNKNOWN
from ..project.matrix_file import Project
from ..schemas.results import CellResult
from ..trials.trial import WORKING, TrialResults
from .terminal import COLOURS
from .text import MARKS, TREATMENT_WORDS, VERDICT_WORDS, printable, sentence

FORMAT_WORDS = {
    "h5": "HDF5",
    "h5-as-keras": "HDF5 under a .keras name",
    "keras": "a .keras archive",
    "keras-windows": "a .keras archive with Windows' paths",
    "savedmodel": "a SavedModel",
    "json-weights": "weights, with their architecture in JSON",
    "export": "a SavedModel that records no Keras model",
    "weights": "weights, with their architecture in Python",
    "checkpoint": "a TensorFlow checkpoint, with its architecture in Python",
}
CONTAINER_WORDS = {
    "plain": "{}",
    "pickle": "a pickle",
    "zipped": "{}, in an archive",
    "unzipped": "{}, unzipped",
}
GIVE_OBJECTS = "Add `--custom-objects FILE.py`, with a file that defines it."
WRITTEN = {
    Verdict.PASS: "It predicts the same as the original.",
    Verdict.DEGRADED: "It predicts the same as the original, but has lost what is listed below.",
    Verdict.UNVERIFIED: "It is not proven to predict the same as the original.",
}


def say(console: Console, text: str, indent: str = "", style: str | None = None) -> None:
    """A paragraph. Much of it comes from the model's file, which must not steer the terminal."""
    hanging = " " * len(indent) + ("" if indent.strip() else "  " if indent else "")
    wrapped = textwrap.fill(
        printable(text),
        console.width,
        initial_indent=indent,
        subsequent_indent=hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )
    console.print(wrapped, style=style)


def show_file(file: ModelFile, console: Console) -> None:
    backend = f" on {file.backend}" if file.backend else ", backend not recorded"
    keras = f"Keras {file.keras}{'' if file.records_keras else ' or so (not recorded)'}"
    facts = {
        "format": CONTAINER_WORDS[file.container].format(FORMAT_WORDS[file.format]),
        "architecture": file.architecture and str(file.architecture),
        "saved by": f"TensorFlow {file.tensorflow}" if file.format == "export" else keras + backend,
        "weights from": file.weights_keras and f"Keras {file.weights_keras}",
        "custom objects": ", ".join(f"{one.name} ({one.kind})" for one in file.custom_objects) or "none",
        "embedded code": "; ".join(file.code) or "none",
    }
    console.print(printable(str(file.path)), style="bold")
    for label, value in facts.items():
        if value:
            say(console, value, f"  {label:<16}")
    console.print()


def show_blockers(blockers: dict[str, list[Blocker]], project: Project, console: Console) -> None:
    for loader, found in blockers.items():
        expect = "expect these problems in {}:" if found else "no problem is expected in {}."
        console.print(f"From the file alone, {expect.format(project.title_of(loader))}")
        for blocker in found:
            say(console, blocker.text + ("" if blocker.is_repairable else _cure(blocker)), "  - ")
        console.print()


def _cure(blocker: Blocker) -> str:
    if blocker.name == "lambda-safe-mode":  # Another blocker says what `fix` does about it.
        return ""
    if blocker.name == NOT_GIVEN:
        return f" {GIVE_OBJECTS}"
    if blocker.name == HOLDS_CODE:
        return " `fix` can trace it, and write a copy that holds no code."
    return (
        " keras_shims cannot cure this, but `fix` may rebuild it from TensorFlow's operations."
        if blocker.as_ops
        else " No repair can cure this."
    )


def show_reference(results: TrialResults, console: Console) -> None:
    reference = results.reference
    console.print()
    if reference.environment:
        where = f"The original's predictions were taken in {title_of(results, reference.environment)}"
        if reference.kind == "neighbour":
            say(console, f"{where}, which is near the release that saved it.", style="yellow")
        else:
            is_export = results.model.format == "export"  # It records no Keras.
            say(console, f"{where}, {'whose TensorFlow' if is_export else 'which'} saved it.")
    for note in reference.notes:
        say(console, sentence(note), "  - ", "yellow" if note in reference.cautions else None)
    if reference.doubt:
        say(console, f"Nothing can be proven, since {reference.doubt}.", style="yellow")
    for name in results.lost_at_save:
        mode = results.modes[name]
        warning = f"Warning: {mode.title} ({name}). If that applies here, the file itself lacks it"
        say(console, f"{warning}, and no check or repair can tell. {mode.remedy}", style="yellow")


def show_verdicts(results: TrialResults, console: Console) -> None:
    for cell in (cell for cell in results.cells if cell.treatment == "stock"):
        headline = f"In {name_of(results, cell.loader)}, your model {VERDICT_WORDS[cell.verdict]}."
        say(console, headline, style="bold" if cell.verdict in WORKING else "bold red")
    table = Table(
        "tried in", *map(TREATMENT_WORDS.__getitem__, TREATMENTS), box=box.SIMPLE_HEAD, pad_edge=False
    )
    for loader, cells in groupby(results.cells, lambda cell: cell.loader):
        verdicts = [Text(cell.verdict, COLOURS.get(MARKS[cell.verdict], "red")) for cell in cells]
        table.add_row(Text(title_of(results, loader)), *verdicts)
    console.print(table, soft_wrap=False)
    for (loader, verdict, reason), alike in groupby(results.cells, lambda c: (c.loader, c.verdict, c.reason)):
        cells_alike = list(alike)
        *others, last = (TREATMENT_WORDS[cell.treatment] for cell in cells_alike)
        treatments = " and ".join(filter(None, [", ".join(others), last]))
        if verdict is Verdict.PASS:
            reason = f"the largest difference is {max(cell.max_abs_diff or 0 for cell in cells_alike):.2g}"
        elif reason == results.reference.doubt:
            reason = "it loads"
        console.print(f"In {name_of(results, loader)}, {treatments}: {cells_alike[0].outcome}", style="bold")
        say(console, sentence(reason), "  ")
        show_not_compared(cells_alike, console)


def show_not_compared(cells: Iterable[CellResult], console: Console) -> None:
    for left_out in dict.fromkeys(text for cell in cells for text in cell.not_compared):
        say(console, f"Not compared: {left_out}.", "  ", "yellow")


def show_modes(results: TrialResults, cells: Iterable[CellResult], console: Console) -> None:
    names = dict.fromkeys(name for cell in cells if cell.verdict not in WORKING for name in cell.modes)
    for name in filter(results.modes.__contains__, names):
        console.print(f"\n{results.modes[name].title} ({name})", style="bold")
        say(console, results.modes[name].cause, "  Cause:  ")
        say(console, results.modes[name].remedy, "  Remedy: ")


def show_fix(results: TrialResults, console: Console) -> None:
    cell = results.cells[0]
    if results.output is None:
        what = (
            f"{'the model' if cell.verdict is Verdict.REFUSED else 'the copy'} {VERDICT_WORDS[cell.verdict]}"
        )
        headline = f"Nothing was written. In {name_of(results, cell.loader)}, {what}. ({cell.verdict})"
        say(console, headline, style="bold red")
        named = f" ({', '.join(cell.modes)})" * bool(cell.modes and cell.modes != [UNKNOWN])
        if cell.reason != results.reference.doubt:  # That is said with the reference.
            say(console, sentence(cell.reason.rstrip(".") + named), "  ")
        return
    say(console, f"Wrote {results.output}. {WRITTEN[cell.verdict]} ({cell.verdict})", style="bold")
    proof = f"Plain `load_model` opens it in {title_of(results, cell.loader)}."
    if cell.max_abs_diff is not None:
        proof += f" The largest difference from the original is {cell.max_abs_diff:.2g}."
    if cell.verdict is Verdict.UNVERIFIED:
        proof += f" {sentence(cell.reason)}"
    if results.supplied:
        proof += f" Give it your `custom_objects`, as the proof did: {', '.join(results.supplied)}."
    say(console, proof, "  ")
    show_not_compared([cell], console)
    for note in results.notes:
        say(console, f"Note: {note}", "  ")
    for heading, lines in (
        ("What it lost", cell.lost),
        ("What was changed", results.edits),
        ("What its code became", results.lifted),
    ):
        if lines:
            console.print(f"\n{heading}:")
        for line in lines:
            say(console, line, "  - ")


def show_lines_to_change(results: TrialResults, loader: str, copy: str | None, console: Console) -> None:
    pins, where = results.pins[loader], name_of(results, loader)
    console.print(f"\nTo deploy on {where}, use Python {pins.python} and these lines in requirements.txt:")
    console.print("\n".join(f"  {line}" for line in pins.requirements), style="bold")
    if pins.backend != "tensorflow":
        console.print("Choose the back end before Keras is imported:")
        console.print(f'  os.environ["KERAS_BACKEND"] = "{pins.backend}"', style="bold")
    if copy:
        objects = ", custom_objects=custom_objects" * bool(results.supplied)
        console.print("Then load the copy in the place of the original:")
        console.print(printable(f"  {pins.module}.models.load_model({copy!r}{objects})"), style="bold")


def name_of(results: TrialResults, name: str) -> str:
    return results.environments[name].title or name


def title_of(results: TrialResults, name: str) -> str:
    """With the back end's release, once something has run there."""
    found = results.environments[name]
    return f"{name_of(results, name)} with {found.computes_with}" if found.keras else name_of(results, name)
