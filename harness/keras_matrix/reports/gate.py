"""What a run says of a user's own models: a row for each, and what their verdicts mean for the run."""

from collections.abc import Iterable
from itertools import groupby

from ..cells import Verdict, natural_order
from ..errors import ExitCode
from ..schemas.results import CellResult, Results, exit_code
from .model_table import ModelRow, row_for


def recipe_cells(results: Results) -> list[CellResult]:
    return [cell for cell in results.cells if cell.recipe not in results.models]


def model_rows(results: Results) -> list[ModelRow]:
    cells = [cell for cell in results.cells if cell.recipe in results.models]
    cells.sort(key=lambda cell: natural_order(cell.recipe))
    return [
        row_for(model, list(alike), results.modes, results.environments)
        for (model, _), alike in groupby(cells, lambda cell: (cell.recipe, cell.loader))
    ]


def accept_unverified(cells: Iterable[CellResult]) -> None:
    """Where a pass was expected, a model that loads and cannot be compared is then no surprise."""
    for cell in cells:
        should_pass = cell.expected is None or cell.expected.verdict is Verdict.PASS
        if cell.verdict is Verdict.UNVERIFIED and should_pass and not cell.flaky:
            cell.unexpected, cell.surprises = False, []


def exit_code_of_run(cells: list[CellResult], allow_skip: bool = False) -> ExitCode:
    """Bad input outranks a surprise, and a fault of the infrastructure outranks both."""
    others = [cell for cell in cells if not cell.is_bad_input]
    if len(others) == len(cells):
        return exit_code(cells, allow_skip)
    return max(ExitCode.USAGE, exit_code(others, allow_skip=True))
