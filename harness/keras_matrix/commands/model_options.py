"""The arguments that `check`, `fix`, `compare` and `bisect` share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..errors import UsageError


class Backend(StrEnum):
    TENSORFLOW = "tensorflow"
    THEANO = "theano"
    JAX = "jax"
    TORCH = "torch"


DEFAULT_TIMEOUT = 600.0

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A model's file or folder.")]
ModelsPath = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model's file or folder, or a folder of several models.")
]
More = Annotated[list[str] | None, typer.Argument(metavar="", hidden=True)]
Architecture = Annotated[
    Path | None,
    typer.Option(
        "--architecture",
        metavar="FILE.json|FILE.py:FUNCTION",
        help="For a file of weights. Default: a JSON file beside it.",
    ),
]
CustomObjects = Annotated[
    Path | None, typer.Option("--custom-objects", metavar="FILE.py", help="Your own classes and functions.")
]
TargetObjects = Annotated[
    Path | None,
    typer.Option(
        "--target-objects",
        metavar="FILE.py",
        help="Your classes as ported, for the new Keras. --custom-objects then runs only in the old one.",
    ),
]
Inputs = Annotated[
    Path | None,
    typer.Option("--inputs", metavar="FILE.npz", help="Real inputs to compare on, beside random ones."),
]
AssumeBackend = Annotated[
    Backend | None,
    typer.Option(
        "--assume-backend", case_sensitive=False, help="The one that trained it, if the file does not say."
    ),
]
Reference = Annotated[
    Path | None,
    typer.Option(
        "--reference",
        metavar="DIR",
        help="Keep the model's original predictions here, or use those that another machine kept here.",
    ),
]
Timeout = Annotated[
    float, typer.Option("--timeout", min=1, max=86_400, metavar="SECONDS", help="For one load of the model.")
]
Logs = Annotated[bool, typer.Option("--logs", help="Print the log of each load that goes amiss.")]
AllowUnverified = Annotated[
    bool, typer.Option("--allow-unverified", help="Accept a model whose predictions could not be compared.")
]


def refuse_more(more: list[str] | None) -> None:
    """For the arguments that follow a `ModelsPath`."""
    if more:
        raise UsageError(
            f"Expected one model, and found '{more[0]}' too. For several, give the folder that holds "
            "them. Quote a path that has spaces."
        )
