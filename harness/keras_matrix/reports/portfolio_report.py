"""What `check` or `fix` found in a folder of models, as JSON and for the terminal."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field
from rich.console import Console

from ..cells import Verdict
from ..errors import ExitCode
from ..inspection import NOT_GIVEN, Members
from ..trials.portfolio import TriedModel
from ..trials.trial import TrialResults
from .model_report import GIVE_OBJECTS, say
from .model_table import ModelRow, row_for, show_rows, untried_row
from .text import sentence


class PortfolioResults(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    schema_number: Literal[1] = Field(default=1, alias="schema")
    folder: str
    rows: list[ModelRow]
    left_out: list[str]
    models: list[TriedModel]

    @classmethod
    def of(cls, folder: Path, members: Members, entries: list[TriedModel]) -> Self:
        return cls(
            folder=str(folder),
            rows=[row for entry in entries for row in _rows(entry)],
            left_out=[str(path.relative_to(folder)) for path in members.left_out],
            models=entries,
        )

    @property
    def tried(self) -> list[TrialResults]:
        return [entry.results for entry in self.models if entry.results]

    @property
    def exit_code(self) -> ExitCode:
        return max(entry.exit_code for entry in self.models)


def _rows(entry: TriedModel) -> Iterator[ModelRow]:
    if not (results := entry.results):
        yield untried_row(entry.path, "", entry.error or "", entry.exit_code is ExitCode.USAGE)
        return
    lost = [
        f"Warning: the file may lack something, since {results.modes[name].title} ({name})."
        for name in results.lost_at_save
    ]
    warnings = [*lost, *map(sentence, results.reference.cautions)]
    for loader, cells in groupby(results.cells, lambda cell: cell.loader):
        row = row_for(entry.path, list(cells), results.modes, results.environments)
        missing = [
            one.text for one in results.blockers[loader] if one.name == NOT_GIVEN and not one.is_repairable
        ]
        if missing and not row.is_accepted:
            row = replace(row, cause=" ".join(missing), advice=GIVE_OBJECTS)
        elif results.output:
            objects = " with your `custom_objects`" * bool(results.supplied)
            row = replace(row, advice=f"Load {results.output}{objects}.")
        elif warnings and row.is_accepted:
            row = replace(row, advice="Run `keras-matrix check` on this model alone, and read its warning.")
        yield replace(row, cause=" ".join(filter(None, [row.cause, *warnings])))


def show_portfolio(results: PortfolioResults, done: str, console: Console) -> None:
    """`done` completes the sentence "2 of the 5 models in the folder ..."."""
    accepted = [one.results for one in results.models if one.results and one.exit_code is ExitCode.OK]
    headline = f"{len(accepted)} of the {len(results.models)} models in {results.folder} {done}."
    if unproven := sum(any(cell.verdict is Verdict.UNVERIFIED for cell in one.cells) for one in accepted):
        headline += f" For {unproven} of those, the predictions are not proven to be the same."
    say(console, headline, style="bold")
    show_rows(results.rows, console)
    if results.left_out:
        names = ", ".join(results.left_out)
        say(console, f"These were left out. If one holds a model, give its own path: {names}", style="yellow")
    if any(cell.not_compared for one in results.tried for cell in one.cells):
        say(console, "Parts of some models were not compared. The report on a single model lists them.")
    for note in dict.fromkeys(note for one in results.tried for note in one.notes):
        say(console, f"Note: {note}")
