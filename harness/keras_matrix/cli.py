"""The command line, and the one place where an error becomes a message and an exit code."""

import errno
import gc
import os
import signal
import sys
from typing import NoReturn

from .commands.roster import COMMANDS
from .errors import ExitCode, MatrixError

NO_ROOM = "Free some space on that disk. `keras-matrix clean` frees what keras-matrix keeps."
NOT_ALLOWED = (
    "Check its permissions. If it is in the cache, set KERAS_MATRIX_CACHE to a folder that you can write."
)
ADVICE = {
    **dict.fromkeys([errno.ENOSPC, errno.EDQUOT], NO_ROOM),
    **dict.fromkeys([errno.EACCES, errno.EPERM, errno.EROFS], NOT_ALLOWED),
}


def _run(arguments: list[str]) -> None:
    match [argument for argument in arguments if argument != "--json"]:
        # Starting typer takes longer than a whole diagnosis, so the plain form does without it.
        case ["diagnose", log] if arguments[0] == "diagnose" and (log == "-" or not log.startswith("-")):
            from .diagnosis.explaining import explain

            for name in {"SIGINT", "SIGTERM", "SIGPIPE"} & set(dir(signal)):  # There is nothing to clean up.
                signal.signal(getattr(signal, name), signal.SIG_DFL)
            sys.exit(explain(log, as_json="--json" in arguments))
    gc.disable()  # What the imports make lives to the end. Collecting it slows them, each fork and the exit.
    from .commands.application import application
    from .system.streams import outlive_readers

    outlive_readers()
    named = [name for name in arguments[:1] if name in COMMANDS]
    app = application(named or COMMANDS)
    gc.freeze()
    gc.enable()
    app(arguments, prog_name="keras-matrix")


def main() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as for Ctrl-C.
    try:
        _run(sys.argv[1:])
    except MatrixError as error:
        _stop(f"error: {error}", error.exit_code)
    except OSError as error:
        advice = ADVICE.get(error.errno or 0, "Check the path, and the disk that it is on.")
        _stop(f"error: {error}. {advice}", ExitCode.INFRASTRUCTURE)
    except (KeyboardInterrupt, SystemExit) as stop:
        if isinstance(stop, SystemExit) and stop.code != ExitCode.INTERRUPTED:
            raise
        _stop(
            "\nInterrupted. Finished work is cached, so the next run goes on from here.", ExitCode.INTERRUPTED
        )
    sys.exit(ExitCode.OK)


def _stop(message: str, code: ExitCode) -> NoReturn:
    try:
        from .reports.text import printable

        print(printable(message), file=sys.stderr, flush=True)
        sys.stdout.flush()
    finally:
        os._exit(code)  # A builder thread may be deep in a download; it leaves only scratch.
