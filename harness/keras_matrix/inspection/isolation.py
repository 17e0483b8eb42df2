"""Reading in another process, because a damaged file can crash the HDF5 library or keep it spinning."""

import faulthandler
import math
import multiprocessing
import platform
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import TypeVar, cast

from ..errors import MatrixError, UsageError
from ..system.host import check_host
from .foreign import FETCH_AGAIN

Result = TypeVar("Result")


class _Child:
    """It goes on to another file only after a sound one."""

    def __init__(self) -> None:
        self._running: tuple[BaseProcess, Connection] | None = None

    def ask(self, path: Path, seconds: int, read: Callable[[], object]) -> object:
        if self._running:
            self._running[1].send((seconds, read))
        self._running = self._running or _fork(seconds, read)
        try:
            answer = self._running[1].recv()
        except EOFError:
            answer = UsageError(f"{path} is damaged: reading it crashed, or did not end. {FETCH_AGAIN}")
        if isinstance(answer, BaseException):
            self.close()
        return answer

    def close(self) -> None:
        if self._running:
            (process, connection), self._running = self._running, None
            process.kill()
            process.join()
            connection.close()


_shared: ContextVar[_Child | None] = ContextVar("shared", default=None)


@contextmanager
def sharing_a_child() -> Iterator[None]:
    """For many files in a row, since a fork takes longer than a small one. Each `read` must then pickle."""
    with closing(_Child()) as child:
        token = _shared.set(child)
        try:
            yield
        finally:
            _shared.reset(token)


def in_child(path: Path, seconds: int, read: Callable[[], Result]) -> Result:
    """`seconds` is the processor time after which the file counts as damaged."""
    with closing(_Child()) as own:
        answer = (_shared.get() or own).ask(path, seconds, read)
    if isinstance(answer, MatrixError):
        raise answer
    if isinstance(answer, BaseException):
        raise RuntimeError(f"Reading {path} failed.") from answer
    return cast(Result, answer)


def _fork(seconds: int, read: Callable[[], object]) -> tuple[BaseProcess, Connection]:
    # Windows cannot fork. Other hosts are refused only once the file is described.
    if platform.system() == "Windows":
        check_host()
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    process = context.Process(target=_answer, args=(theirs, ours, seconds, read))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of forking beside threads
        process.start()
    theirs.close()
    return process, ours


def _answer(
    connection: Connection, parents_end: Connection, seconds: int, read: Callable[[], object]
) -> None:
    import resource  # Windows has none.

    parents_end.close()  # Or this process would outlive a parent that is killed.
    _shared.set(None)
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    most = resource.getrlimit(resource.RLIMIT_CPU)[1]
    with suppress(EOFError, OSError, KeyboardInterrupt):
        while True:
            limit = math.ceil(time.process_time()) + seconds
            resource.setrlimit(resource.RLIMIT_CPU, (limit if most < 0 else min(limit, most), most))
            try:
                connection.send(read())
            except BaseException as error:
                connection.send(error)
            seconds, read = connection.recv()
