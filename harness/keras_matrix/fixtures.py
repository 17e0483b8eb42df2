"""Fixtures: recipes saved by real releases on demand, and kept with inputs, outputs and provenance."""

import datetime
import shutil
from dataclasses import dataclass
from pathlib import Path

from .cache import Cache, digest
from .cells import FixtureId
from .environments.layers import LockedEnvironment
from .errors import InfrastructureError
from .facts import Facts, Report
from .probe import Code, Probe, copy_plain
from .recipes import Recipe
from .sealed import seal, verified_digest

PROVENANCE = "provenance.json"


class Provenance(Facts):
    fixture: str
    saved_at: datetime.datetime
    lock_hash: str
    recipe_source: str
    saver: Report


@dataclass(frozen=True)
class Fixture:
    folder: Path
    digest: str

    def saver_report(self) -> Report:
        return Provenance.model_validate_json((self.folder / PROVENANCE).read_bytes()).saver

    def companions(self) -> dict[str, Path]:
        """The files that a loader needs besides the model."""
        paths = [self.folder / name for name in ("inputs.npz", "targets.npz", "custom_objects.py")]
        return {path.stem: path for path in paths if path.exists()}


@dataclass(frozen=True)
class FixtureStore:
    folder: Path
    cache: Cache
    code: Code

    def find(self, wanted: FixtureId, recipe: Recipe, saver: LockedEnvironment) -> Fixture | None:
        entry = self._entry(wanted, recipe, saver)
        contents = verified_digest(entry)
        return Fixture(entry, contents) if contents else None

    def save(self, wanted: FixtureId, recipe: Recipe, probe: Probe, timeout: float) -> Fixture:
        entry = self._entry(wanted, recipe, probe.environment)
        with self.cache.lock(f"fixture-{entry.name}"):
            if not entry.exists():
                with self.cache.scratch() as scratch:
                    _run_recipe(wanted, recipe, probe, timeout, scratch)
                    # The store may be on another disk, where only the last step is a rename.
                    self.folder.mkdir(parents=True, exist_ok=True)
                    draft = entry.with_name(f".{entry.name}")
                    shutil.rmtree(draft, ignore_errors=True)
                    Path(shutil.move(scratch / "fixture", draft)).rename(entry)
        if fixture := self.find(wanted, recipe, probe.environment):
            return fixture
        raise InfrastructureError(f"{entry} was damaged as it was written. Check the disk.")

    def _entry(self, wanted: FixtureId, recipe: Recipe, saver: LockedEnvironment) -> Path:
        key = digest(recipe.source, saver.identity, wanted.format, self.code.probe_digest)
        return self.folder / f"{wanted.recipe}_{wanted.saver}_{wanted.format}_{key}"


def _run_recipe(wanted: FixtureId, recipe: Recipe, probe: Probe, timeout: float, scratch: Path) -> None:
    source, folder = scratch / f"{recipe.name}.py", scratch / "fixture"
    source.write_text(recipe.source, encoding="utf-8")
    with probe.job("save", {"recipe": source}, timeout, format=wanted.format) as (report, outputs):
        if report.error or not report.finished:
            cause = report.error.summary if report.error else f"it died or overran ({report.ending})"
            raise InfrastructureError(f"Could not save {wanted}: {cause}. Check the recipe.\n{report.log}")
        copy_plain(outputs, folder)
    for merged in ("report.json", "log.txt"):
        (folder / merged).unlink()
    provenance = Provenance(
        fixture=str(wanted),
        saved_at=datetime.datetime.now(datetime.UTC),
        lock_hash=probe.environment.lock_hash,
        recipe_source=recipe.source,
        saver=report,
    )
    (folder / PROVENANCE).write_text(provenance.model_dump_json(indent=1), encoding="utf-8")
    seal(folder)
