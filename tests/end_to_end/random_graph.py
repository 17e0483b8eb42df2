"""A recipe that draws its layers, their arguments and their connections from a seed."""

import random

SEED = 0
TOKENS = 4
ACTIVATIONS = ["tanh", "linear", "hard_sigmoid", "softsign", "elu", "selu", "softplus"]


class Drawing:
    def __init__(self, keras, seed):
        self.keras, self.layers, self.random = keras, keras.layers, random.Random(seed)
        self.pick = self.random.choice

    def flag(self):
        return self.random.random() < 0.5

    def usual(self):
        return {
            "activation": self.pick(ACTIVATIONS),
            "use_bias": self.flag(),
            "trainable": self.pick([True, True, False]),
        }

    def any_rank(self):
        layers, pick = self.layers, self.pick
        return [
            lambda: layers.Dense(pick([2, 3]), **self.usual()),
            lambda: layers.Activation(pick(ACTIVATIONS)),
            lambda: layers.BatchNormalization(center=self.flag(), scale=self.flag()),
            lambda: layers.LeakyReLU(pick([0.05, 0.4])),
            lambda: layers.ELU(0.6),
            lambda: layers.PReLU(),
            lambda: layers.Dropout(0.3),
            lambda: layers.GaussianNoise(0.1),
        ]

    def image(self):
        layers, pick = self.layers, self.pick
        window = {"kernel_size": pick([1, 2, (3, 2)]), "padding": "same"}
        return [
            lambda: layers.Conv2D(3, strides=pick([1, 2]), **window, **self.usual()),
            lambda: layers.Conv2D(2, dilation_rate=2, **window, **self.usual()),
            lambda: layers.Conv2DTranspose(2, strides=pick([1, 2]), **window, **self.usual()),
            lambda: layers.SeparableConv2D(3, depth_multiplier=pick([1, 2]), **window, **self.usual()),
            lambda: layers.DepthwiseConv2D(**window, **self.usual()),
            lambda: pick([layers.MaxPooling2D, layers.AveragePooling2D])(pick([2, 3]), padding="same"),
            lambda: layers.UpSampling2D((1, 2), interpolation=pick(["nearest", "bilinear"])),
            lambda: layers.ZeroPadding2D(((1, 0), (0, 2))),
            lambda: layers.SpatialDropout2D(0.2),
        ]

    def recurrent(self, sequences):
        kind = self.pick(["LSTM", "GRU", "SimpleRNN"])
        gates = (
            {} if kind == "SimpleRNN" else {"recurrent_activation": self.pick(["sigmoid", "hard_sigmoid"])}
        )
        if kind == "GRU":
            gates["reset_after"] = self.flag()
        layer = getattr(self.layers, kind)(3, return_sequences=sequences, go_backwards=self.flag(), **gates)
        mode = self.pick([None, None, "concat", "sum", "ave", "mul"])
        return self.layers.Bidirectional(layer, merge_mode=mode) if mode else layer

    def sequence(self):
        layers = self.layers
        return [
            lambda: self.recurrent(True),
            lambda: self.recurrent(True),
            lambda: layers.TimeDistributed(layers.Dense(3, **self.usual())),
            lambda: layers.SpatialDropout1D(0.2),
        ]

    def layer(self, tensor):
        special = {2: list, 3: self.sequence, 4: self.image}[len(tensor.shape)]()
        return self.pick(self.any_rank() + 2 * special)()

    def nested(self, tensor, depth):
        shape = self.keras.backend.int_shape(tensor)[1:]
        if self.flag():
            model = self.keras.Sequential([self.layers.Dense(3, input_shape=shape)])
            model.add(self.layer(tensor))
        else:
            inner = self.keras.Input(shape)
            model = self.keras.Model(inner, self.grow(inner, 2, depth + 1)[-1])
        if self.random.random() < 0.25:
            model.trainable = False
        return model

    def grow(self, start, count, depth=0):
        shape_of = self.keras.backend.int_shape
        tensors, used = [start], []
        for _ in range(count):
            last, roll = tensors[-1], self.random.random()
            alike = [tensor for tensor in tensors[:-1] if shape_of(tensor) == shape_of(last)]
            reusable = [layer for layer, shape in used if shape == shape_of(last)]
            if roll < 0.25 and alike:
                merge = self.pick(["Add", "Subtract", "Multiply", "Average", "Maximum", "Concatenate"])
                tensors.append(getattr(self.layers, merge)()([last, self.pick(alike)]))
                continue
            if 0.4 < roll < 0.55 and len(last.shape) == 3 and hasattr(self.layers, "MultiHeadAttention"):
                attention = self.layers.MultiHeadAttention(2, 2, dropout=self.pick([0.0, 0.1]))
                tensors.append(attention(last, self.pick([last, *alike]), use_causal_mask=self.flag()))
                continue
            if roll < 0.4 and reusable:
                layer = self.pick(reusable)
            else:
                layer = self.nested(last, depth) if roll > 0.85 and depth < 2 else self.layer(last)
            used.append((layer, shape_of(last)))
            tensors.append(layer(last))
        return tensors

    def branch(self):
        """An input, and what it comes to."""
        keras, layers = self.keras, self.layers
        kind = self.pick(["vector", "image", "tokens", "tokens"])
        if kind == "tokens":
            source = keras.Input((4,), dtype="int32")
            start = layers.Embedding(
                TOKENS, 3, mask_zero=self.flag(), embeddings_initializer="glorot_uniform"
            )(source)
        else:
            start = source = keras.Input((3,) if kind == "vector" else (5, 6, 2))
        last = self.grow(start, self.random.randint(3, 6))[-1]
        if kind == "tokens" and self.random.random() < 0.3:
            state = layers.Dense(3)(layers.GlobalAveragePooling1D()(start))
            return source, layers.SimpleRNN(3)(last, initial_state=state)
        if kind == "tokens":
            return source, (self.recurrent(False) if self.flag() else layers.GlobalAveragePooling1D())(last)
        return source, layers.Flatten()(last) if kind == "image" else last


def build(keras):
    drawing = Drawing(keras, SEED)
    branches = [drawing.branch() for _ in range(drawing.pick([1, 2]))]
    inputs, ends = ([branch[end] for branch in branches] for end in (0, 1))
    joined = keras.layers.Concatenate()(ends) if len(ends) > 1 else ends[0]
    return keras.Model(inputs, keras.layers.Dense(3)(joined))
