"""The benchmark copies the default profile, and must keep up with how that is written."""

from benchmarks.scale import _write_project

from keras_matrix.cells import TREATMENTS
from keras_matrix.planning.profiles import plan_profile
from keras_matrix.project.locations import BUILTIN
from keras_matrix.project.matrix_file import Project


def test_its_project_plans_each_cell_once_for_each_copy(tmp_path, result):
    cells = plan_profile(Project(BUILTIN / "matrix.yaml"), "default")
    real = [result(cell.id) for cell in cells if cell.treatment in TREATMENTS]
    _write_project(tmp_path, real, 2)
    assert len(plan_profile(Project(tmp_path / "matrix.yaml"), "default")) == 2 * len(real)
