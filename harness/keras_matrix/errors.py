"""The errors that end a command, each with its exit code."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import IntEnum

BAD_INPUT = "bad-input"  # The `stage` of a cell that a `UsageError` about its own model kept from running.


class ExitCode(IntEnum):
    OK = 0
    UNEXPECTED = 1
    USAGE = 2
    INFRASTRUCTURE = 3
    INTERRUPTED = 130


class MatrixError(Exception):
    """Its message names the cause and the next step, and is all that the user sees."""

    exit_code: ExitCode


class UsageError(MatrixError):
    exit_code = ExitCode.USAGE


class InfrastructureError(MatrixError):
    """Something around the model failed. It says nothing about the model."""

    exit_code = ExitCode.INFRASTRUCTURE


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them. Of many, it lists the shortest."""
    names = sorted(known)
    longer = [known for known in names if name and known.startswith(name)]
    if nearest := get_close_matches(name, longer, 1, 0.5) or get_close_matches(name, names, 1, 0.5):
        return f"Did you mean '{nearest[0]}'?"
    shown = ", ".join(sorted(sorted(names, key=len)[:12])) + (" and others" if len(names) > 12 else "")
    return f"Choose from: {shown}." if names else "None is declared."
