"""``nox -s bench -- [NAME...]`` runs benchmarks one after another, and prints their figures as a table."""

import argparse
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from keras_matrix.errors import MatrixError

from .measuring import Figure

NAMES = (
    "default_profile",
    "new_release",
    "first_cell",
    "small_fix",
    "gate",
    "large_model",
    "lifting",
    "scale",
    "planted_faults",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="nox -s bench --")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)}. Default: all.")
    names = parser.parse_args().names or NAMES
    if unknown := set(names) - set(NAMES):
        parser.error(f"there is no benchmark {', '.join(unknown)}. Choose from: {', '.join(NAMES)}.")
    print("| Work | Measured | Target |\n|---|---|---|")
    for name in names:
        print(f"Measuring {name} ...", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            for figure in import_module(f".{name}", __package__).measure(Path(scratch)):
                print(_row(figure), flush=True)


def _row(figure: Figure) -> str:
    outcome = {None: "", True: ": met", False: ": **missed**"}[figure.is_met]
    return f"| {figure.work} | {figure.measured} | {figure.target}{outcome} |"


if __name__ == "__main__":
    try:
        main()
    except MatrixError as error:
        sys.exit(f"error: {error}")
