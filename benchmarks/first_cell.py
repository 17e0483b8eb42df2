"""From an empty cache to a first cell, against installing the same Python and pins by hand."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from uv import find_uv_bin

from .measuring import KERAS_MATRIX, Figure, built, timed, usable_runtimes

ENVIRONMENT = "k2.15"
ROUNDS = 3
CELL = f"hard-sigmoid/{ENVIRONMENT}/h5/{ENVIRONMENT}/stock"


def measure(scratch: Path) -> list[Figure]:
    ways = {runtime: partial(_ours, runtime) for runtime in usable_runtimes()}
    if micromamba := shutil.which("micromamba"):
        ways["by hand"] = partial(_by_hand, micromamba)
    rounds = [{name: _alone(way, scratch) for name, way in ways.items()} for _ in range(ROUNDS)]
    seconds = {name: median(one[name] for one in rounds) for name in ways}
    print("Seconds:", {name: [round(one[name], 1) for one in rounds] for name in ways}, file=sys.stderr)
    figures = []
    if by_hand := seconds.get("by hand"):
        ratio = seconds["local"] / by_hand
        measured = f"{seconds['local']:.0f} s: {ratio:.2f} times the {by_hand:.0f} s by hand"
        figures.append(Figure("From an empty cache to a first cell", measured, "1.1 times", ratio <= 1.1))
    else:
        print("The comparison with an install by hand is left out, for want of micromamba.", file=sys.stderr)
    if "docker" in seconds:
        ratio = seconds["docker"] / seconds["local"]
        measured = f"{seconds['docker']:.0f} s: {ratio:.2f} times the local runtime's time"
        figures.append(Figure("The same under Docker, with its base image", measured, "2 times", ratio <= 2))
    return figures


def _alone(way: Callable[[Path], float], scratch: Path) -> float:
    """In an empty folder, and with the disk no longer busy with the run before."""
    os.sync()
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        return way(Path(folder))


def _ours(runtime: str, scratch: Path) -> float:
    """With a cache and a repository of images of its own, which it removes."""
    own = {"KERAS_MATRIX_CACHE": str(scratch / runtime), "KERAS_MATRIX_REPOSITORY": "keras-matrix-benchmark"}
    try:
        return timed([*KERAS_MATRIX, "run", CELL, "--runtime", runtime], scratch, own).seconds
    finally:
        timed([*KERAS_MATRIX, "clean"], scratch, own)


def _by_hand(micromamba: str, scratch: Path) -> float:
    python, *layers = built(ENVIRONMENT)[1].top.chain
    files = [line.split()[0].rpartition("/")[2] for line in python.pins.splitlines()]
    specs = ["=".join(name.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)) for name in files]
    channel = os.environ.get("KERAS_MATRIX_CONDA_CHANNEL") or "conda-forge"
    (scratch / "pins.txt").write_text("".join(layer.pins for layer in layers))
    steps = [
        [
            micromamba,
            "create",
            "--yes",
            "--root-prefix=mamba",
            "--prefix=./env",
            f"--channel={channel}",
            *specs,
        ],
        [
            find_uv_bin(),
            "pip",
            "install",
            "--python=env/bin/python",
            "--cache-dir=uv",
            "--no-deps",
            "-r",
            "pins.txt",
        ],
        ["env/bin/python", "-c", "import tensorflow, keras"],
    ]
    return sum(timed(step, scratch).seconds for step in steps)
