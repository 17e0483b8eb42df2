"""The command line, and the one place where an error becomes a message and an exit code."""

import os
import signal
import sys
from importlib.metadata import version
from typing import Annotated, NoReturn

import typer

from .commands import cell, listing, report, run, save, upkeep
from .errors import ExitCode, MatrixError
from .reports.text import printable

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(run.run)
app.command()(cell.cell)
app.command("list")(listing.list_cells)
app.command()(listing.modes)
app.command()(save.save)
app.command()(report.report)
app.command()(upkeep.lock)
app.command()(upkeep.build)
app.command()(upkeep.clean)


def _show_version(asked: bool) -> None:
    if asked:
        print(version("keras-matrix"))
        raise typer.Exit


@app.callback()
def _overview(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Save Keras models under real releases, load them under the others, and prove each repair."""


def main() -> NoReturn:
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
    print(f"error: {printable(message)}", file=sys.stderr)
    sys.exit(code)
