"""A row for each of a user's models in each target. A folder's report and a gate's both show these."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from textwrap import shorten

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from ..cells import Verdict
from ..schemas.results import CellResult, EnvironmentResult, ModeText
from ..trials.trial import WORKING
from .text import TREATMENT_WORDS, printable, sentence

HEADER = ["model", "tried in", "verdict", "cause", "what to do"]
LONGEST_CAUSE = 300


@dataclass(frozen=True)
class ModelRow:
    model: str
    target: str
    verdict: str
    cause: str
    advice: str
    is_accepted: bool
    cell: str | None = None  # The id of the one whose verdict it shows.

    @property
    def texts(self) -> list[str]:
        return [printable(text) for text in astuple(self)[: len(HEADER)]]


def untried_row(model: str, target: str, reason: str, is_bad_input: bool) -> ModelRow:
    verdict, advice = (
        ("bad input", "Correct this, and run the command again.")
        if is_bad_input
        else ("not tried", "This says nothing about the model. Remove the cause, and run the command again.")
    )
    return ModelRow(model, target, verdict, sentence(reason.partition("\n")[0]), advice, is_accepted=False)


def row_for(
    model: str,
    cells: Sequence[CellResult],
    modes: Mapping[str, ModeText],
    environments: Mapping[str, EnvironmentResult],
) -> ModelRow:
    """`cells` are the treatments in one target, plain loading first. That one is shown, unless another
    was not tried, is a surprise or has a known problem.
    """
    cell = max(cells, key=lambda one: (not one.verdict.is_about_the_model, one.unexpected, _is_known(one)))
    target = environments.get(cell.loader, EnvironmentResult()).title or cell.loader
    if not cell.verdict.is_about_the_model:
        return replace(untried_row(model, target, cell.reason, cell.is_bad_input), cell=cell.id)
    is_known = _is_known(cell)
    words = [str(cell.verdict), *["(known)"] * is_known, *["(unexpected)"] * cell.unexpected]
    if cell.treatment != "stock":
        words.insert(1, TREATMENT_WORDS.get(cell.treatment, f"with {cell.treatment}"))
    is_accepted = is_known or (cell.verdict in WORKING and not cell.unexpected)
    return ModelRow(
        model, target, " ".join(words), _cause(cell, modes), _advice(cell, cells), is_accepted, cell.id
    )


def _is_known(cell: CellResult) -> bool:
    return (
        bool(cell.expected and cell.verdict is cell.expected.verdict is not Verdict.PASS)
        and not cell.unexpected
    )


def _cause(cell: CellResult, modes: Mapping[str, ModeText]) -> str:
    named = [f"{modes[name].title} ({name})." for name in cell.modes if name in modes]
    if named and cell.verdict not in (Verdict.DEGRADED, Verdict.REFUSED):  # Their own reasons say more.
        return " ".join(named)
    reason = cell.reason or "; ".join(cell.surprises)
    return shorten(sentence(reason), LONGEST_CAUSE, placeholder=" ...") if reason else ""


def _advice(cell: CellResult, cells: Sequence[CellResult]) -> str:
    others = {one.treatment: one.verdict for one in cells}
    if cell.flaky:
        return "Two tries gave different verdicts. Read its log."
    if cell.verdict is Verdict.PASS:
        return "Record the new verdict with `--update-expected`." if cell.unexpected else "Nothing."
    if cell.treatment == "stock" and others.get("fix") in WORKING and others["fix"] != cell.verdict:
        return "Run `keras-matrix fix MODEL --for ENV -o COPY`. The copy predicts the same."
    if cell.verdict is Verdict.DEGRADED:
        return "It predicts the same. Make sure that you do not need what it lost."
    if refusal := next((one for one in cells if one.verdict is Verdict.REFUSED), None):  # It ends in advice.
        return refusal.reason.rpartition(". ")[2]
    if cell.verdict is Verdict.UNVERIFIED:
        return how_to_prove(cell)
    if "fix" in others and others["fix"] not in WORKING:
        return "No repair is proven. Run `keras-matrix check` on this model alone for the details."
    return "To see whether a repair helps, run `keras-matrix check MODEL --on ENV`."


def how_to_prove(cell: CellResult) -> str:
    """For one that is unverified."""
    was_compared = cell.max_abs_diff is not None
    way = (
        "Real inputs may give a proof: `check` and `fix` take them with `--inputs`."
        if was_compared
        else "Remove the cause to get a proof."
    )
    return f"{way} `--allow-unverified` accepts it without one."


def show_rows(rows: Sequence[ModelRow], console: Console) -> None:
    """One target is named above the table, which leaves its room to the sentences."""
    targets = {row.target for row in rows} - {""}
    shown = [index for index, title in enumerate(HEADER) if title != "tried in" or len(targets) > 1]
    if len(targets) == 1:
        console.print(printable(f"In {targets.pop()}:"), style="bold")
    columns = [Column(HEADER[index], overflow="fold") for index in shown]
    columns[0].no_wrap = all(cell_len(row.texts[0]) <= console.width // 3 for row in rows)
    table = Table(*columns, box=box.HORIZONTALS, show_lines=True, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(row.texts[index]) for index in shown), style=None if row.is_accepted else "red")
    console.print(table, soft_wrap=False)
