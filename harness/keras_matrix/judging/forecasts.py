"""A forecast binds: agreement proves nothing while a foreseen silent fault has not been brought out."""

from collections.abc import Iterator
from dataclasses import replace

from packaging.version import Version

from keras_shims.assessing import PASSES, Silent

from ..cells import Verdict
from ..inspection import UNREADABLE, Blocker
from ..schemas.probe_report import ProbeReport
from .catalogue import Catalogue, Circumstances
from .predictions import same_name
from .verdicts import Judgement


def unseen_faults(
    blockers: list[Blocker] | None,
    catalogue: Catalogue,
    known: Circumstances,
    saver: ProbeReport,
    loader: ProbeReport,
) -> dict[str, str]:
    """By name and in words, those that the proof may have missed. `blockers` is None for an unread file."""
    has_layers = _compared_every_layer(saver, loader)
    is_the_saver = (known.saver, known.saver_backend) == (known.loader, known.backend)
    faults = {
        blocker.name: blocker.text
        for blocker in blockers or []
        if blocker.is_silent
        if PASSES[blocker.name].needs_the_right_inputs or not has_layers
        if not (is_the_saver and PASSES[blocker.name].silent is Silent.OTHER_RELEASES)
    }
    # A mode goes by a pattern in the config. A pass that has traced the model knows better.
    was_read = blockers is not None and all(blocker.name != UNREADABLE for blocker in blockers)
    traced = set(_modes_of_passes(known.loader)) if was_read and known.loader else set()
    modes = [name for name in catalogue.misreadings(known) if name not in traced]
    return faults | {name: catalogue.modes[name].title for name in modes}


def bind(judgement: Judgement, faults: dict[str, str]) -> Judgement:
    """For a judgement of `pass` or `degraded`."""
    if not faults:
        return judgement
    listed = "; ".join(f"{name}: {text.rstrip('.')}" for name, text in faults.items())
    reason = (
        f"it agrees on these inputs, but the file shows a fault that other inputs may bring out ({listed})"
    )
    return replace(judgement, verdict=Verdict.UNVERIFIED, reason=reason)


def _compared_every_layer(saver: ProbeReport, loader: ProbeReport) -> bool:
    wanted, got = ([one for one in side.measures if one.kind == "activation"] for side in (saver, loader))
    found = {(same_name(one.name), one.units) for one in got}
    return bool(wanted) and all(
        not one.is_random and (same_name(one.name), one.units) in found for one in wanted
    )


def _modes_of_passes(keras: str) -> Iterator[str]:
    release = Version(keras).release
    for record in PASSES.values():
        if record.silent and release >= record.since:
            yield from record.modes
