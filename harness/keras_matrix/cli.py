"""The command line, and the one place where an error becomes a message and an exit code."""

import os
import signal
import sys
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from .errors import ExitCode, MatrixError

# Each command's function in `commands/`. Importing them all takes a second, so only the one named is.
COMMANDS = {
    "run": "run.run",
    "cell": "cell.cell",
    "check": "check.check",
    "fix": "fix.fix",
    "list": "listing.list_cells",
    "modes": "listing.modes",
    "save": "save.save",
    "report": "report.report",
    "vendor": "vendor.vendor",
    "lock": "upkeep.lock",
    "build": "upkeep.build",
    "clean": "upkeep.clean",
}


def _application(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_overview)
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        module, function = COMMANDS[name].split(".")
        app.command(name)(getattr(import_module(f".commands.{module}", __package__), function))
    return app


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("keras-matrix"))
        raise typer.Exit


def _overview(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Save Keras models under real releases, load them under the others, and prove each repair."""


def main() -> NoReturn:
    app = _application(sys.argv[1:])
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as for Ctrl-C.
    try:
        app(prog_name="keras-matrix")
    except MatrixError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:
        _fail(f"{error}. Check the disk's free space and the folder's permissions.", ExitCode.INFRASTRUCTURE)
    except SystemExit as stop:
        if stop.code != ExitCode.INTERRUPTED:
            raise
        print("\nInterrupted. Finished work is cached, so the next run goes on from here.", file=sys.stderr)
        os._exit(ExitCode.INTERRUPTED)  # A builder thread may be deep in a download; it leaves only scratch.
    sys.exit(ExitCode.OK)


def _fail(message: str, code: ExitCode) -> NoReturn:
    from .reports.text import printable

    print(f"error: {printable(message)}", file=sys.stderr)
    sys.exit(code)
