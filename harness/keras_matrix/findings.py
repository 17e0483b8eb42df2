"""What `check` and `fix` find out about a user's model: the shape of their JSON."""

import re
from dataclasses import asdict
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from .cells import Verdict
from .checking import Trial
from .errors import ExitCode
from .inspection import Blocker, CustomObject
from .references import circumstances_of
from .results import CellResult, EnvironmentResult, ModeText
from .runner import Finished
from .summaries import environments_found, modes_among

WORKING = (Verdict.PASS, Verdict.DEGRADED)


class FileFacts(BaseModel):
    path: str
    architecture: str | None
    format: str
    container: str
    keras: str
    records_keras: bool
    backend: str | None
    custom_objects: list[CustomObject]
    code: list[str]


class Reference(BaseModel):
    kind: Literal["memory", "reloaded", "neighbour"] | None
    environment: str | None
    doubt: str | None
    notes: list[str]


class Findings(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    schema_number: Literal[1] = Field(default=1, alias="schema")
    model: FileFacts
    supplied: list[str]  # The names that --custom-objects gave.
    blockers: dict[str, list[Blocker]]
    reference: Reference
    lost_at_save: list[str]
    environments: dict[str, EnvironmentResult]
    modes: dict[str, ModeText]
    cells: list[CellResult]
    # The copy that `fix` wrote, and how it differs from the original.
    output: str | None = None
    edits: list[str] = []


def findings_of(trial: Trial, blockers: dict[str, list[Blocker]], done: list[Finished]) -> Findings:
    session, file, origin = trial.session, trial.model.file, trial.provenance.origin
    assert origin
    paths = {"path": str(file.path), "architecture": file.architecture and str(file.architecture)}
    cells = [_in_the_users_terms(finished.result, str(trial.model.given)) for finished in done]
    lost_at_save = session.catalogue.lost_at_save(circumstances_of(trial.model, None))
    found = {finished.result.loader: finished.versions for finished in done if finished.versions}
    return Findings(
        model=FileFacts.model_validate(asdict(file) | paths),
        supplied=trial.provenance.saver.custom_objects,
        blockers=blockers,
        reference=Reference(
            kind=origin.reference,
            environment=origin.taken_in,
            doubt=origin.doubt,
            notes=[*origin.passed_over, *trial.provenance.saver.notes],
        ),
        lost_at_save=lost_at_save,
        environments=environments_found(session, found, [(trial.model.fixture, trial.provenance)]),
        modes=modes_among(
            [*lost_at_save, *(name for cell in cells for name in cell.modes)], session.catalogue
        ),
        cells=cells,
    )


def _in_the_users_terms(cell: CellResult, path: str) -> CellResult:
    """The loader was given a copy, in a folder that is gone."""
    reason = re.sub(r"(/[\w.@+~/-]*)?/inputs/job-\d+/model(\.\w+)?", lambda _: path, cell.reason)
    return cell.model_copy(update={"reason": reason})


def is_accepted(cell: CellResult, allow_unverified: bool) -> bool:
    return cell.verdict in WORKING or (allow_unverified and cell.verdict is Verdict.UNVERIFIED)


def exit_code_of(findings: Findings, treatment: str, allow_unverified: bool) -> ExitCode:
    if not all(cell.verdict.is_about_the_model for cell in findings.cells):
        return ExitCode.INFRASTRUCTURE
    deciding = [cell for cell in findings.cells if cell.treatment == treatment]
    return (
        ExitCode.OK if all(is_accepted(cell, allow_unverified) for cell in deciding) else ExitCode.UNEXPECTED
    )
