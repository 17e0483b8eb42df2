"""What each of the shims' passes means for a user of stock Keras. docs/passes.md says what it does about it.

A pass that errs on the safe side says "may". One that is absent is no fault of the stock loader's in itself,
and the rules beside this file have the cases in which it is.
"""

from collections.abc import Callable

from keras_shims.layer_kinds import CONV_LSTMS, CONVOLUTIONS, PORTABLE, RECURRENT

from .case import Case

TEXTS = {
    "windows-weight-paths": "It was saved on Windows, with paths that {keras} does not find elsewhere.",
    "checkpoint-weight-paths": "Its weights are grouped as in {saver}, and {keras} may not find them.",
    "keras2-package": "It names its classes by the modules of another package of Keras 2.",
    "unzipped-archive": "It is an unzipped `.keras` archive, which {keras} does not open.",
    "miswired": "{saver} saved the connections of its shared layers wrongly, so they load miswired.",
    "theano-kernels": "Its kernels are Theano's, which {keras} would apply mirrored.",
    "theano-padding": "Theano placed its padding differently from {keras}.",
    "keras1": "Its layers, arguments and weight layouts are Keras 1's, which {keras} does not read.",
    "keras1-embedding": "An Embedding has Keras 1's `dropout`, which later releases lack.",
    "keras1-merge": "It has a Merge layer, which {keras} lacks.",
    "keras1-deconvolution": "A deconvolution has Keras 1's `output_shape`, which later releases lack.",
    "keras1-layers": "It has a layer that only Keras 1 had, such as Highway or MaxoutDense.",
    "keras1-normalization": "A BatchNormalization has one of Keras 1's modes, which later releases lack.",
    "locally-connected": "It has a LocallyConnected layer, which Keras 3 removed.",
    "thresholded-relu": "It has a ThresholdedReLU, which Keras 3 removed.",
    "sync-batch-norm": "It has a SyncBatchNormalization, which Keras 3 removed.",
    "cudnn-rnn": "It has a CuDNNLSTM or CuDNNGRU, which needs a GPU and which Keras 3 removed.",
    "fourier-features": "It has a RandomFourierFeatures, which {keras} {does} not load.",
    "application-layers": "It has a private layer of `keras.applications`, which {keras} may not find.",
    "old-interpolation": "Its bilinear upsampling would sample at other points than in {saver}.",
    "added-losses": "It keeps an `add_loss` or `add_metric` as a layer, which Keras 3 lacks.",
    "tf-ops": "It has TensorFlow functions as layers, such as TFOpLambda, which Keras 3 lacks.",
    "keras-ops": "It has functions of `keras.ops` as layers, which {keras} may not read from this file.",
    "pipeline-layer": "It has a Pipeline layer, which {keras} may not load.",
    "early-preprocessing": "A preprocessing layer has its experimental arguments, which {keras} may refuse.",
    "missing-augmentation": "It has an augmentation layer that {keras} lacks or cannot read.",
    "augmentation-range": "An augmentation layer has a range that {keras} may refuse.",
    "preprocessing-arguments": "{keras} may not take the argument {found}.",
    "random-crop": "Its RandomCrop does something else at inference in {keras}.",
    "resizing-method": "It resizes by a method that {keras} lacks or computes differently.",
    "integer-images": "{keras} may round resized integer images differently.",
    "given-statistics": "{keras} lays out a Normalization's given statistics differently.",
    "learned-bins": "{keras} may lose the bins of its adapted Discretization.",
    "vocabulary": "{keras} may not restore the vocabulary of a text or lookup layer.",
    "encoded-features": "An encoding layer may give another shape or dtype in {keras}.",
    "h5-sublayer-order": "The sublayers of a custom layer may get each other's weights, if some were frozen.",
    "h5-axis": "{keras} drops a layer's `axis` from an HDF5 file, and may compute along another.",
    "h5-normalization": "{keras} ignores the statistics of its adapted Normalization, without a word.",
    "masks": "{keras} may hand its masks on differently, and so read padding as data.",
    "empty-rows": "Attention over a fully masked row gives something else in {keras}, which may matter.",
    "forced-training": "A call has `training=True`, which {keras} may treat differently.",
    "time-major": "A recurrent layer has `time_major=True`, which Keras 3 lacks.",
    "channels-first": "It has `channels_first` layers, which may not run on a CPU.",
    "output-padding": "A transposed convolution has `output_padding`, which {keras} may refuse or ignore.",
    "split-directions": "{keras} may not find the weights of a Bidirectional.",
    "nested-outputs": "{keras} may misread the outputs of a nested model.",
    "causal-attention": "An attention layer has the argument `causal`, which {keras} may refuse.",
    "old-defaults": "A GRU predates `reset_after`, whose default has since changed.",
    "stale-arguments": "{keras} {does} not take the argument {found}.",
    "initializer-names": "It spells an initializer, such as Orthogonal, in a way that {keras} may not know.",
    "rescaling-channels": "{keras} takes a Rescaling with a scale for each channel to have one channel.",
    "frozen-sublayers": "{keras} may thaw the sublayers of a frozen custom layer, which changes training.",
    "forced-inference": "Its calls were saved with `training=False`, which may turn dropout off in `fit`.",
    "output-masks": "The mask of an output differs in {keras}, which may change the loss.",
    # These apply once a model is rebuilt.
    "slash-names": "A layer has a slash in its name, which Keras 3 refuses.",
    "activation-layers": "A layer is given as another's `activation`, which {keras} may not load.",
    "rnn-initial-state": "A recurrent layer has its initial state among its inputs, which Keras 3 refuses.",
    "activity-penalty": "Its activity penalty may weigh differently in {keras}, which changes training.",
    "hard-sigmoid": "Keras 3 redefined `hard_sigmoid`, so it would predict differently without a word.",
    "shared-layers": "Nested models share a layer, which {keras} may load as two.",
    "staggered-calls": "A layer is called at two depths, which {keras} may not read back.",
}


# A pass makes every model ready to be rebuilt. These are the stock loader's fault only in some cases.
ONLY_IF: dict[str, Callable[[Case], bool]] = {
    "old-defaults": lambda case: any("reset_after" not in gru.config for gru in case.of(("GRU", "GRUCell"))),
    "keras2-package": lambda case: (2, 16) <= case.saver < (3,),  # tf_keras reads the others' names
    "checkpoint-weight-paths": lambda case: case.target.major == 2 or case.saver < (2, 14),
    "h5-sublayer-order": lambda case: bool(case.model.custom_objects),
    "forced-inference": lambda case: case.optimizer is not None,
    "shared-layers": lambda case: not case.is_h5,
}

# Arguments that a pass drops, and that Keras 3 takes without naming them, each from its first release.
TOLERATED = {
    **{(kind, "implementation"): (3, 0) for kind in ("LSTM", "LSTMCell", "GRUCell")},
    **{(kind, "input_dim"): (3, 0) for kind in RECURRENT},
    **{(kind, "unroll"): (3, 0) for kind in CONV_LSTMS},
    **{(kind, "autocast"): (2, 0) for kind in PORTABLE},
    **{(kind, "output_padding"): (2, 0) for kind in CONVOLUTIONS},  # which has a pass of its own
    **{("InputLayer", argument): (3, 0) for argument in ("ragged", "optional", "dynamic")},
    ("AdditiveAttention", "seed"): (3, 0),
    ("Constant", "dtype"): (3, 0),
    ("LayerNormalization", "rms_scaling"): (3, 0),
    ("Embedding", "input_length"): (3, 2),
    ("GRU", "implementation"): (3, 2),
}

# The passes that also hold where the shims do not run, each from its first release.
ALSO_IN_OLD_KERAS = {
    **dict.fromkeys(("windows-weight-paths", "checkpoint-weight-paths", "unzipped-archive"), (2, 12)),
    **dict.fromkeys(("theano-kernels", "theano-padding", "keras1", "old-interpolation"), (2, 4)),
    **dict.fromkeys(("cudnn-rnn", "fourier-features"), (2, 0)),
    "channels-first": (1, 0),
}
