# The environments and profiles. docs/configuration.md describes each key.
# After changing a stack or an environment, run `nox -s lock`.
# A new Keras release is one line among the environments, and `nox -s release`: see docs/configuration.md.
schema: 1

stacks:
  tf1.15: {python: "3.7", packages: [tensorflow==1.15.5], date: 2021-01-06}
  tf2.3: {python: "3.7", packages: [tensorflow-cpu==2.3.4], date: 2021-08-15}
  tf2.8: {python: "3.10", packages: [tensorflow-cpu==2.8.4], date: 2022-12-01}
  tf2.10: {python: "3.10", packages: [tensorflow-cpu==2.10.1], date: 2022-12-01}
  tf2.12: {python: "3.10", packages: [tensorflow-cpu==2.12.1], date: 2023-07-15}
  tf2.13: {python: "3.10", packages: [tensorflow-cpu==2.13.1], date: 2023-10-01}
  tf2.14: {python: "3.10", packages: [tensorflow-cpu==2.14.1], date: 2023-11-20}
  tf2.15: {python: "3.10", packages: [tensorflow-cpu==2.15.1], date: 2024-03-15}
  tf2.16: {python: "3.10", packages: [tensorflow-cpu==2.16.2], date: 2024-07-01}
  # The deployment logs ran these two: the CUDA build of TensorFlow, without CUDA's libraries.
  tf2.17: {python: "3.10", packages: [tensorflow==2.17.0], date: 2025-08-15}
  tf2.19: {python: "3.10", packages: [tensorflow==2.19.0], date: 2025-05-22}
  tf2.22: {python: "3.12", packages: [tensorflow-cpu==2.22.0], date: 2026-12-24}
  # No TensorFlow. PyPI's torch brings gigabytes of CUDA, and conda-forge has one for the CPU.
  jax0.12: {python: "3.12", packages: [jax==0.12.1], date: 2026-12-24}
  torch2.13: {python: "3.12", conda: pytorch 2.13.* cpu_generic*, date: 2026-12-24}
  # Broken on purpose: what an old pin came to install, once a dependency had moved on.
  tf1.15-h5py3: {python: "3.7", packages: [tensorflow==1.15.4], date: 2020-12-01, broken: true}
  tf2.8-protobuf4:
    {python: "3.10", packages: [tensorflow-cpu==2.8.0, protobuf>=4], date: 2022-07-01, broken: true}
  tf2.14-numpy2: {python: "3.10", packages: [tensorflow-cpu==2.14.0], date: 2024-07-01, broken: true}
  tf2.22-numpy2.6: {python: "3.13", packages: [tensorflow-cpu==2.22.1], date: 2026-12-30, broken: true}
  # With CUDA's libraries. TensorFlow's and-cuda extra begins at 2.14; before it, conda-forge has them.
  tf2.10-cuda:
    {python: "3.10", packages: [tensorflow==2.10.1], conda: [cudatoolkit=11.2, cudnn=8.1], date: 2022-12-01}
  tf2.15-cuda: {python: "3.10", packages: ["tensorflow[and-cuda]==2.15.1"], date: 2024-03-15}
  tf2.19-cuda: {python: "3.10", packages: ["tensorflow[and-cuda]==2.19.0"], date: 2025-05-22}
  # These two lock cuDNN 9.29, which has no kernels for older cards.
  tf2.22-cuda: {python: "3.12", packages: ["tensorflow[and-cuda]==2.22.0"], date: 2026-12-24, compute_capability: 7.5}
  jax0.12-cuda: {python: "3.12", packages: ["jax[cuda12]==0.12.1"], date: 2026-12-24, compute_capability: 7.5}
  # The last torch on PyPI that is built for CUDA 12. Later ones need a driver from 580.
  torch2.10-cuda: {python: "3.12", packages: [torch==2.10.0], date: 2026-12-24, compute_capability: 7.0}
  # Resolved anew each day. Drop the bound once a TensorFlow can be imported beside NumPy 2.6.
  newest: {python: "3.13", packages: [tensorflow-cpu, numpy<2.6], date: latest}

environments:
  # Standalone Keras.
  k1.2.2: {stack: tf1.15, keras: 1.2.2}
  k2.0.8: {stack: tf1.15, keras: 2.0.8}
  k2.1.2: {stack: tf1.15, keras: 2.1.2}
  k2.2.4: {stack: tf1.15, keras: 2.2.4}
  k2.3.1: {stack: tf1.15, keras: 2.3.1}
  # Theano runs its Python implementations, since the images hold no compiler.
  k1.2.2-theano:
    stack: tf1.15
    keras: 1.2.2
    variables: &theano {KERAS_BACKEND: theano, THEANO_FLAGS: "cxx=,optimizer=None,floatX=float32"}
  k2.2.4-theano: {stack: tf1.15, keras: 2.2.4, packages: [theano==1.0.5], variables: *theano}
  # tf.keras. Up to TensorFlow 2.5 it is part of TensorFlow, and has a version of its own.
  tfk1.15: {stack: tf1.15, keras: 2.2.4, module: tensorflow.keras}
  tfk2.3: {stack: tf2.3, keras: 2.4.0, module: tensorflow.keras}
  k2.8: {stack: tf2.8, keras: 2.8.0}
  k2.10: {stack: tf2.10, keras: 2.10.0}
  k2.12: {stack: tf2.12, keras: 2.12.0}
  k2.13: {stack: tf2.13, keras: 2.13.1}
  k2.14: {stack: tf2.14, keras: 2.14.0}
  k2.15: {stack: tf2.15, keras: 2.15.0}
  k2.15-windows: {stack: tf2.15, keras: 2.15.0, separator: windows}
  # With oneDNN, a CPU can run channels_first.
  k2.15-onednn: {stack: tf2.15, keras: 2.15.0, variables: {TF_ENABLE_ONEDNN_OPTS: "1"}}
  tf_keras: {stack: tf2.22, keras: 2.22.0, module: tf_keras}
  # Keras 3, on both sides of each release that broke or mended something.
  k3.0.5: {stack: tf2.16, keras: 3.0.5}
  k3.2.1: {stack: tf2.17, keras: 3.2.1}
  k3.3.3: {stack: tf2.17, keras: 3.3.3}
  k3.5.0: {stack: tf2.19, keras: 3.5.0}
  k3.6.0: {stack: tf2.19, keras: 3.6.0}
  k3.8.0: {stack: tf2.19, keras: 3.8.0}
  k3.9.2: {stack: tf2.19, keras: 3.9.2}
  k3.10.0: {stack: tf2.19, keras: 3.10.0}
  k3.11.2: {stack: tf2.17, keras: 3.11.2}
  k3.12.0: {stack: tf2.22, keras: 3.12.0}
  k3.13.2: {stack: tf2.22, keras: 3.13.2}
  k3.14.0: {stack: tf2.22, keras: 3.14.0}
  k3.15.1: {stack: tf2.22, keras: 3.15.1}
  k3.16: {stack: tf2.22, keras: 3.16.0}
  canary: {stack: newest, keras: latest, expect_like: newest-keras}
  # The other back ends. Their expectations hold only what differs from TensorFlow's.
  k3.10.0-jax: {stack: jax0.12, keras: 3.10.0, backend: jax, expect_like: k3.10.0}
  k3.12.0-jax: {stack: jax0.12, keras: 3.12.0, backend: jax, expect_like: k3.12.0}
  k3.16-jax: {stack: jax0.12, keras: 3.16.0, backend: jax, expect_like: k3.16}
  k3.10.0-torch: {stack: torch2.13, keras: 3.10.0, backend: torch, expect_like: k3.10.0}
  k3.12.0-torch: {stack: torch2.13, keras: 3.12.0, backend: torch, expect_like: k3.12.0}
  k3.16-torch: {stack: torch2.13, keras: 3.16.0, backend: torch, expect_like: k3.16}

  broken-h5py3: {stack: tf1.15-h5py3, keras: 2.2.4}
  broken-protobuf4: {stack: tf2.8-protobuf4, keras: 2.8.0}
  broken-numpy2: {stack: tf2.14-numpy2, keras: 2.14.0}
  broken-numpy2.6: {stack: tf2.22-numpy2.6, keras: 3.16.0}
  # A Keras beside a TensorFlow that it was not made for.
  broken-keras2.15-tf2.16: {stack: tf2.16, keras: 2.15.0, forced: true}
  broken-keras2.4-tf1.15: {stack: tf1.15, keras: 2.4.3, forced: true}
  broken-keras2.2-tf2.3: {stack: tf2.3, keras: 2.2.4, forced: true}

  # Each CUDA environment runs in two ways: with no GPU, as on a Space, and with one.
  k2.10-cuda: {stack: tf2.10-cuda, keras: 2.10.0, device: cuda, expect_like: k2.10}
  k2.10-gpu: {stack: tf2.10-cuda, keras: 2.10.0, device: gpu, expect_like: k2.10-cuda}
  k2.15-cuda: {stack: tf2.15-cuda, keras: 2.15.0, device: cuda, expect_like: k2.15}
  k2.15-gpu: {stack: tf2.15-cuda, keras: 2.15.0, device: gpu, expect_like: k2.15-cuda}
  k3.10.0-cuda: {stack: tf2.19-cuda, keras: 3.10.0, device: cuda, expect_like: k3.10.0}
  k3.10.0-gpu: {stack: tf2.19-cuda, keras: 3.10.0, device: gpu, expect_like: k3.10.0-cuda}
  k3.16-cuda: {stack: tf2.22-cuda, keras: 3.16.0, device: cuda, expect_like: k3.16}
  k3.16-gpu: {stack: tf2.22-cuda, keras: 3.16.0, device: gpu, expect_like: k3.16-cuda}
  k3.16-jax-cuda: {stack: jax0.12-cuda, keras: 3.16.0, backend: jax, device: cuda, expect_like: k3.16-jax}
  k3.16-jax-gpu: {stack: jax0.12-cuda, keras: 3.16.0, backend: jax, device: gpu, expect_like: k3.16-jax-cuda}
  k3.16-torch-cuda: {stack: torch2.10-cuda, keras: 3.16.0, backend: torch, device: cuda, expect_like: k3.16-torch}
  k3.16-torch-gpu:
    {stack: torch2.10-cuda, keras: 3.16.0, backend: torch, device: gpu, expect_like: k3.16-torch-cuda}

# The remedies that people try. `diagnose` offers one only where its recorded verdicts say that it works.
treatments:
  compile-false:
    arguments: {compile: false}
    keras: ">=2.1"
    title: "`compile=False`"
    advice: Load the model without its optimizer and loss, which is all that predicting needs.
    lines: ["load_model({model}, compile=False)"]
  safe-mode-false:
    arguments: {safe_mode: false}
    keras: ">=2.13"
    title: "`safe_mode=False`"
    advice: If you made the file yourself, let Keras run the code that is stored in it.
    lines: ["load_model({model}, safe_mode=False)"]
  legacy-keras:
    packages: [tf-keras]
    variables: {TF_USE_LEGACY_KERAS: "1"}
    keras: ">=3"
    title: tf-keras
    advice: >-
      Use Keras 2 on the TensorFlow that you have. Add `{tf_keras}` to requirements.txt, import Keras only as
      `tensorflow.keras`, and put these lines before every other import.
    lines: [import os, 'os.environ["TF_USE_LEGACY_KERAS"] = "1"']
  skip-mismatch:
    file: fixtures/treatments/skip_mismatch.py
    keras: ">=2.4"
    formats: &files [h5, keras, keras-windows]
    title: "`skip_mismatch=True`"
  delete-key:
    file: fixtures/treatments/delete_key.py
    keras: ">=2"
    formats: *files
    title: the refused key deleted from the file
    advice: In a copy of the file, delete the key that the message names from the stored configs.

# `newest-keras` stands for the plain environment above that has the highest pinned Keras.
profiles:
  default:
    loaders: [k2.15, k3.9.2, k3.10.0, k3.11.2, newest-keras]
    include: remedies
    rules: &core
      # The three deployment logs.
      - &lr {recipes: adam-cnn, savers: k2.2.4, formats: h5}
      - &windows {recipes: sequential-cnn, savers: k2.15, formats: keras-windows}
      - &rescaling {recipes: rescaling-ensemble, savers: k3.3.3, formats: h5}
      # Silent failures, and ordinary models.
      - &silent {recipes: [hard-sigmoid, nested-normalization, depthwise-bn], savers: k2.15, formats: h5}
      - &ordinary {recipes: [mlp, text-lstm], savers: k2.2.4, formats: h5}
      - &towers {recipes: shared-towers, savers: k2.15, formats: keras}
      - &keras3-mlp {recipes: mlp, savers: k3.3.3, formats: keras}
  # What the usual remedies do for each of the three logs, in the release that printed it.
  remedies:
    controls: false
    rules:
      - {<<: *lr, loaders: k3.9.2, treatments: &remedies ["*", "!stock", "!shim", "!fix"]}
      - {<<: *windows, loaders: k3.10.0, treatments: *remedies}
      - {<<: *rescaling, loaders: k3.11.2, treatments: *remedies}
  cuda:
    loaders: "*-cuda"
    controls: false
    rules: &devices
      - *lr
      - *windows
      - *rescaling
      - *silent
      - *ordinary
      - *towers
      - *keras3-mlp
      # A GPU has kernels of its own for recurrent layers, with and without a mask, and for half precision.
      - {recipes: [text-lstm, bidirectional-gru, masked-sequential, mixed-precision], savers: k2.10, formats: h5}
  gpu: {loaders: "*-gpu", rules: *devices, controls: false}
  canary: {loaders: canary, rules: *core, controls: false}
  # Each mode's own cell, with the shim, the fix and the remedies beside it.
  catalogue: {modes: true, remedies: *remedies}
  nightly:
    include: [default, catalogue, cuda, gpu, canary]
    rules:
      # The three deployment logs, everywhere.
      - {recipes: adam-cnn, savers: k2.2.4, formats: h5, loaders: &everywhere ["*", "!broken-keras*"]}
      - {recipes: sequential-cnn, savers: k2.15, formats: keras-windows, loaders: *everywhere}
      - {recipes: rescaling-ensemble, savers: k3.3.3, formats: h5, loaders: *everywhere}

      # Forward. Each kind of old file goes into the newest Keras 3, and into some of the others.
      - &early
        recipes: &models ["*", "!app-*", "!broken-*", "!lines-*"]
        savers: &before-tf2 ["k1.*", "k2.[0-3].*", tfk1.15]
        formats: [h5, json-weights]
        loaders: newest-keras
        pick: &one {savers: 1, formats: 1, loaders: 1}
      - {<<: *early, loaders: &earlier-keras3 ["k3.*", "!newest-keras", "!*-*"]}
      - &h5
        recipes: *models
        savers: &tf2 [tfk2.3, "k2.[4-9]", "k2.1[0-5]", k2.15-onednn, tf_keras]
        formats: h5
        loaders: newest-keras
        pick: *one
      - {<<: *h5, loaders: *earlier-keras3, pick: {savers: 1, loaders: 2}}
      - &archive {<<: *h5, formats: [keras, keras-windows]}
      - {<<: *archive, loaders: *earlier-keras3}
      - &other {<<: *h5, formats: [savedmodel, json-weights]}
      - {<<: *other, loaders: *earlier-keras3}
      - <<: *h5
        recipes: [adam-cnn, mlp, text-lstm]
        formats: h5-as-keras
        loaders: [k2.15, k3.3.3, newest-keras]

      # Within Keras 2, whose archives have had three layouts.
      - {<<: *archive, loaders: [k2.13, k2.14, k2.15, k2.15-windows, tf_keras]}
      - {<<: *early, loaders: &last-keras2 [k2.15, tf_keras]}
      - {<<: *other, loaders: *last-keras2}

      # Between Keras 3's releases, both ways, and back into Keras 2.
      - &keras3
        recipes: *models
        savers: &all-keras3 ["k3.*", "!*-*"]
        formats: [h5, keras, json-weights]
        loaders: *all-keras3
        pick: {savers: 2, formats: 1, loaders: 1}
      - {<<: *keras3, loaders: newest-keras, pick: *one}
      - {<<: *keras3, loaders: *last-keras2, pick: *one}

      # JAX and torch. The files that the newest Keras gets on TensorFlow go to both, and a few to earlier ones.
      - {<<: *h5, loaders: &other-backends [k3.16-jax, k3.16-torch], treatments: fix, pick: &both {savers: 1, formats: 1}}
      - {<<: *keras3, loaders: *other-backends, pick: *both}
      - {<<: *early, recipes: ["keras1-*", "theano-*"], loaders: *other-backends, treatments: fix, pick: *both}
      - &rest
        recipes: [broken-line-endings, savedmodel-*, removed-private-layers, sequential-normalized, text-early]
        savers: *tf2
        formats: [savedmodel, keras]
        loaders: *other-backends
        treatments: fix
        pick: *both
      - {<<: *rest, recipes: [frozen-after-*, frozen-base-*, masked-leading-*, sgd-decay], savers: *before-tf2, formats: [h5, json-weights]}
      - {<<: *rest, recipes: ["app-*", "broken-*"], formats: [h5, keras]}
      # Their own files go to each other and to TensorFlow.
      - recipes: [mlp, adam-cnn, text-lstm, depthwise-bn, masked-attention, normalizations, shared-towers, stateful-lstm]
        savers: [k3.16-jax, k3.16-torch]
        formats: [keras, h5]
        loaders: [k3.16, k3.16-jax, k3.16-torch]
        pick: {formats: 1}
      - recipes: [mlp, adam-cnn, text-lstm, depthwise-bn]
        savers: &earlier-backends [k3.10.0-jax, k3.12.0-jax, k3.10.0-torch, k3.12.0-torch]
        formats: keras
        loaders: [k3.16, k3.16-jax, k3.16-torch]
        pick: {loaders: 1}
      - {recipes: [mlp, adam-cnn, text-lstm, depthwise-bn], savers: k3.10.0, formats: keras, loaders: *earlier-backends}
      - recipes: backend-*
        savers: [k3.10.0, k3.16, newest-keras, k3.16-jax, k3.10.0-torch, k3.16-torch]
        formats: keras
        loaders: [k3.16, k3.16-jax, k3.10.0-torch, k3.16-torch]
        treatments: [stock, fix]

      # The shims decline in these loaders, so there is only stock Keras to try.
      - {<<: *h5, loaders: &old ["k2.[0-3].*", "!*-theano", "tfk*", k2.8, k2.10, k2.12], treatments: stock}

      # Keras 1's files differ by backend, so its recipes are saved on both.
      - {<<: *early, recipes: ["keras1-*", "theano-*"], formats: h5, loaders: *all-keras3, pick: {loaders: 1}}
      # Keras 2 reads this file without a word, and swaps its weights.
      - {recipes: keras1-frozen-branch, savers: k2.2.4, formats: h5, loaders: *last-keras2}

      # Lambdas, in the releases that run them without asking.
      - {recipes: [lambda-closure, lambda-global], savers: k2.15, formats: h5, loaders: [k2.14, k3.0.5, k3.6.0]}

      # Files that have no record of a Keras model: exports, and weights whose architecture is a function.
      - &bare
        recipes: [code-unported, lambda-closure, subclassed-given]
        savers: [k2.8, k2.15, k3.10.0]
        formats: export
        loaders: newest-keras
      - {<<: *bare, savers: [k2.2.4, k2.15, k3.10.0], formats: weights}
      - {<<: *bare, savers: [k2.8, k2.12, k2.15], formats: checkpoint}

      # Whole networks take many seconds a cell.
      - {<<: *h5, recipes: "app-*"}
      - {<<: *keras3, recipes: "app-*", formats: keras, loaders: k2.15, treatments: [stock, shim], pick: *one}

      # A few lines of an app. The releases in which they run are the pins that `diagnose` offers.
      - &lines
        recipes: [lines-moved-*, lines-legacy-*, lines-tensorflow-*, lines-old-argument, lines-output-*, lines-save-*]
        savers: k2.12
        formats: h5
        loaders: [k2.15, newest-keras]
        treatments: [stock, legacy-keras]
      - {<<: *lines, recipes: [lines-hub, lines-transformers, lines-addons], savers: k2.15, loaders: k3.10.0}
      - {<<: *lines, recipes: [lines-wrong-path, lines-other-*], savers: k2.15, formats: [h5, keras], treatments: stock}
      - {<<: *lines, recipes: [lines-session, lines-predict-classes], savers: k2.2.4, loaders: k2.15, treatments: stock}
      - {<<: *lines, recipes: lines-pickle, savers: [k2.10, k2.15], loaders: newest-keras, treatments: stock}
      - {recipes: mlp, savers: k2.2.4, formats: h5, loaders: "broken-keras*", treatments: stock}
      - {recipes: mlp, savers: broken-h5py3, formats: h5, loaders: [k2.3.1, k2.15, newest-keras]}

      # Broken files.
      - &broken {recipes: "broken-*", savers: k2.15, formats: [h5, keras, savedmodel], loaders: newest-keras}
      - {<<: *broken, formats: [h5, keras], loaders: [k2.2.4, tfk2.3, k2.10, k2.15, k3.3.3], treatments: stock}
    # Before 3.15, stock Keras 3 never returns from a Keras 2 file with a nested model (nested-model-node-index),
    # so these cells would only wait for their timeouts.
    exclude:
      - frozen-backbone/[kt][2f]*/h5/k3.*.*/stock
      - rescaling-ensemble/[kt][2f]*/h5/k3.*.*/stock
      - shared-across-models/[kt][2f]*/h5/k3.*.*/stock
      # Its own class imports TensorFlow, which the shim cannot help.
      - custom-layer-namesake/*/*/k3.16-[jt]*/shim
      # This release cannot build the model on torch.
      - backend-lanczos/k3.10.0-torch
