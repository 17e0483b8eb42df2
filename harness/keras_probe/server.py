"""The fork server: import TensorFlow once, then run each job in a child process.

Jobs arrive as JSON lines on standard input, and each gets one JSON line back. The end of the input
means that the host has gone, so the server stops at once, even in the middle of a job.

The server must never run a TensorFlow op: its thread pools would not survive the fork, and every
later child would hang.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import json
import os
import select
import signal
import sys
import time
from pathlib import Path
from typing import Any, NoReturn

from . import framework, jobs
from .capped_log import CappedLog

STDIN = 0
PR_SET_PDEATHSIG = 1


def serve(outputs: Path, fresh: bool) -> NoReturn:
    os.umask(0)  # The host may be another user, and has to delete what we write.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    startup = outputs / "startup.log"
    with startup.open("wb") as log:
        _redirect_output(log.fileno())
    forks = not fresh and _preload()
    # The import's output belongs to every job, as it would in a process of its own.
    preamble = startup.read_bytes() if forks else b""
    print(json.dumps({"ready": True}), file=replies)
    for line in sys.stdin:
        print(json.dumps(_run(json.loads(line), forks, preamble)), file=replies)
    os._exit(0)  # Unloading TensorFlow takes a second, and there is nothing to flush.


def _preload() -> bool:
    """Import the framework, and say whether forking is safe. If not, each job imports it anew."""
    gc.disable()
    try:
        framework.import_keras()
    except Exception:
        return False
    finally:
        gc.freeze()  # Keeps the children's collector off the parent's pages.
        gc.enable()
        sys.stdout.flush()
        sys.stderr.flush()
    return len(os.listdir("/proc/self/task")) == 1


def _run(job: dict[str, Any], forks: bool, preamble: bytes) -> dict[str, Any]:
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        _become_child(job, forks, writer)
    os.close(writer)
    log = CappedLog(preamble)
    try:
        ending = _wait(pid, reader, log, time.monotonic() + job["timeout"], job["memory"])
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
        os.close(reader)
    with contextlib.suppress(ChildProcessError):
        os.waitpid(pid, 0)
    try:
        Path(job["outputs"], "log.txt").write_bytes(log.contents())
    except OSError as error:
        ending["fault"] = str(error)
    return ending


def _become_child(job: dict[str, Any], forks: bool, log: int) -> NoReturn:
    try:
        os.setsid()
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # Die with the server.
        with contextlib.suppress(OSError):  # If memory runs out, the kernel takes this process first.
            Path("/proc/self/oom_score_adj").write_text("1000")
        os.dup2(os.open(os.devnull, os.O_RDONLY), STDIN)
        _redirect_output(log)
        os.close(log)
        os.chdir(job["outputs"])
        if forks:
            jobs.run_and_exit(job)
        os.execv(sys.executable, [sys.executable, "-m", "keras_probe", "job", json.dumps(job)])
    finally:
        os._exit(70)  # Never fall back into the server's loop.


def _wait(pid: int, output: int, log: CappedLog, deadline: float, memory: int) -> dict[str, Any]:
    """Collect the child's output until it ends or passes a limit, and say which."""
    watched = [STDIN, output]
    while time.monotonic() < deadline:
        if _bytes_held(pid) > memory:
            return {"out_of_memory": True}
        ready = select.select(watched, [], [], 0.1 if output in watched else 0.002)[0]
        if STDIN in ready:
            raise SystemExit("the host has gone")
        if output in ready:
            chunk = os.read(output, 1 << 16)
            log.write(chunk)
            if not chunk:
                watched.remove(output)
            continue
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended and os.WIFSIGNALED(status):
            return {"signal": os.WTERMSIG(status)}
        if ended:
            return {"exit_code": os.WEXITSTATUS(status)}
    return {"timed_out": True}


def _bytes_held(pid: int) -> int:
    """Its memory, without the libraries and other files that it maps."""
    _, resident, mapped = map(int, Path(f"/proc/{pid}/statm").read_text().split()[:3])
    return (resident - mapped) * os.sysconf("SC_PAGE_SIZE")


def _redirect_output(descriptor: int) -> None:
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
