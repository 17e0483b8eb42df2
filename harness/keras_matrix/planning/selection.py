"""Choosing some of a plan's cells: by pattern, by shard, and in groups for the workers."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import TypeVar

from ..cells import Cell
from ..errors import UsageError

Job = TypeVar("Job")


def matches(cell_id: str, pattern: str) -> bool:
    """A pattern matches a whole id, or whole segments at its start."""
    return fnmatchcase(cell_id, pattern) or fnmatchcase(cell_id, pattern.rstrip("/") + "/*")


def select(cells: Sequence[Cell], patterns: Sequence[str]) -> list[Cell]:
    if not cells:
        raise UsageError("The selection is empty: the profile excludes all of its cells.")
    for pattern in patterns:
        if not any(matches(cell.id, pattern) for cell in cells):
            raise UsageError(f"No cell in the profile matches '{pattern}'. {_advice(cells, pattern)}")
    return [cell for cell in cells if not patterns or any(matches(cell.id, p) for p in patterns)]


def _advice(cells: Sequence[Cell], pattern: str) -> str:
    if pattern.endswith((".yaml", ".yml")):
        return f"Did you mean --config {pattern}?"
    segments = {segment for cell in cells for segment in cell.id.split("/")}
    if pattern in segments:
        return f"Did you mean '*/{pattern}{'' if any(c.treatment == pattern for c in cells) else '/*'}'?"
    # Comparing is slow, so only the ids of the likeliest recipes take part.
    recipes = get_close_matches(pattern.partition("/")[0], {c.fixture.recipe for c in cells}, n=5, cutoff=0)
    likely = [cell for cell in cells if cell.fixture.recipe in recipes]
    starts = {start for cell in likely for start in (cell.id, str(cell.fixture), cell.fixture.recipe)}
    nearest = get_close_matches(pattern, starts, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else "`keras-matrix list` shows the ids."


@dataclass(frozen=True)
class Shard:
    index: int = 1
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise UsageError(f"'{text}' is not a shard. Write I/N with I from 1 to N, such as 2/4.")
        return cls(int(found[1]), int(found[2]))

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    def share(self, environments: Iterable[str]) -> set[str]:
        """This shard's environments, given one name for each piece of work."""
        work = list(environments)
        if self.count > (most := len(set(work))):
            raise UsageError(f"A shard takes whole environments, and there are {most}. Use {most} or fewer.")
        return set(balance(work, self.count)[self.index - 1])


def one_shard_each(environments: Iterable[str]) -> dict[str, Shard]:
    """The shard that holds each environment when there are as many shards as environments."""
    work = list(environments)
    shares = balance(work, len(set(work)))
    return {share[0]: Shard(index + 1, len(shares)) for index, share in enumerate(shares)}


def balance(environments: Iterable[str], count: int) -> list[list[str]]:
    """Deal out whole environments, the busiest first and each to the share with the least work."""
    work = Counter(environments)
    shares: list[list[str]] = [[] for _ in range(count)]
    for name in sorted(work, key=lambda name: (-work[name], name)):
        min(shares, key=lambda share: sum(work[member] for member in share)).append(name)
    return shares


def group(jobs: Sequence[Job], workers: int, server: Callable[[Job], str]) -> list[list[Job]]:
    """Jobs that should share one fork server: an environment's, cut where one worker's fair share ends.

    Each group costs one import of TensorFlow, so there are at most `workers - 1` cuts.
    """
    groups: dict[tuple[str, int], list[Job]] = {}
    for position, job in enumerate(sorted(jobs, key=server)):
        groups.setdefault((server(job), position * workers // len(jobs)), []).append(job)
    return list(groups.values())
