"""Timing a command, and the figure that a benchmark reports."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from keras_matrix.errors import InfrastructureError
from keras_matrix.runtimes.engine import ping

KERAS_MATRIX = [sys.executable, "-m", "keras_matrix"]


@dataclass(frozen=True)
class Figure:
    work: str
    measured: str
    target: str = ""
    is_met: bool | None = None  # None where there is no target.


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_bytes: int  # Of the largest single process.
    output: str


def timed(command: Sequence[str | Path], folder: Path, variables: Mapping[str, str] | None = None) -> Usage:
    """A command that fails ends the benchmark, since its time would mean nothing."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        started = time.monotonic()
        environment = {**os.environ, **(variables or {})}
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, resources = os.wait4(process.pid, 0)
        seconds, process.returncode = time.monotonic() - started, os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if process.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} exited with {process.returncode}:\n{output[-4000:]}")
    return Usage(seconds, resources.ru_maxrss * 1024, output)


def usable_runtimes() -> list[str]:
    try:
        ping("Docker's figures are left out")
    except InfrastructureError as error:
        print(error, file=sys.stderr)
        return ["local"]
    return ["local", "docker"]
