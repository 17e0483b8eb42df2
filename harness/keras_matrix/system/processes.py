"""Running other programs, and several jobs at a time, so that none outlives this process."""

import contextlib
import subprocess
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from ..errors import InfrastructureError

T = TypeVar("T")
R = TypeVar("R")


class ToolFailure(InfrastructureError):
    """The message ends in the program's last words, and `complaints` has all of them."""

    def __init__(self, message: str, complaints: str = "") -> None:
        super().__init__("\n".join([message, *complaints.strip().splitlines()[-15:]]))
        self.complaints = complaints


@contextlib.contextmanager
def _process_group() -> Iterator[int]:
    """Its members end with the block, or with this process however it dies: either closes the pipe."""
    command = ["/bin/sh", "-c", "read -r _; kill -s TERM 0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0) as leader:
        yield leader.pid


def run_tool(
    command: Sequence[str | Path],
    *,
    failure: str,
    variables: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> str:
    """The program's output. If it fails, the error is `failure` and then the program's last words."""
    with contextlib.ExitStack() as waiting, _process_group() as group:
        process = waiting.enter_context(
            subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                errors="replace",
                env=variables,
                process_group=group,
            )
        )
        try:
            output, complaints = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise InfrastructureError(f"{failure}\nIt did not end in {timeout:g} s.") from None
    if process.returncode:
        raise ToolFailure(failure, complaints)
    return output


def in_background(work: Callable[[], R]) -> Future[R]:
    """This process does not wait for it when it ends."""
    outcome: Future[R] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def in_parallel(work: Callable[[T], R], items: Iterable[T], workers: int) -> list[R]:
    """An error is raised at once, without waiting for the jobs that have begun."""
    pool = ThreadPoolExecutor(workers)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
