"""Planning, judging and reporting 50,000 cells, against 5,000.

No host could run that many under TensorFlow. The default profile runs once, and its recipes, fixtures and
expectations are then copied under new names. Observations are cached by a fixture's contents, so
`keras-matrix run` finds one for each copy, and does all the rest of its work for every cell.
"""

import math
import shutil
from dataclasses import replace
from pathlib import Path

import yaml

from keras_matrix.cells import TREATMENTS
from keras_matrix.judging.expectations import Expectations, Outcome
from keras_matrix.project.config import listed
from keras_matrix.project.locations import BUILTIN, CONFIG_NAME
from keras_matrix.project.matrix_file import Project
from keras_matrix.reports.folder import ResultsFolder
from keras_matrix.schemas.results import CellResult
from keras_matrix.system.cache import Cache
from keras_matrix.system.text_files import write_text

from .measuring import KERAS_MATRIX, Figure, Usage, timed

FEWEST_CELLS, GROWTH = 5_000, 10
MOST_SLOWDOWN, MOST_BYTES = 12, 1e9
RUN = [*KERAS_MATRIX, "run", "--runtime", "local"]


def measure(scratch: Path) -> list[Figure]:
    timed([*RUN, "--config", BUILTIN / CONFIG_NAME], scratch)
    real = [cell for cell in ResultsFolder(scratch / "results").read().cells if cell.treatment in TREATMENTS]
    _replay(scratch / "trial", real, 1)  # If the cache misses, that must not start thousands of real cells.
    copies = math.ceil(FEWEST_CELLS / len(real))
    few, many = copies * len(real), GROWTH * copies * len(real)
    small, large = _replay(scratch / "small", real, copies), _replay(scratch / "large", real, GROWTH * copies)
    report = timed(
        [*KERAS_MATRIX, "report", "results", "--against", "results", "--out", "new"], scratch / "large"
    )
    page = ResultsFolder(scratch / "large/results").page.stat().st_size
    slowdown = large.seconds / small.seconds
    return [
        Figure(
            f"planning, judging and reporting {many:,} cells, against {few:,}",
            f"{large.seconds:.1f} s against {small.seconds:.1f} s: {slowdown:.1f} times",
            f"at most {MOST_SLOWDOWN} times",
            slowdown <= MOST_SLOWDOWN,
        ),
        Figure(
            "the same, peak memory",
            f"{large.peak_bytes / 1e6:.0f} MB against {small.peak_bytes / 1e6:.0f} MB",
            f"under {MOST_BYTES / 1e9:.0f} GB",
            large.peak_bytes < MOST_BYTES,
        ),
        Figure(
            f"`report --against`, with {many:,} cells in each run",
            f"{report.seconds:.1f} s, {report.peak_bytes / 1e6:.0f} MB, and a page of {page / 1e6:.0f} MB",
        ),
    ]


def _replay(folder: Path, real: list[CellResult], copies: int) -> Usage:
    _write_project(folder, real, copies)
    _link_fixtures(folder / "saved", real, copies)
    usage = timed([*RUN, "--fixtures", "saved"], folder)
    if f"\n{copies * len(real)} came from the cache" not in usage.output:
        raise SystemExit(f"Not every cell in {folder} was judged from a cached observation:\n{usage.output}")
    return usage


def _write_project(folder: Path, real: list[CellResult], copies: int) -> None:
    config = yaml.load((BUILTIN / CONFIG_NAME).read_text(encoding="utf-8"), yaml.BaseLoader)
    profile = config["profiles"]["default"]
    del profile["include"]  # The popular remedies.
    for rule in profile["rules"]:
        rule["recipes"] = [f"{recipe}.*" for recipe in listed(rule["recipes"])]
    write_text(folder / CONFIG_NAME, yaml.safe_dump({"schema": 1, "profiles": {"default": profile}}))
    (folder / "fixtures/recipes").mkdir(parents=True)
    outcomes = {}
    for copy in range(copies):
        for recipe in {result.recipe for result in real}:
            shutil.copy(
                BUILTIN / f"fixtures/recipes/{recipe}.py", folder / f"fixtures/recipes/{recipe}.{copy}.py"
            )
        for result in real:
            fixture = replace(result.cell.fixture, recipe=f"{result.recipe}.{copy}")
            outcomes[replace(result.cell, fixture=fixture)] = Outcome(result.verdict, tuple(result.modes))
    Expectations(Project(folder / CONFIG_NAME), set()).record(outcomes)


def _link_fixtures(folder: Path, real: list[CellResult], copies: int) -> None:
    folder.mkdir()
    store = Cache.from_settings().section("fixtures")
    for fixture in {result.cell.fixture for result in real}:
        for entry in store.glob(f"{fixture.recipe}_{fixture.saver}_{fixture.format}_*"):
            for copy in range(copies):
                name = entry.name.replace(fixture.recipe, f"{fixture.recipe}.{copy}", 1)
                (folder / name).symlink_to(entry)
