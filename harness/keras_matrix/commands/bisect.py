"""``keras-matrix bisect``."""

from typing import Annotated

import typer

from ..bisecting.ground import choose_ground
from ..bisecting.history import Bisection, History
from ..cache import Cache
from ..checking import open_trial
from ..environments.locking import Locker
from ..errors import ExitCode
from ..findings import is_accepted
from ..progress import Progress
from ..project import Project
from ..reports.history_report import show_history
from ..reports.model_report import show_file, show_modes, show_reference
from ..reports.terminal import standard_output
from ..reports.text import printable
from ..runtimes import RuntimeChoice
from ..session import Options
from ..user_models import Companions, describe_model
from .model_options import (
    AllowUnverified,
    Architecture,
    AssumeBackend,
    CustomObjects,
    Inputs,
    ModelPath,
    Timeout,
)
from .options import AsJson, ConfigPath, NoCache, RuntimeName, Trust, Workers

# Shorter than `check`'s. Some files hang in most releases, and each of those waits this long.
TIMEOUT = 120.0
STACK_HELP = "A stack's name, or an ENV without its Keras. Default: the one that holds most of the range."


def bisect(
    path: ModelPath,
    keras: Annotated[str, typer.Option("--keras", metavar="RANGE", help="Such as '>=3.8,<3.13'.")] = ">=3",
    stack: Annotated[str | None, typer.Option("--stack", metavar="ENV", help=STACK_HELP)] = None,
    every: Annotated[bool, typer.Option("--all", help="Try each release, and infer none.")] = False,
    architecture: Architecture = None,
    custom_objects: CustomObjects = None,
    inputs: Inputs = None,
    assume_backend: AssumeBackend = None,
    trust: Trust = False,
    allow_unverified: AllowUnverified = False,
    as_json: AsJson = False,
    config: ConfigPath = None,
    runtime: RuntimeName = RuntimeChoice.AUTO,
    workers: Workers = 0,
    timeout: Timeout = TIMEOUT,
    no_cache: NoCache = False,
) -> None:
    """Find the Keras releases at which your model starts or stops working, over one TensorFlow."""
    project, progress, console = Project(config), Progress(), standard_output()
    ground = choose_ground(project, keras, stack)
    model = describe_model(project, path, Companions(architecture, custom_objects, inputs, assume_backend))
    if not as_json:
        show_file(model.file, {}, console)
    searching = f"Searching {len(ground.pairs)} Keras releases on the stack {ground.stack}"
    progress.say("\n  ".join([searching, *ground.notes]))
    options = Options(runtime, workers, not no_cache, trust=trust, timeout=timeout)
    # First, or a fault of the stack would be taken for each release's own.
    Locker(project, Cache.from_settings(), progress).lock_stack_of(next(iter(ground.environments.values())))
    with open_trial(project, model, [], options, progress) as trial:
        bisection = Bisection(trial, ground)
        history = bisection.run(every)
    for finished in [one for one in bisection.done.values() if not one.result.verdict.is_about_the_model][:1]:
        progress.say(f"--- {finished.result.id}\n{printable(finished.log).rstrip()}\n")
    if as_json:
        print(history.model_dump_json(indent=1))
    else:
        show_reference(history, console)
        show_history(history, console)
        show_modes(history, history.cells, console)
    raise typer.Exit(_exit_code(history, allow_unverified))


def _exit_code(history: History, allow_unverified: bool) -> ExitCode:
    if history.errors or history.untried or not history.spans:
        return ExitCode.INFRASTRUCTURE
    works_somewhere = any(is_accepted(cell, allow_unverified) for cell in history.cells)
    return ExitCode.OK if works_somewhere else ExitCode.UNEXPECTED
