"""Each cell's own log leads back to its mode. MATRIX_RESULTS names the results of a run, or of several."""

import os
from collections import Counter
from pathlib import Path

import pytest

from keras_matrix.cells import Verdict
from keras_matrix.reports.folder import ResultsFolder

FOLDERS = [
    ResultsFolder(Path(path)) for path in os.environ.get("MATRIX_RESULTS", "").split(os.pathsep) if path
]
LONGEST_LIST = 4

pytestmark = pytest.mark.skipif(not FOLDERS, reason="set MATRIX_RESULTS to a run's results folder")


@pytest.fixture(scope="module", params=["whole", "as a Space shows it"])
def diagnosed(request, diagnosis_of, as_a_space):
    """Each cell that raised, with what its loader reported of itself, and the diagnosis of its log."""
    form = bytes if request.param == "whole" else as_a_space
    return [
        (cell, results.environments[cell.loader], diagnosis_of(form(folder.log_path(cell).read_bytes())))
        for folder in FOLDERS
        for results in [folder.read()]
        for cell in results.cells
        if cell.verdict in (Verdict.FAIL, Verdict.REFUSED) and cell.modes not in ([], ["unknown"])
    ]


def test_a_failing_cells_log_gives_its_mode_or_a_short_list_that_holds_it(diagnosed):
    print("\nLogs by the length of their list:", sorted(Counter(len(d.modes) for *_, d in diagnosed).items()))
    print("With their own mode first:", sum(found.modes[0] in cell.modes for cell, _, found in diagnosed))
    assert diagnosed
    assert {
        cell.id: (cell.modes, found.modes)
        for cell, _, found in diagnosed
        if not set(cell.modes) <= set(found.modes) or len(found.modes) > LONGEST_LIST
    } == {}


def test_the_releases_that_a_log_gives_hold_those_that_ran(diagnosed):
    for cell, ran, found in diagnosed:
        # The canary's releases may be newer than the index, and tf-keras runs in the place of the loader's.
        if cell.loader != "canary" and cell.treatment != "legacy-keras" and ran.keras:
            keras, clues = ran.keras.removesuffix("-tf"), found.clues
            shows_keras = any("-packages/keras/" in frame.file for frame in found.error.frames)
            assert keras in clues.keras or not (clues.keras or (shows_keras and found.error.frames[1:])), (
                cell.id
            )
            assert not clues.tensorflow or ran.tensorflow in clues.tensorflow, cell.id
        assert ran.python is None or ran.python.startswith(f"{found.clues.python or 3}."), cell.id
    assert any(found.clues.keras for *_, found in diagnosed)
    assert any(found.clues.tensorflow for *_, found in diagnosed)


def test_a_passing_cells_log_has_no_error(diagnosis_of):
    passing = [(f, cell) for f in FOLDERS for cell in f.read().cells if cell.verdict is Verdict.PASS]
    assert [
        cell.id for folder, cell in passing if diagnosis_of(f"Started\n{folder.read_log(cell)}").modes
    ] == []
