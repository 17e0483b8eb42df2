"""A matrix as nox alone would run it: a session, and so a process, for each cell."""

import json
import os
from pathlib import Path

import nox

LAUNCHES = json.loads(Path(os.environ["BENCH_LAUNCHES"]).read_text())


@nox.session(venv_backend="none")
@nox.parametrize("number", range(len(LAUNCHES)))
def cell(session: nox.Session, number: int) -> None:
    session.run(*LAUNCHES[number], external=True)
