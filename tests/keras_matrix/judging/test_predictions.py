"""The comparator, against models that are wrong on purpose."""

import numpy as np
import pytest

from keras_matrix.schemas.probe_report import Interface, ProbeReport

RNG = np.random.RandomState(0)
INPUTS = np.concatenate([RNG.rand(8, 5), 3 * RNG.randn(8, 5), 255 * RNG.rand(8, 5)]).astype("float32")
KERNEL, BIAS = RNG.randn(5, 3).astype("float32"), RNG.randn(3).astype("float32")
OUTPUTS = INPUTS @ KERNEL + BIAS


def test_rounding_is_not_a_difference(judged):
    found = judged([OUTPUTS], [OUTPUTS * np.float32(1 + 1e-6)])
    assert found.verdict == "pass"
    assert 0 < found.max_abs_diff < 1e-2


@pytest.mark.parametrize("index", list(np.ndindex(KERNEL.shape)))
def test_any_one_changed_weight_is_caught(judged, index):
    kernel = KERNEL.copy()
    kernel[index] += 0.002
    assert judged([OUTPUTS], [INPUTS @ kernel + BIAS]).verdict == "wrong"


def test_large_outputs_at_one_scale_do_not_hide_an_error_at_another(judged):
    assert 1e-4 * np.abs(OUTPUTS).max() > 0.01
    assert judged([OUTPUTS], [OUTPUTS + 0.01]).verdict == "wrong"


def test_tiny_outputs_are_held_to_their_own_size(judged):
    assert judged([OUTPUTS * 1e-12], [OUTPUTS * 1.01e-12]).verdict == "wrong"


@pytest.mark.parametrize("got", [[OUTPUTS[:, :1]], [OUTPUTS[..., None]], [OUTPUTS, OUTPUTS], []])
def test_other_shapes_are_never_broadcast_into_agreement(judged, got):
    assert "shapes" in judged([OUTPUTS], got).reason


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_one_value_that_is_not_finite_is_a_difference(judged, value):
    spoilt = OUTPUTS.copy()
    spoilt[20, 1] = value
    for pair in ([OUTPUTS], [spoilt]), ([spoilt], [OUTPUTS]):
        found = judged(*pair)
        assert found.verdict == "wrong"
        assert found.max_abs_diff is None


def test_the_second_output_counts_too(judged):
    assert judged([OUTPUTS, OUTPUTS], [OUTPUTS, -OUTPUTS]).verdict == "wrong"


def test_integers_and_text_must_be_equal(judged):
    large = 2**60 + np.arange(24)
    assert judged([large], [large + 1]).verdict == "wrong"
    words = np.array(list("abcdefghijklmnopqrstuvwx"))
    assert judged([words], [words[::-1]]).verdict == "wrong"
    assert judged([words], [words.copy()]).verdict == "pass"


@pytest.mark.parametrize(
    "outputs",
    [
        np.zeros((24, 3)),
        np.tile([0.2, 0.3, 0.5], (24, 1)),
        np.full((24, 3), np.nan),
        np.eye(3)[np.arange(24) % 3],
        np.sign(OUTPUTS),
        0.5 + 1e-6 * RNG.rand(24, 3),
    ],
    ids=["zero", "constant", "nan", "saturated softmax", "saturated tanh", "nearly constant"],
)
def test_agreement_on_outputs_that_cannot_tell_proves_nothing(judged, outputs):
    found = judged([OUTPUTS, outputs], [OUTPUTS, outputs.copy()])
    assert found.verdict == "unverified"
    assert ("NaN on every row" in found.reason) == np.isnan(outputs).all()
    assert found.reason.startswith("output 1 ")


def test_a_large_unit_does_not_hide_a_small_one(judged):
    want = np.stack([2e5 + 3e4 * RNG.randn(24), RNG.rand(24)], axis=1).astype("float32")
    assert judged([want], [want + np.float32([0, 0.001])]).verdict == "wrong"


def test_a_unit_is_held_to_its_movement_and_not_to_its_offset(judged):
    want = (101325 + 5 * RNG.randn(24, 1)).astype("float32")
    assert judged([want], [np.nextafter(want, np.inf)]).verdict == "pass"
    assert judged([want], [want + 0.5]).verdict == "wrong"


def test_what_rounding_did_in_the_saver_is_allowed_and_where_it_swamps_a_unit_that_is_said(judged):
    want = RNG.randn(24, 2) * [1, 1e-4]
    assert judged([want], [want + 1e-3]).verdict == "wrong"
    found = judged([want], [want + 1e-3], rounding=7e-5)
    assert (found.verdict, found.not_compared) == (
        "pass",
        ["1 of the 2 units of output 0, which rounding swamps"],
    )
    assert judged([want], [want], rounding=1.0).verdict == "unverified"


FIRST, SECOND = RNG.randn(2, 24, 4)


def test_the_first_layer_that_differs_is_named_even_if_the_outputs_hide_it(judged):
    want = {"a": FIRST, "b": SECOND, "c": FIRST + SECOND}
    for outputs in (OUTPUTS, -OUTPUTS):
        found = judged([OUTPUTS], [outputs], layers=(want, want | {"b": SECOND + 0.25, "c": -FIRST}))
        assert (found.verdict, found.first_difference) == ("wrong", "b")
        assert "`b`, by up to 0.25" in found.reason
        assert [one.times_allowed > 1 for one in found.layer_differences] == [False, True, True]


def test_a_result_that_a_repair_moved_to_another_layer_is_found_there(judged):
    found = judged([OUTPUTS], [OUTPUTS], layers=({"conv": FIRST}, {"conv": SECOND, "conv_back": FIRST}))
    assert (found.verdict, found.not_compared) == ("pass", [])


def test_a_layer_that_does_nothing_is_not_excused_by_the_one_before_it(judged):
    found = judged([OUTPUTS], [OUTPUTS], layers=({"a": FIRST, "b": FIRST}, {"a": FIRST, "b": SECOND}))
    assert found.first_difference == "b"


def test_a_layer_with_no_equal_is_listed(judged):
    found = judged([OUTPUTS], [OUTPUTS], layers=({"merge": FIRST}, {"other": SECOND}))
    assert found.not_compared == ["the layers that have no equal in the loaded model: `merge`"]


def test_a_padded_step_may_hold_anything_but_only_where_the_saver_masked_it(judged):
    masked = np.where(np.arange(4) < 2, FIRST, np.nan)
    assert judged([OUTPUTS], [OUTPUTS], layers=({"gru": masked}, {"gru": FIRST})).verdict == "pass"
    assert judged([OUTPUTS], [OUTPUTS], layers=({"gru": FIRST}, {"gru": masked})).verdict == "wrong"


def test_a_relu_that_is_barely_on_may_round_as_its_neighbours_do(judged):
    want = np.abs(RNG.randn(24, 5)) * 1000
    want[:, 0] = 1e-3 * (np.arange(24) == 3)
    rounding = np.array([1e-9, *[1e-4] * 4])
    got = want.copy()
    got[3, 0] += 2e-4
    assert judged([want], [got], rounding=rounding).verdict == "pass"
    got[3, 0] += 1e-2
    assert judged([want], [got], rounding=rounding).verdict == "wrong"


def test_the_rounding_of_large_neighbours_does_not_blind_a_small_unit(judged):
    want = np.column_stack([2e5 + 3e4 * RNG.randn(24, 4), RNG.rand(24)])
    found = judged([want], [want + np.eye(5)[4] * 1e-3], rounding=np.array([*[0.03] * 4, 1e-7]))
    assert found.verdict == "wrong"


@pytest.mark.parametrize(("called", "verdict"), [(OUTPUTS, "wrong"), (OUTPUTS + 1, "pass")])
def test_layers_are_no_reference_if_the_saver_computes_otherwise_when_it_shows_them(judged, called, verdict):
    interface = Interface(
        input_keys=None,
        input_names=[],
        input_dtypes=[],
        output_keys=None,
        output_names=["out"],
        output_dtypes=[],
    )
    layers = {"bins": FIRST, "out": called}, {"bins": SECOND, "out": OUTPUTS}
    found = judged([OUTPUTS], [OUTPUTS], ProbeReport(interface=interface), layers=layers)
    assert found.verdict == verdict
    assert any("its own `predict(x)`" in text for text in found.not_compared) == (verdict == "pass")
