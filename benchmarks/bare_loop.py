"""The least that runs cells, in an environment's own Python. It copies, judges and reports nothing.

``loop JOBS`` imports once and forks for each of the probe's jobs in a JSON file. ``script JOBS`` runs a
single cell as an ordinary program would, and ``tuned JOBS`` does so with the loop's quick start and exit.
"""

from __future__ import annotations

import gc
import json
import os
import sys
from pathlib import Path
from typing import Any

from keras_probe import framework, jobs


def run_here(job: dict[str, Any]) -> None:
    os.makedirs(job["outputs"])
    os.chdir(job["outputs"])
    log = os.open("log.txt", os.O_WRONLY | os.O_CREAT)
    os.dup2(log, 1)
    os.dup2(log, 2)
    jobs.run(job)


def run_forked(job: dict[str, Any]) -> None:
    if os.fork() == 0:
        run_here(job)
        os._exit(0)
    os.wait()


def last_job_of(cell: dict[str, Any]) -> dict[str, Any] | None:
    """A fixed copy must be written by another process than the one that loads it."""
    if cell["action"] != "fix":
        return cell
    run_forked(cell)
    for fixed in Path(cell["outputs"]).glob("fixed.*"):
        return {**cell, "action": "stock", "model": str(fixed), "outputs": str(fixed.parent / "loaded")}
    return None


def main(manner: str, cells: list[dict[str, Any]]) -> None:
    if manner != "script":
        gc.disable()
    framework.import_keras()
    if manner != "script":
        gc.freeze()
        gc.enable()
    for job in filter(None, map(last_job_of, cells)):
        (run_forked if manner == "loop" else run_here)(job)
    if manner != "script":
        os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1], json.loads(Path(sys.argv[2]).read_text()))
