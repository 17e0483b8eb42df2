"""The passes that rewire a model: masks, training flags, axis orders and shared layers."""

import re

import numpy as np
import pytest

from keras_shims import CannotRepair
from keras_shims.form import (
    Array,
    Call,
    Family,
    Graph,
    Layer,
    Optimizer,
    Ref,
    Saved,
    Target,
    Training,
    Version,
    Weight,
)
from keras_shims.nesting import replace_refs
from keras_shims.passes.driver import find_faults, prepare_rebuild
from keras_shims.readers import open_saved

K2, K3_3, K3_10, K3_16 = Version(2, 15), Version(3, 3), Version(3, 10), Version(3, 16)
X, Y = Ref("x"), Ref("y")


def layer(kind, name, *args, call=None, **config):
    return Layer(kind, name, config, "keras.layers", calls=[Call(list(args), call or {})] if args else [])


def functional(*layers, name="net", inputs=(X,)):
    sources = [Layer("InputLayer", ref.layer) for ref in inputs]
    graph = Graph([*sources, *layers], inputs=list(inputs), outputs=Ref(layers[-1].name))
    return Layer("Functional", name, graph=graph)


def repaired(model, saver, loader, gpu=False, **target):
    saved = Saved("keras", saver, model, "tensorflow")
    return passes_for(saved, Target(loader, lambda *_: True, has_gpu=lambda: gpu, **target))


def passes_for(saved, target):
    faults = find_faults(saved, target)
    return faults and faults + prepare_rebuild(saved, target)


def formula(model):
    """The model's output, written out as nested calls."""
    layers = {item.name: item for item in model.children}

    class Text(str):
        __repr__ = str.__str__

    def spell(ref):
        item = layers[ref.layer]
        if item.kind == "InputLayer":
            return Text(item.name)
        call = item.calls[ref.call]
        args, kwargs = replace_refs([call.args, call.kwargs], spell)
        listed = [*map(repr, args), *(f"{key}={value!r}" for key, value in kwargs.items())]
        return Text(f"{item.config.get('op', item.name)}({', '.join(listed)})")

    return spell(model.graph.outputs)


def embedded(name="e", source=X):
    return layer("Embedding", name, source, mask_zero=True)


def stack():
    return functional(
        embedded(), layer("GRU", "a", Ref("e"), return_sequences=True), layer("GRU", "b", Ref("a"))
    )


def test_masks_are_left_alone_where_the_rules_agree():
    model = stack()
    assert "masks" not in repaired(model, K2, K3_10)
    assert formula(model) == "b(a(e(x)))"


def test_a_mask_that_the_target_would_drop_is_handed_over():
    model = stack()
    assert "masks" in repaired(model, K2, K3_16)
    assert (
        formula(model) == "b(multiply(a(multiply(e(x), 1), mask=not_equal(x, 0)), 1), mask=not_equal(x, 0))"
    )


def test_a_mask_that_the_saver_dropped_is_kept_away():
    model = stack()
    repaired(model, K3_16, K3_10)
    assert formula(model) == "b(multiply(a(multiply(e(x), 1), mask=not_equal(x, 0)), 1))"


@pytest.mark.parametrize(
    ("saver", "loader", "mask"),
    [
        (K2, K3_10, ", mask=logical_and(not_equal(x, 0), not_equal(y, 0))"),
        (K3_10, K2, ", mask=logical_or(not_equal(x, 0), not_equal(y, 0))"),
        (K3_3, K3_10, ""),
    ],
)
def test_a_merge_keeps_the_savers_rule(saver, loader, mask):
    merged = layer("Add", "add", [Ref("e"), Ref("f")])
    model = functional(embedded(), embedded("f", Y), merged, layer("GRU", "g", Ref("add")), inputs=(X, Y))
    repaired(model, saver, loader)
    assert formula(model) == f"g(multiply(add([e(x), f(y)]), 1){mask})"


def test_a_mask_is_followed_out_of_a_nested_sequential():
    chain = [layer("Masking", "m", mask_value=-1), layer("GRU", "a", return_sequences=True)]
    inner = Layer("Sequential", "inner", graph=Graph(chain, sequential=True), calls=[Call([X])])
    model = functional(inner, layer("GlobalAveragePooling1D", "mean", Ref("inner")))
    repaired(model, K2, K3_16)
    assert formula(model).endswith(", 1), mask=any(not_equal(x, -1), axis=-1))")
    assert "inner" not in [item.name for item in model.children]


def test_a_disputed_mask_of_a_custom_layer_is_refused():
    model = stack()
    model.children[1] = Layer("Mine", "e", calls=[Call([X])])
    with pytest.raises(CannotRepair, match="the mask at 'e' cannot be kept"):
        repaired(model, K2, K3_16, custom=frozenset({"Mine"}), makes_masks=frozenset({"Mine"}))


def test_zeros_for_padded_queries_cannot_be_taken_back():
    attention = layer("MultiHeadAttention", "a", Ref("e"), Ref("e"), dropout=0.1)
    with pytest.raises(CannotRepair, match="Where all its inputs are masked"):
        repaired(functional(embedded(), attention), K3_10, K3_3)


@pytest.mark.parametrize("flag", [True, False])
@pytest.mark.parametrize("loader", [K2, K3_16])
def test_a_training_flag_that_the_saver_overrode_does_not_start_to_bind(flag, loader):
    model = functional(layer("Dropout", "d", X, call={"training": flag}, rate=0.5))
    repaired(model, K3_10, loader)
    assert formula(model) == "d(x)"


@pytest.mark.parametrize("saver", [K2, K3_10])
def test_an_idle_training_flag_does_not_turn_off_a_later_dropout(saver):
    written = {"training": False} if saver == K3_10 else {}
    dropout = layer("Dropout", "d", Ref("r"), call=written, rate=0.5)
    model = functional(layer("SimpleRNN", "r", X, call={"training": False}), dropout)
    repaired(model, saver, K3_16)
    assert formula(model) == "d(r(x))"


def dropouts(*flags):
    """A chain of them, named a, b, c."""
    return [
        layer("Dropout", name, Ref(before), call={} if flag is None else {"training": flag}, rate=0.5)
        for before, name, flag in zip("xab", "abc", flags, strict=False)
    ]


@pytest.mark.parametrize(
    ("saver", "loader", "flags", "becomes", "lost"),
    [
        (K2, K3_16, (None, True, None), "c(b(a(x), training=True), training=False)", "c"),
        (K2, K3_16, (True, None, None), "c(b(a(x, training=True), training=False))", "bc"),
        (K2, K3_16, (False, None, True), "c(b(a(x, training=False)), training=True)", "b"),
        (K2, K3_16, (None, True, True), "c(b(a(x), training=True), training=True)", ""),
        (K3_16, K2, (True, None, None), "c(b(a(x, training=True), training=True), training=True)", ""),
        (K3_16, K2, (True, False, None), "c(b(a(x, training=True), training=False))", ""),
        (K3_16, K3_16, (True, None, None), "c(b(a(x, training=True)))", ""),
    ],
)
def test_a_training_flag_reaches_the_layers_that_it_reached_in_the_saver(saver, loader, flags, becomes, lost):
    saved = Saved("keras", saver, functional(*dropouts(*flags)), "tensorflow")
    saved.training = Training(Optimizer("SGD", {}, Family.KERAS_3), {})
    find_faults(saved, Target(loader, lambda *_: True))
    assert formula(saved.model) == becomes
    assert "".join(re.findall(r"training mode of (\w)", " ".join(saved.lost))) == lost


def test_a_nested_model_keeps_the_training_flag_that_it_is_called_with():
    inner = functional(*dropouts(None, None), name="inner")
    inner.calls = [Call([X], {"training": True})]
    repaired(functional(inner), K2, K3_16)
    assert formula(inner) == "b(a(x))"


def test_a_training_flag_that_would_carry_on_in_a_sequential_is_refused():
    chain = Graph([functional(*dropouts(True)), layer("Dropout", "later", rate=0.5)], sequential=True)
    with pytest.raises(CannotRepair, match="'later' follows a call with training=True"):
        repaired(Layer("Sequential", "net", graph=chain), K2, K3_16)


def test_forced_dropout_is_kept_where_it_binds_and_refused_elsewhere():
    model = functional(layer("Dropout", "d", X, call={"training": True}, rate=0.5))
    repaired(model, K2, K3_16)
    assert formula(model) == "d(x, training=True)"
    with pytest.raises(CannotRepair, match=r"overrides in `predict`\. Use Keras 3\.16"):
        repaired(model, K2, K3_10)


def test_time_major_becomes_two_transposes():
    model = functional(layer("LSTM", "l", X, time_major=True, return_sequences=True))
    repaired(model, K2, K3_10)
    assert formula(model) == "transpose(l(transpose(x, axes=(1, 0, 2))), axes=(1, 0, 2))"


@pytest.mark.parametrize(("gpu", "orders"), [(False, [(2, 3, 1), (3, 1, 2)]), (True, [])])
def test_channels_first_is_permuted_only_without_a_gpu(gpu, orders):
    pool = layer("MaxPooling2D", "p", X, data_format="channels_first")
    model = functional(pool)
    repaired(model, K2, K2, gpu=gpu)
    assert [item.config["dims"] for item in model.children if item.kind == "Permute"] == orders
    assert pool.config["data_format"] == ("channels_first" if gpu else "channels_last")


def test_a_layer_in_two_nested_models_is_one_layer_again():
    first, second = layer("Dense", "d", X), layer("Dense", "d", X)
    first.weights, second.twin_of = [Weight(Array("w", (2, 2), lambda: np.eye(2)))], first
    left, right = functional(first, name="left"), functional(second, name="right")
    left.calls, right.calls = [Call([X])], [Call([Ref("left")])]
    model = functional(left, right)
    repaired(model, K2, K3_10)
    assert formula(model) == "d(d(x))"
    assert model.children[1:] == [first]


def test_slashes_leave_names_and_their_uses():
    model = functional(layer("Dense", "a/b", X), layer("Dense", "a_b", Ref("a/b")))
    repaired(model, K2, K3_10)
    assert formula(model) == "a_b(a_b_1(x))"


@pytest.mark.parametrize(("numbers", "refused"), [((0, 0), True), ((0, 1), False)])
def test_a_shared_layer_that_keras_3_2_misnumbered_is_refused(model_files, numbers, refused):
    def node(*histories):
        tensors = [{"class_name": "__keras_tensor__", "config": {"keras_history": h}} for h in histories]
        return {"args": [tensors if len(tensors) > 1 else tensors[0]], "kwargs": {}}

    make = model_files.layer
    layers = [
        make("InputLayer", "x", batch_shape=[None, 2]),
        make("ReLU", "r") | {"inbound_nodes": [node(["x", 0, 0]), node(["x", 0, 0])]},
        make("Add", "a") | {"inbound_nodes": [node(*(["r", number, 0] for number in numbers))]},
    ]
    entry = make("Functional", "net", layers=layers, input_layers=[["x", 0, 0]], output_layers=[["a", 0, 0]])
    with open_saved(model_files.archive(entry, {}, version="3.2.1")) as saved:
        if refused:
            with pytest.raises(CannotRepair, match="did not save which call"):
                passes_for(saved, Target(K3_10, lambda *_: True))
        else:
            assert passes_for(saved, Target(K3_10, lambda *_: True)) == []


def distributed(name, inner, source):
    wrapper = layer("TimeDistributed", name, source)
    wrapper.parts = {"layer": [inner]}
    return wrapper


def words_through(*inner):
    """Letters are embedded, go through each layer word by word, and end in a GRU over the words."""
    layers = [distributed("e", layer("Embedding", "table", mask_zero=True), X)]
    for index, each in enumerate(inner):
        layers.append(distributed(f"t{index}", each, Ref(layers[-1].name)))
    model = functional(*layers, layer("GRU", "g", Ref(layers[-1].name)))
    model.children[0].config["batch_shape"] = [None, 5, 4]
    return model


def test_each_level_of_a_distributed_mask_is_handed_over():
    model = words_through(layer("GRU", "letters"))
    repaired(model, K2, K3_10)
    assert formula(model) == (
        "g(multiply(t0(multiply(e(x), 1), mask=not_equal(x, 0)), 1), mask=any(not_equal(x, 0), axis=[2]))"
    )


def test_a_distributed_layer_that_drops_its_mask_leaves_one_of_whole_steps():
    model = words_through(layer("Conv1D", "c"), layer("Flatten", "f"))
    repaired(model, K2, K3_16)
    assert formula(model) == "g(multiply(t1(t0(e(x))), 1), mask=any(not_equal(x, 0), axis=[2]))"


def test_a_distributed_model_that_would_drop_the_outer_mask_is_refused():
    def model():
        inner = functional(
            layer("GRU", "a", X, return_sequences=True), layer("GRU", "b", Ref("a")), name="in"
        )
        return words_through(inner)

    assert "masks" in repaired(model(), K2, K3_10)
    with pytest.raises(CannotRepair, match="'t0'"):
        repaired(model(), K2, K3_16)


def decoder(**config):
    return functional(embedded(), layer("GRU", "g", [Ref("e"), Y], **config), inputs=(X, Y))


def test_the_initial_state_fills_leading_padding_as_in_keras_2_2_4():
    model = decoder(return_sequences=True, go_backwards=True)
    assert "leading-padding" in repaired(model, Version(2, 2, 4), K2)
    begun = "greater(cumsum(cast(flip(not_equal(x, 0), axis=1), dtype='int32'), axis=1), 0)"
    assert formula(model).startswith(f"where(expand_dims({begun}, axis=-1), g(")
    assert formula(model).endswith(", expand_dims(y, axis=1))")


@pytest.mark.parametrize(
    ("saver", "config"), [((2, 3, 1), {}), ((2, 2, 4), {"unroll": True}), ((2, 2, 4), {"time_major": False})]
)
def test_other_savers_output_zeros_at_leading_padding(saver, config):
    assert "leading-padding" not in repaired(decoder(**config), Version(*saver), K3_16)


def test_a_stateful_layer_that_outputs_its_state_at_padding_is_refused():
    def model():
        return functional(embedded(), layer("GRU", "g", Ref("e"), stateful=True, return_sequences=True))

    with pytest.raises(CannotRepair, match="the state that the last batch left"):
        repaired(model(), Version(2, 2, 4), K3_16)
    assert "leading-padding" not in repaired(model(), Version(2, 3, 1), K3_16)


def test_final_states_are_the_same_after_leading_padding():
    model = decoder(return_state=True)
    model.graph.outputs = Ref("g", output=1)
    assert "leading-padding" not in repaired(model, Version(2, 2, 4), K3_16)
