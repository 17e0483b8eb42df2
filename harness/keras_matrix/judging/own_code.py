"""No fault is foreseen in a user's own code, so agreement counts only if the inputs have moved that code."""

import numpy as np

from ..schemas.arrays import Arrays
from ..schemas.probe_report import ProbeReport
from .allowances import SATURATED_WITHIN, Array
from .predictions import named


def untried_code(saver: ProbeReport, loader: ProbeReport, arrays: Arrays) -> str | None:
    """Why agreement proves nothing, if so. In the saver's own release the code means what it did."""
    if _release(saver) == _release(loader):
        return None
    stuck: dict[str, bool] = {}
    for one, array in zip(loader.measures, arrays, strict=True):
        if one.is_code:  # A layer has a measure for each of its calls and results.
            stuck[one.name] = stuck.get(one.name, True) and _is_stuck(array)
    if not (names := [name for name, is_stuck in stuck.items() if is_stuck]):
        return None
    return f"your own code in {named(names)} is saturated on every row, and may differ on other inputs"


def _release(report: ProbeReport) -> tuple[str | None, str | None]:
    return report.environment.keras if report.environment else None, report.backend


def _is_stuck(array: Array) -> bool:
    """Each unit stays at 0, 1 or -1. Any other constant, such as a position's embedding, is by design."""
    ends = np.round(array[:1])
    return bool((np.abs(ends) <= 1).all() and np.allclose(array, ends, 0, SATURATED_WITHIN))
