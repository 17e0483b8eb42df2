"""``keras-matrix check``."""

import os
import shlex
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from ..cells import TREATMENTS, Verdict
from ..environments.on_demand import NEWEST_KERAS, announce
from ..inspection import Blocker
from ..planning.targets import choose
from ..planning.user_models import Companions, UserModel, blockers_in, describe_model
from ..project.matrix_file import Project
from ..reports.model_report import (
    name_of,
    say,
    show_blockers,
    show_file,
    show_lines_to_change,
    show_modes,
    show_reference,
    show_verdicts,
)
from ..reports.model_table import how_to_prove
from ..reports.portfolio_report import PortfolioResults, show_portfolio
from ..reports.terminal import standard_output
from ..reports.text import json_text, printable
from ..running.session import Options
from ..runtimes import RuntimeChoice
from ..system.progress import Progress
from ..trials.portfolio import several_models, try_each
from ..trials.trial import WORKING, TrialResults, exit_code_of, open_trial, trial_results
from .model_options import (
    DEFAULT_TIMEOUT,
    AllowUnverified,
    Architecture,
    AssumeBackend,
    CustomObjects,
    Inputs,
    Logs,
    ModelsPath,
    More,
    Reference,
    TargetObjects,
    Timeout,
    refuse_more,
)
from .options import AsJson, ConfigPath, NoCache, RuntimeName, Trust, Workers

ON_HELP = (
    "Where to try it: a requirements.txt, a release such as keras==3.10.0, python:PATH, image:NAME "
    "or a name from matrix.yaml. Default: the newest Keras."
)


def check(
    path: ModelsPath,
    more: More = None,
    on: Annotated[list[str] | None, typer.Option("--on", metavar="ENV...", help=ON_HELP)] = None,
    architecture: Architecture = None,
    custom_objects: CustomObjects = None,
    target_objects: TargetObjects = None,
    inputs: Inputs = None,
    assume_backend: AssumeBackend = None,
    reference: Reference = None,
    trust: Trust = False,
    allow_unverified: AllowUnverified = False,
    as_json: AsJson = False,
    logs: Logs = False,
    config: ConfigPath = None,
    runtime: RuntimeName = RuntimeChoice.AUTO,
    workers: Workers = 0,
    timeout: Timeout = DEFAULT_TIMEOUT,
    no_cache: NoCache = False,
) -> None:
    """Say whether your model works in other Keras releases, what stops it, and whether a repair helps."""
    if not on:  # After `--on`, they are further places to try it.
        refuse_more(more)
    project, progress, console = Project(config, reference), Progress(), standard_output()
    companions = Companions(architecture, custom_objects, inputs, assume_backend, target_objects)
    texts = [*(on or [NEWEST_KERAS]), *(more or [])]
    options = Options(runtime, workers, not no_cache, trust=trust, timeout=timeout)
    again = [*companions.as_arguments(), *project.config_option]
    again += [*["--reference", str(reference)] * bool(reference), *["--trust"] * trust]
    judge = partial(exit_code_of, treatment="stock", allow_unverified=allow_unverified)

    def attempt(model: UserModel, blockers: dict[str, list[Blocker]]) -> TrialResults:
        with open_trial(project, model, list(blockers), options, progress) as trial:
            done = trial.run(list(blockers), TREATMENTS)
        for finished in done:
            if finished.result.verdict is Verdict.ERROR or (logs and finished.result.verdict not in WORKING):
                progress.say(f"--- {finished.result.id}\n{printable(finished.log).rstrip()}\n")
        return trial_results(trial, blockers, done)

    def attempt_member(given: Path) -> TrialResults:
        model = describe_model(project, given, companions, targets=texts)
        return attempt(model, {one.name: blockers_in(project, model, one.name) for one in choices})

    if members := several_models(path, architecture, progress):
        announce(project, choices := [choose(project, text) for text in texts], progress)
        entries = try_each(path, members.models, attempt_member, judge, progress)
        whole = PortfolioResults.of(path, members, entries)
        if as_json:
            print(json_text(whole))
        else:
            show_portfolio(whole, "can be used without a repair", console)
            for choice in choices:
                if any(_is_worth_fixing(results, choice.name) for results in whole.tried):
                    console.print("\nTo write each copy that can be proven:")
                    _offer_fix(path, choice.text, os.path.relpath(f"{path.resolve()}-fixed"), again, console)
        raise typer.Exit(whole.exit_code)
    model = describe_model(project, path, companions, targets=texts)
    choices = [choose(project, text) for text in texts]
    targets = {choice.name: choice.text for choice in choices}
    blockers = {loader: blockers_in(project, model, loader) for loader in targets}
    if not as_json:
        show_file(model.file, console)
        show_blockers(blockers, project, console)
    announce(project, choices, progress)
    results = attempt(model, blockers)
    if as_json:
        print(json_text(results))
    else:
        show_verdicts(results, console)
        show_reference(results, console)
        show_modes(results, (cell for cell in results.cells if cell.treatment == "stock"), console)
        _offer_next_steps(results, path, targets, again, console)
    raise typer.Exit(judge(results))


def _verdict(results: TrialResults, loader: str, treatment: str) -> Verdict:
    return next(one.verdict for one in results.cells if (one.loader, one.treatment) == (loader, treatment))


def _is_worth_fixing(results: TrialResults, loader: str) -> bool:
    stock, fixed = _verdict(results, loader, "stock"), _verdict(results, loader, "fix")
    return fixed in WORKING and stock not in (Verdict.PASS, fixed)


def _offer_fix(given: Path, target: str, out: str, options: list[str], console: Console) -> None:
    model, out = (f"./{path}" if path.startswith("-") else path for path in (str(given), out))
    command = ["keras-matrix", "fix", model, "--for", target, "-o", out, *options]
    console.print(f"  {printable(shlex.join(command))}", style="bold")


def _offer_next_steps(
    results: TrialResults, given: Path, targets: dict[str, str], options: list[str], console: Console
) -> None:
    for loader, text in targets.items():
        copy = (
            f"{Path(os.path.abspath(given)).stem}-fixed.keras" if _is_worth_fixing(results, loader) else None
        )
        if copy:
            console.print(f"\nTo write a repaired copy for {name_of(results, loader)}, run:")
            _offer_fix(given, text, copy, options, console)
        if copy or _verdict(results, loader, "stock") in WORKING:
            show_lines_to_change(results, loader, None, console)  # `fix` says how to load its copy.
        else:
            unproven = (
                one for one in results.cells if (one.loader, one.verdict) == (loader, Verdict.UNVERIFIED)
            )
            for cell in islice(unproven, 1):
                console.print()
                say(console, how_to_prove(cell))
