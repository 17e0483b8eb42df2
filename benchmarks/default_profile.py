"""The default profile: against nox alone, against the bare fork loop, under Docker, and from the cache."""

from collections import defaultdict
from pathlib import Path
from statistics import median

from keras_matrix.reports.folder import ResultsFolder

from .baselines import baselines_of
from .measuring import KERAS_MATRIX, Figure, timed, usable_runtimes

ROUNDS = 3


def measure(scratch: Path) -> list[Figure]:
    def run(runtime: str, *options: str) -> float:
        return timed(
            [*KERAS_MATRIX, "run", "--runtime", runtime, "--out", runtime, *options], scratch
        ).seconds

    runtimes, folder = usable_runtimes(), ResultsFolder(scratch / "local")
    for runtime in runtimes:
        run(runtime)  # It installs the environments and saves the fixtures.
    results = folder.read()
    seconds = defaultdict(list)
    with baselines_of(results) as baseline_in:
        for turn in range(ROUNDS):
            seconds["loop"].append(baseline_in(scratch / f"{turn}").fork_loop())
            for runtime in runtimes:
                seconds[runtime].append(run(runtime, "--no-cache"))
                seconds[f"cached {runtime}"].append(run(runtime))
                if not all(cell.cached for cell in ResultsFolder(scratch / runtime).read().cells):
                    raise SystemExit("An unchanged profile ran some of its cells again.")
        for manner in ("script", "tuned"):
            seconds[manner].append(baseline_in(scratch / manner).process_for_each_cell(manner))
    return _figures({name: median(taken) for name, taken in seconds.items()}, len(results.cells), runtimes)


def _figures(seconds: dict[str, float], count: int, runtimes: list[str]) -> list[Figure]:
    def against(name: str, other: str) -> str:
        return f"{seconds[name]:.0f} s against {seconds[other]:.0f} s"

    gain, cost = seconds["script"] / seconds["local"], seconds["local"] / seconds["loop"]
    figures = [
        Figure(
            f"The default profile's {count} cells, uncached, against nox with a process for each",
            f"{against('local', 'script')}: {gain:.1f} times faster",
            "4 times faster",
            gain >= 4,
        ),
        Figure(
            "The same, with those processes tuned as the fork server is",
            f"{against('local', 'tuned')}: {seconds['tuned'] / seconds['local']:.1f} times faster",
        ),
        Figure(
            "The same, against a bare fork loop",
            f"{against('local', 'loop')}: {cost:.2f} times the time",
            "1.25 times",
            cost <= 1.25,
        ),
    ]
    if "docker" in runtimes:
        measured = f"{against('docker', 'local')}: {seconds['docker'] / seconds['local']:.2f} times the time"
        figures.append(Figure("The same under Docker, against the local runtime", measured))
    for runtime in runtimes:
        cached = seconds[f"cached {runtime}"]
        figures.append(Figure(f"The same, unchanged ({runtime})", f"{cached:.1f} s", "5 s", cached < 5))
    return figures
