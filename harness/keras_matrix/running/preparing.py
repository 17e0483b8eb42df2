"""Build the environments and save the fixtures that cells need. A failure costs only what depends on it."""

import contextlib
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path

from ..cells import FixtureId
from ..errors import InfrastructureError
from ..judging.devices import library_fault, opened_libraries
from ..planning import kept_references
from ..planning.selection import group
from ..runtimes.probe import Probe
from ..schemas.probe_report import ProbeReport
from ..system.processes import in_parallel
from ..system.progress import Progress
from .fixtures import Fixture, Origin, run_recipe
from .references import adopt
from .session import Session

MOST_BUILDS_AT_ONCE = 3  # Each wants gigabytes of scratch space, and they share the disk and the network.


def build_environments(session: Session, names: Iterable[str], progress: Progress) -> dict[str, str]:
    """Returns why each environment that could not be built failed."""
    failures: dict[str, str] = {}

    def build(name: str) -> None:
        with failure_kept(failures, name):
            session.build(name, progress)
            # Of one that exists nothing is promised, and each GPU cell brings its own evidence.
            if session.environments[name].spec.device != "cpu" and not session.environments[name].census:
                _check_cuda_libraries(session, name, progress)

    # One from each stack first, so that no builder waits on a layer while another stack stands idle.
    stacks: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        session.runtime_of(session.environments[name])  # Chosen once, and not in each thread.
        stacks.setdefault(session.environments[name].spec.stack, []).append(name)
    in_turn = [name for turn in zip_longest(*stacks.values()) for name in turn if name]
    in_parallel(build, in_turn, min(session.workers, MOST_BUILDS_AT_ONCE))
    return failures


def _check_cuda_libraries(session: Session, name: str, progress: Progress) -> None:
    """Needs no GPU, so that a broken environment is found where it is built and not on a GPU runner."""
    probe = Probe(session.runtime, session.environments[name], session.code, session.cache, fresh=True)
    with probe, probe.job("libraries", {}, session.timeout) as (report, _):
        if fault := library_fault(report):
            raise InfrastructureError(f"{name} is not fit for a GPU: {fault}. Check its stack.\n{report.log}")
    progress.say(f"The back end of {name} opens {', '.join(opened_libraries(report))}")


def find_fixtures(session: Session, wanted: Iterable[FixtureId]) -> dict[FixtureId, Fixture]:
    return {one: fixture for one in dict.fromkeys(wanted) if (fixture := _find(session, one))}


def _find(session: Session, wanted: FixtureId) -> Fixture | None:
    if (model := session.models.get(wanted.recipe)) and model.kept:
        return Fixture(model.kept.folder, model.kept.digest)
    found = session.fixtures.find(wanted, session.source(wanted.recipe), session.environments[wanted.saver])
    return found and _labelled(session, wanted, found)


def _labelled(session: Session, wanted: FixtureId, fixture: Fixture) -> Fixture:
    if session.options.fixtures and (model := session.models.get(wanted.recipe)):
        kept_references.label(fixture.folder, wanted.saver, model.contents, session.catalogue)
    return fixture


def save_fixtures(
    session: Session, wanted: list[FixtureId], progress: Progress
) -> tuple[dict[FixtureId, Fixture], dict[str, str]]:
    """Returns the fixtures, and by name why the others could not be saved. Their savers must be built."""
    saved: dict[FixtureId, Fixture] = {}
    failures: dict[str, str] = {}
    if not wanted:
        return saved, failures
    are_own = all(one.recipe in session.models for one in wanted)
    with progress.counting(
        "models run where they were saved" if are_own else "fixtures saved", len(wanted)
    ) as advance:

        def save_all(of_one_saver: list[FixtureId]) -> None:
            with session.probe(of_one_saver[0].saver) as probe:
                for one in of_one_saver:
                    with failure_kept(failures, str(one)):
                        saved[one] = _save(session, one, probe, progress)
                    advance()

        in_parallel(save_all, group(wanted, session.workers, lambda one: one.saver), session.workers)
    return saved, failures


def _save(session: Session, wanted: FixtureId, probe: Probe, progress: Progress) -> Fixture:
    def make(folder: Path) -> tuple[ProbeReport, Origin | None]:
        if wanted.recipe in session.models:
            return adopt(session, session.models[wanted.recipe], probe, folder, progress)
        return run_recipe(wanted, session.source(wanted.recipe), probe, session.timeout, folder), None

    fixture = session.fixtures.save(wanted, session.source(wanted.recipe), probe.environment, make)
    return _labelled(session, wanted, fixture)


def ensure_fixtures(
    session: Session, wanted: list[FixtureId], progress: Progress
) -> dict[FixtureId, Fixture]:
    """All of them, building only the savers of those that are missing, or else an error."""
    found = find_fixtures(session, wanted)
    missing = [one for one in wanted if one not in found]
    failures = build_environments(session, (one.saver for one in missing), progress)
    saved, unsaved = save_fixtures(session, [one for one in missing if one.saver not in failures], progress)
    raise_any(failures | unsaved)
    return found | saved


def raise_any(failures: dict[str, str]) -> None:
    if failures:
        raise InfrastructureError("\n".join(dict.fromkeys(failures.values())))


@contextlib.contextmanager
def failure_kept(failures: dict[str, str], name: str) -> Iterator[None]:
    try:
        yield
    except (InfrastructureError, OSError) as error:
        failures[name] = str(error)
