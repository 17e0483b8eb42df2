"""``keras-matrix diagnose``."""

from pathlib import Path
from typing import Annotated

import typer

from ..diagnosis.explaining import explain


def diagnose(
    log: Annotated[str, typer.Argument(metavar="LOG", help="A file, or - for standard input.")],
    as_json: Annotated[bool, typer.Option("--json", help="For programs.")] = False,
    config: Annotated[
        Path | None,
        typer.Option("--config", metavar="FILE", help="Also use the modes beside this matrix.yaml."),
    ] = None,
) -> None:
    """Explain a crash from its log: the cause, the releases that ran, and the remedies. Runs nothing."""
    raise typer.Exit(explain(log, as_json, config))
