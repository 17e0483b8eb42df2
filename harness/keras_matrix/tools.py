"""Running other programs, and several jobs at a time, so that an interrupt stops them all."""

import os
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from .errors import InfrastructureError

T = TypeVar("T")
R = TypeVar("R")

_running: set["subprocess.Popen[str]"] = set()


def cores() -> int:
    return len(os.sched_getaffinity(0))


def run_tool(
    command: Sequence[str | Path], *, failure: str, variables: Mapping[str, str] | None = None
) -> str:
    """The program's output. If it fails, the error is `failure` and then the program's last words."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=pipe,
        stderr=pipe,
        text=True,
        errors="replace",
        env=variables,
    ) as process:
        _running.add(process)
        try:
            output, complaints = process.communicate()
        except BaseException:
            process.terminate()
            raise
        finally:
            _running.discard(process)
    if process.returncode:
        raise InfrastructureError("\n".join([failure, *complaints.strip().splitlines()[-15:]]))
    return output


def in_parallel(work: Callable[[T], R], items: Iterable[T], workers: int) -> list[R]:
    pool = ThreadPoolExecutor(workers)
    try:
        return list(pool.map(work, items))
    except BaseException:
        for process in list(_running):
            process.terminate()
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
