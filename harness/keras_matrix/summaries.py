"""What goes beside the cells in any result: the environments as they were found, and the modes' words."""

from collections.abc import Iterable

from .cells import FixtureId
from .facts import Versions
from .fixtures import Provenance
from .judging.catalogue import Catalogue
from .results import EnvironmentResult, ModeText
from .session import Session


def environments_found(
    session: Session, loaders: dict[str, Versions], fixtures: Iterable[tuple[FixtureId, Provenance]]
) -> dict[str, EnvironmentResult]:
    readers = {
        provenance.origin.taken_in if provenance.origin else fixture.saver: provenance.saver.environment
        for fixture, provenance in fixtures
    }
    hashes = {name: environment.lock_hash for name, environment in session.environments.items()}
    return {
        name: EnvironmentResult(
            **dict(loaders.get(name) or readers.get(name) or {}),
            runtime=session.runtime.name,
            lock_hash=hashes.get(name),
        )
        for name in dict.fromkeys([*hashes, *filter(None, readers)])
    }


def modes_among(names: Iterable[str], catalogue: Catalogue) -> dict[str, ModeText]:
    seen = set(names)
    return {
        name: ModeText(**mode.model_dump(include=set(ModeText.model_fields)))
        for name, mode in catalogue.modes.items()
        if name in seen
    }
