# The environments and profiles. docs/configuration.md describes each key.
# After changing a stack or an environment, run `nox -s lock`.
schema: 1

stacks:
  tf1.15: {python: "3.7", packages: [tensorflow==1.15.5], date: 2021-01-06}
  tf2.13: {python: "3.10", packages: [tensorflow-cpu==2.13.1], date: 2023-10-01}
  tf2.15: {python: "3.10", packages: [tensorflow-cpu==2.15.1], date: 2024-03-15}
  # The deployment logs ran these two: the CUDA build of TensorFlow, without CUDA's libraries.
  tf2.17: {python: "3.10", packages: [tensorflow==2.17.0], date: 2025-08-15}
  tf2.19: {python: "3.10", packages: [tensorflow==2.19.0], date: 2025-05-22}
  tf2.22: {python: "3.12", packages: [tensorflow-cpu==2.22.0], date: 2026-12-24}
  # With CUDA's libraries. TensorFlow's and-cuda extra begins at 2.14; before it, conda-forge has them.
  tf2.10-cuda:
    {python: "3.10", packages: [tensorflow==2.10.1], conda: [cudatoolkit=11.2, cudnn=8.1], date: 2022-12-01}
  tf2.15-cuda: {python: "3.10", packages: ["tensorflow[and-cuda]==2.15.1"], date: 2024-03-15}
  tf2.19-cuda: {python: "3.10", packages: ["tensorflow[and-cuda]==2.19.0"], date: 2025-05-22}
  tf2.22-cuda: {python: "3.12", packages: ["tensorflow[and-cuda]==2.22.0"], date: 2026-12-24}
  # Resolved anew each day.
  newest: {python: "3.13", packages: [tensorflow-cpu], date: latest}

environments:
  k2.1.2: {stack: tf1.15, keras: 2.1.2}
  k2.2.4: {stack: tf1.15, keras: 2.2.4}
  k2.13: {stack: tf2.13, keras: 2.13.1}
  k2.15: {stack: tf2.15, keras: 2.15.0}
  k2.15-windows: {stack: tf2.15, keras: 2.15.0, separator: windows}
  k3.3.3: {stack: tf2.17, keras: 3.3.3}
  k3.9.2: {stack: tf2.19, keras: 3.9.2}
  k3.10.0: {stack: tf2.19, keras: 3.10.0}
  k3.11.2: {stack: tf2.17, keras: 3.11.2}
  k3.16: {stack: tf2.22, keras: 3.16.0}
  canary: {stack: newest, keras: latest, expect_like: k3.16}

  # Each CUDA image runs in two ways: with no GPU, as on a Space, and with one.
  k2.10-cuda: {stack: tf2.10-cuda, keras: 2.10.0, device: cuda}
  k2.10-gpu: {stack: tf2.10-cuda, keras: 2.10.0, device: gpu, expect_like: k2.10-cuda}
  k2.15-cuda: {stack: tf2.15-cuda, keras: 2.15.0, device: cuda, expect_like: k2.15}
  k2.15-gpu: {stack: tf2.15-cuda, keras: 2.15.0, device: gpu, expect_like: k2.15-cuda}
  k3.10.0-cuda: {stack: tf2.19-cuda, keras: 3.10.0, device: cuda, expect_like: k3.10.0}
  k3.10.0-gpu: {stack: tf2.19-cuda, keras: 3.10.0, device: gpu, expect_like: k3.10.0-cuda}
  k3.16-cuda: {stack: tf2.22-cuda, keras: 3.16.0, device: cuda, expect_like: k3.16}
  k3.16-gpu: {stack: tf2.22-cuda, keras: 3.16.0, device: gpu, expect_like: k3.16-cuda}

profiles:
  default:
    loaders: [k2.15, k3.9.2, k3.10.0, k3.11.2, k3.16]
    rules: &core
      # The three deployment logs.
      - {recipes: adam-cnn, savers: k2.2.4, formats: h5}
      - {recipes: sequential-cnn, savers: k2.15, formats: keras-windows}
      - {recipes: rescaling-ensemble, savers: k3.3.3, formats: h5}
      # Silent failures, and ordinary models.
      - {recipes: [hard-sigmoid, nested-normalization, depthwise-bn], savers: k2.15, formats: h5}
      - {recipes: [mlp, text-lstm], savers: k2.2.4, formats: h5}
      - {recipes: shared-towers, savers: k2.15, formats: keras}
      - {recipes: mlp, savers: k3.3.3, formats: keras}
  cuda: {loaders: "*-cuda", rules: *core, controls: false}
  gpu: {loaders: "*-gpu", rules: *core, controls: false}
  canary: {loaders: canary, rules: *core, controls: false}
  # A cell for each of the shims' passes that the default profile does not reach.
  repairs:
    loaders: [k2.15, k3.10.0, k3.16]
    rules:
      - {recipes: bidirectional-gru, savers: k2.1.2, formats: h5}
      - {recipes: sgd-decay, savers: k2.2.4, formats: h5}
      - {recipes: mlp, savers: k2.13, formats: keras}
      - {recipes: [encoder-decoder, frozen-backbone, nadam-schedule, other-axes], savers: k2.15, formats: h5}
      - {recipes: masked-stack, savers: k2.15, formats: h5}
      - {recipes: "masked-*", savers: k3.10.0, formats: keras, loaders: k3.16}
      - {recipes: [activity-penalty, mixed-precision, self-attention], savers: k2.15, formats: keras}
      - {recipes: adam-cnn, savers: k2.15, formats: h5-as-keras}
      - {recipes: text-lstm, savers: k3.3.3, formats: keras, loaders: [k3.10.0, k3.16]}
      - {recipes: adam-cnn, savers: k3.10.0, formats: h5, loaders: [k3.10.0, k3.16]}
      - {recipes: [depthwise-bn, mlp], savers: k3.16, formats: keras, loaders: [k3.3.3, k3.10.0]}
    # Stock Keras 3.10 never returns from this file, so the cell would only wait for its timeout.
    exclude: frozen-backbone/k2.15/h5/k3.10.0/stock
  nightly:
    include: [default, repairs, cuda, gpu, canary]
    rules:
      - {recipes: adam-cnn, savers: k2.2.4, formats: h5, loaders: "*"}
      - {recipes: sequential-cnn, savers: k2.15, formats: keras-windows, loaders: "*"}
      - {recipes: rescaling-ensemble, savers: k3.3.3, formats: h5, loaders: "*"}
