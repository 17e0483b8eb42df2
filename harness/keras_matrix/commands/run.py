"""``keras-matrix run``."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from ..cells import Cell, Verdict
from ..errors import InfrastructureError
from ..planning.plan import Plan
from ..planning.profiles import choices_in
from ..planning.selection import Shard
from ..planning.user_models import environments_needed
from ..project.matrix_file import Project
from ..reports.folder import ResultsFolder
from ..reports.gate import accept_unverified, exit_code_of_run
from ..reports.terminal import show_results, standard_output
from ..reports.text import printable
from ..running.pipeline import Run
from ..running.runner import FinishedCell
from ..running.session import Options, Session, environments_found, modes_among, open_session
from ..running.surprises import record_expectations
from ..runtimes import RuntimeChoice
from ..schemas.probe_report import Versions
from ..schemas.results import CellResult, EnvironmentResult, Results, in_order
from ..system.gpus import NoGpu, find_gpus
from ..system.progress import Progress
from .model_options import AllowUnverified
from .options import (
    ConfigPath,
    FixturesFolder,
    NoCache,
    OutFolder,
    Patterns,
    ProfileName,
    RuntimeName,
    ShardText,
    StandIn,
    Trust,
    Workers,
)


def run(
    patterns: Patterns = None,
    profile: ProfileName = "default",
    config: ConfigPath = None,
    runtime: RuntimeName = RuntimeChoice.AUTO,
    out: OutFolder = Path("results"),
    workers: Workers = 0,
    shard: ShardText = "1/1",
    fixtures: FixturesFolder = None,
    on: StandIn = None,
    no_cache: NoCache = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="A new process for each cell, not a fork.")] = False,
    require_gpu: Annotated[bool, typer.Option("--require-gpu", help="Exit 3 if there is no GPU.")] = False,
    allow_skip: Annotated[bool, typer.Option("--allow-skip", help="Exit 0 even if all cells skip.")] = False,
    update_expected: Annotated[
        bool, typer.Option("--update-expected", help="Record the verdicts in fixtures/expected/.")
    ] = False,
    trust: Trust = False,
    allow_unverified: AllowUnverified = False,
) -> None:
    """Try each model of a matrix.yaml in each of its environments, and fail on an unexpected verdict."""
    folder = ResultsFolder(out)
    folder.withdraw_verdicts()
    project, progress = Project(config, fixtures), Progress()
    plan = Plan.make(project, profile, patterns or [], Shard.parse(shard), on)
    cells = plan.own_cells()
    if project.has_no_file and not patterns:
        progress.say(f"There is no matrix.yaml here, so this runs {len(cells):,} cells of the built-in one.")
    options = Options(
        runtime,
        workers,
        use_cache=not no_cache,
        fresh=fresh,
        update_expected=update_expected,
        fixtures=fixtures and fixtures.resolve(),
        trust=trust,
        keep_going=True,
    )
    with open_session(project, cells, environments_needed(project, cells), options, progress) as session:
        folder.clear()
        outcomes, environments = _execute(session, cells, folder, progress)
        if update_expected:
            progress.say(f"Recorded {record_expectations(session, outcomes)} new or changed expectations.")
    if allow_unverified:
        accept_unverified(outcomes)
    again = [*project.config_option, *([] if runtime is RuntimeChoice.AUTO else ["--runtime", runtime])]
    if on:
        again += ["--on", on, *["--fixtures", str(fixtures)] * bool(fixtures)]
    again += ["--trust"] * trust
    results = Results(
        plan_hash=plan.hash,
        shard=str(plan.shard),
        profile=plan.profile,
        launcher=os.environ.get("KERAS_MATRIX_LAUNCHER", "keras-matrix cell"),
        options=again,
        environments=environments,
        modes=modes_among((name for cell in outcomes for name in cell.modes), session.catalogue),
        cells=outcomes,
        models=sorted({cell.fixture.recipe for cell in plan.cells} & project.config.models.keys()),
    )
    folder.write(results)
    console = standard_output()
    show_results(results, console)
    if checks := list(_checks_for(session, profile, outcomes)):
        console.print("To see whether a repair helps:")
        for command in checks:
            console.print(f"  {printable(shlex.join(command))}", style="bold")
    if cached := sum(cell.cached for cell in outcomes):
        console.print(f"{cached} came from the cache; --no-cache runs them again.")
    console.print(f"The page is {folder.page}, beside results.json and the logs.")
    if require_gpu:
        _require_gpu()
    raise typer.Exit(exit_code_of_run(outcomes, allow_skip))


def _checks_for(session: Session, profile: str, cells: list[CellResult]) -> Iterator[list[str]]:
    """For each of the user's models that is a surprise as it is, with all that matrix.yaml gives it."""
    project = session.project
    surprises = [one for one in cells if one.unexpected and one.treatment == "stock"]
    targets = {one.name: one.text for one in choices_in(project, profile)} if surprises else {}
    for cell in surprises:
        model = session.models.get(cell.recipe)
        if model and cell.verdict.is_about_the_model and cell.verdict is not Verdict.PASS:
            words = [str(model.given), "--on", targets.get(cell.loader, cell.loader)]
            words += [*model.originals.as_arguments(), *project.config_option]
            words += ["--trust"] * session.options.trust
            yield ["keras-matrix", "check", *(word.removeprefix(f"{Path.cwd()}/") for word in words)]


def _require_gpu() -> None:
    try:
        find_gpus()
    except NoGpu as reason:
        raise InfrastructureError(f"--require-gpu is set, and there is {reason}.") from reason


def _execute(
    session: Session, cells: list[Cell], folder: ResultsFolder, progress: Progress
) -> tuple[list[CellResult], dict[str, EnvironmentResult]]:
    outcomes: dict[str, CellResult] = {}
    found: dict[str, Versions] = {}

    def keep(finished: FinishedCell) -> None:
        folder.write_log(finished.result, finished.log)
        outcomes[finished.result.id] = finished.result
        if finished.versions:
            found[session.environment_of(finished.result.cell).name] = finished.versions

    pipeline = Run(session, progress, keep)
    pipeline.execute(cells)
    one_each = {(name.saver, name.recipe in session.models and name): name for name in pipeline.fixtures}
    fixtures = [(name, pipeline.fixtures[name].provenance()) for name in one_each.values()]
    return in_order(outcomes[cell.id] for cell in cells), environments_found(session, found, fixtures)
