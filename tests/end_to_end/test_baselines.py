"""The benchmarks' bare loop must go on doing what the cells do, or its time means nothing."""

import pytest
from benchmarks.baselines import baselines_of

from keras_matrix.reports.folder import ResultsFolder

pytestmark = pytest.mark.tensorflow


def test_the_bare_loop_ends_as_the_cells_do_under_every_treatment(folder):
    assert folder.run("run", "adam-cnn/k2.2.4/h5/k3.9.2", "--runtime", "local").returncode == 0
    results = ResultsFolder(folder.path / "results").read()
    assert {"stock", "fix", "compile-false", "legacy-keras"} < {cell.treatment for cell in results.cells}
    with baselines_of(results) as baseline_in:
        assert baseline_in(folder.path / "loop").fork_loop() > 0  # It stops if a cell has ended otherwise.
