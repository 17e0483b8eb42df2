# The environments and profiles. docs/configuration.md describes each key.
# After changing a stack or an environment, run `nox -s lock`.
schema: 1

stacks:
  tf1.15: {python: "3.7", packages: [tensorflow==1.15.5], date: 2021-01-06}
  tf2.15: {python: "3.10", packages: [tensorflow-cpu==2.15.1], date: 2024-03-15}
  # The deployment logs ran these two: the CUDA build of TensorFlow, without CUDA's libraries.
  tf2.17: {python: "3.10", packages: [tensorflow==2.17.0], date: 2025-08-15}
  tf2.19: {python: "3.10", packages: [tensorflow==2.19.0], date: 2025-05-22}
  tf2.22: {python: "3.12", packages: [tensorflow-cpu==2.22.0], date: 2026-12-24}

environments:
  k2.2.4: {stack: tf1.15, keras: 2.2.4}
  k2.15: {stack: tf2.15, keras: 2.15.0}
  k2.15-windows: {stack: tf2.15, keras: 2.15.0, separator: windows}
  k3.3.3: {stack: tf2.17, keras: 3.3.3}
  k3.9.2: {stack: tf2.19, keras: 3.9.2}
  k3.10.0: {stack: tf2.19, keras: 3.10.0}
  k3.11.2: {stack: tf2.17, keras: 3.11.2}
  k3.16: {stack: tf2.22, keras: 3.16.0}

profiles:
  default:
    rules:
      # The three deployment logs.
      - recipes: adam-cnn
        savers: k2.2.4
        formats: h5
        loaders: &loaders [k2.15, k3.9.2, k3.10.0, k3.11.2, k3.16]
      - {recipes: sequential-cnn, savers: k2.15, formats: keras-windows, loaders: *loaders}
      - {recipes: rescaling-ensemble, savers: k3.3.3, formats: h5, loaders: *loaders}
      # Silent failures, and ordinary models.
      - {recipes: [hard-sigmoid, nested-normalization, depthwise-bn], savers: k2.15, formats: h5, loaders: *loaders}
      - {recipes: [mlp, text-lstm], savers: k2.2.4, formats: h5, loaders: *loaders}
      - {recipes: shared-towers, savers: k2.15, formats: keras, loaders: *loaders}
      - {recipes: mlp, savers: k3.3.3, formats: keras, loaders: *loaders}
