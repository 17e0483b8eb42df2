import numpy as np
import pytest

from keras_matrix.judging.own_code import untried_code
from keras_matrix.schemas.probe_report import Measure, ProbeReport, Versions

ZEROS, MASK = np.zeros((8, 2)), np.eye(2)[np.arange(8) % 2]


def is_untried(*arrays, is_code=True, keras="3.16.0", backend="tensorflow"):
    def report(keras, backend):
        found = Versions(python="3.12", tensorflow=None, keras=keras, backend=backend, cuda_build=False)
        measure = Measure(kind="activation", name="gate", is_code=is_code)
        return ProbeReport(environment=found, measures=[measure] * len(arrays))

    return bool(untried_code(report("3.10.0", "tensorflow"), report(keras, backend), list(arrays)))


@pytest.mark.parametrize("array", [ZEROS, ZEROS + 1e-9, ZEROS + 1, np.tile([-1, 1], (8, 1))])
def test_a_layer_that_stays_at_an_end_is_untried(array):
    assert is_untried(array)
    assert not is_untried(array, is_code=False)
    assert not is_untried(array, MASK), "another of its calls has moved"


@pytest.mark.parametrize("array", [MASK, ZEROS + 0.3, ZEROS + 5], ids=["mask", "embedding", "length"])
def test_a_mask_or_another_constant_is_by_design(array):
    assert not is_untried(array)


def test_only_the_savers_own_release_and_back_end_are_exempt():
    assert not is_untried(ZEROS, keras="3.10.0")
    assert is_untried(ZEROS, keras="3.10.0", backend="jax")
