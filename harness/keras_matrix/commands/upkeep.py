"""``keras-matrix lock`` and ``build``."""

import os
from typing import Annotated

import typer

from ..cells import environments_of
from ..environments.locking import Locker
from ..planning.profiles import plan_profile
from ..planning.treatments import environment_name
from ..planning.user_models import require_usable
from ..project.matrix_file import Project
from ..running.preparing import build_environments, raise_any
from ..running.session import Options, open_session
from ..runtimes import RuntimeChoice
from ..system.cache import Cache
from ..system.progress import Progress
from .options import ConfigPath, ProfileName, RuntimeName, Workers

Names = Annotated[list[str] | None, typer.Argument(metavar="[ENV]...", help="Names from matrix.yaml.")]


def lock(
    names: Names = None,
    config: ConfigPath = None,
    upgrade: Annotated[bool, typer.Option("--upgrade", help="Resolve current locks again too.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Write nothing; fail if a lock is stale.")] = False,
) -> None:
    """Write the missing and stale locks to images/locks/, beside matrix.yaml."""
    project, cache = Project(config), Cache.from_settings()
    with cache.in_use():
        locker = Locker(project, cache, Progress(), write=not check, upgrade=upgrade and not check)
        pinned = locker.lock_all(names or project.config.environments)
    for path in locker.written:
        print(f"Wrote {os.path.relpath(path)}")
    print(f"The locks of {len(pinned)} environments are current.")


def build(
    names: Names = None,
    profile: ProfileName = "default",
    config: ConfigPath = None,
    runtime: RuntimeName = RuntimeChoice.AUTO,
    workers: Workers = 0,
) -> None:
    """Build the named environments, or else all of a profile's. Under Docker, each becomes an image."""
    project, progress = Project(config), Progress()
    cells = [] if names else plan_profile(project, profile)
    require_usable(project, cells)
    names = names or list(
        dict.fromkeys([*environments_of(cells), *(environment_name(project, c) for c in cells)])
    )
    options = Options(runtime, workers, makes_images=True)
    with open_session(project, [], names, options, progress) as session:
        failures = {name: session.unavailable[name][1] for name in names if name not in session.environments}
        raise_any(failures | build_environments(session, session.environments, progress))
    print(f"Built for the {session.runtime.name} runtime: {', '.join(names)}")
