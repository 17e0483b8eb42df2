"""The digest has to survive a sound repair, and to expose a slot on the wrong weight."""

import numpy as np

from keras_probe.slots import _digest

RNG = np.random.RandomState(0)
WEIGHTS, SLOTS = RNG.randn(2, 6, 5).astype("float32")


def test_transposing_or_rescaling_a_weight_changes_nothing():
    assert _digest(1.2 * WEIGHTS.T, SLOTS.T) == _digest(WEIGHTS, SLOTS)


def test_a_slot_on_the_wrong_weight_is_exposed():
    assert _digest(WEIGHTS, SLOTS[::-1]) != _digest(WEIGHTS, SLOTS)


def test_the_smallest_change_of_one_value_is_exposed():
    changed = SLOTS.copy()
    changed[3, 2] = np.nextafter(changed[3, 2], np.float32(9))
    assert _digest(WEIGHTS, changed) != _digest(WEIGHTS, SLOTS)
