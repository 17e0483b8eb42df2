"""``keras-matrix fix``."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from keras_shims.assessing import describe_edit

from ..cells import Verdict
from ..environments.on_demand import announce
from ..inspection import Blocker
from ..planning.targets import choose
from ..planning.user_models import Companions, UserModel, blockers_in, describe_model
from ..project.matrix_file import Project
from ..reports.model_report import (
    say,
    show_blockers,
    show_file,
    show_fix,
    show_lines_to_change,
    show_reference,
)
from ..reports.model_table import how_to_prove
from ..reports.portfolio_report import PortfolioResults, show_portfolio
from ..reports.terminal import standard_output
from ..reports.text import json_text, printable
from ..running.session import Options
from ..runtimes import RuntimeChoice
from ..system.cache import Cache
from ..system.progress import Progress
from ..trials.advice import advice_for
from ..trials.destination import check_destination, copies_in, publish
from ..trials.portfolio import several_models, try_each
from ..trials.trial import TrialResults, exit_code_of, is_accepted, open_trial, trial_results
from .model_options import (
    DEFAULT_TIMEOUT,
    AllowUnverified,
    Architecture,
    AssumeBackend,
    CustomObjects,
    Inputs,
    ModelsPath,
    More,
    Reference,
    TargetObjects,
    Timeout,
    refuse_more,
)
from .options import AsJson, ConfigPath, NoCache, RuntimeName, Trust

FOR_HELP = (
    "Where the copy must work: a requirements.txt, a release such as keras==3.10.0, python:PATH, "
    "image:NAME or a name from matrix.yaml."
)
OUT_HELP = "The copy, which ends in .keras or .h5. For several models, a folder."
NO_CODE_HELP = "Turn your classes into built-in layers too, even those that would run in the target."


def fix(
    path: ModelsPath,
    target: Annotated[str, typer.Option("--for", metavar="ENV", help=FOR_HELP)],
    out: Annotated[Path, typer.Option("-o", "--output", metavar="OUT", help=OUT_HELP)],
    more: More = None,
    architecture: Architecture = None,
    custom_objects: CustomObjects = None,
    target_objects: TargetObjects = None,
    inputs: Inputs = None,
    assume_backend: AssumeBackend = None,
    no_code: Annotated[bool, typer.Option("--no-code", help=NO_CODE_HELP)] = False,
    reference: Reference = None,
    trust: Trust = False,
    allow_unverified: AllowUnverified = False,
    as_json: AsJson = False,
    config: ConfigPath = None,
    runtime: RuntimeName = RuntimeChoice.AUTO,
    timeout: Timeout = DEFAULT_TIMEOUT,
    no_cache: NoCache = False,
) -> None:
    """Write a copy that plain `load_model` opens, if it is proven to predict as the original did."""
    refuse_more(more)
    project, progress, console = Project(config, reference), Progress(), standard_output()
    companions = Companions(architecture, custom_objects, inputs, assume_backend, target_objects)
    options = Options(runtime, use_cache=not no_cache, trust=trust, timeout=timeout, no_code=no_code)
    judge = partial(exit_code_of, treatment="fix", allow_unverified=allow_unverified)
    if members := several_models(path, architecture, progress):
        copies = copies_in(out, path, members.models)
        announce(project, [choice := choose(project, target)], progress)

        def attempt(given: Path) -> TrialResults:
            model = describe_model(project, given, companions, targets=[target])
            check_destination(copies[given], [path])
            blockers = {choice.name: blockers_in(project, model, choice.name)}
            return _write_copy(project, model, blockers, copies[given], options, allow_unverified)

        whole = PortfolioResults.of(path, members, try_each(path, members.models, attempt, judge, progress))
        if as_json:
            print(json_text(whole))
        else:
            show_portfolio(whole, f"got a copy in {out}", console)
            for written in [one for one in whole.tried if one.output][:1]:
                show_lines_to_change(written, choice.name, None, console)
        raise typer.Exit(whole.exit_code)
    model = describe_model(project, path, companions, targets=[target])
    check_destination(out, model.paths)
    choice = choose(project, target)
    blockers = {choice.name: blockers_in(project, model, choice.name)}
    if not as_json:
        show_file(model.file, console)
        show_blockers(blockers, project, console)
    announce(project, [choice], progress)
    results = _write_copy(project, model, blockers, out, options, allow_unverified)
    if as_json:
        print(json_text(results))
    else:
        show_fix(results, console)
        show_reference(results, console)
        if results.output:
            show_lines_to_change(results, choice.name, results.output, console)
        elif results.cells[0].verdict is Verdict.UNVERIFIED:
            console.print()
            say(console, how_to_prove(results.cells[0]))
        elif results.cells[0].verdict is Verdict.WRONG and results.supplied and not no_code:
            console.print("\nYour own code may mean something else there. To replace it, add --no-code.")
        elif results.cells[0].verdict.is_about_the_model and not results.reference.doubt:
            console.print(
                "\nAnother release may load the model as it is. `keras-matrix check --on` tries one."
            )
    raise typer.Exit(judge(results))


def _write_copy(
    project: Project,
    model: UserModel,
    blockers: dict[str, list[Blocker]],
    out: Path,
    options: Options,
    allow_unverified: bool,
) -> TrialResults:
    """For the one target that `blockers` names. Nothing is written unless its verdict is accepted."""
    cache, progress, loaders = Cache.from_settings(), Progress(), list(blockers)
    with cache.in_use(), cache.scratch() as scratch:
        draft = scratch / f"fixed{check_destination(out, model.paths)}"
        with open_trial(project, model, loaders, replace(options, fixed_copy=draft), progress) as trial:
            [finished] = trial.run(loaders, ["fix"])
        results = trial_results(trial, blockers, [finished])
        if is_accepted(finished.result, allow_unverified):
            results.notes = advice_for(model.file, draft)
            publish(draft, out)
            results.output, results.edits = str(out), list(map(describe_edit, finished.result.passes))
            results.lifted = finished.lifted
        if (results.output or finished.result.verdict is Verdict.WRONG) and not finished.custom_objects:
            results.supplied = []  # The copy was loaded without them.
    if finished.result.verdict is Verdict.ERROR:
        progress.say(printable(finished.log))
    return results
