"""Which error decides, and what it is called."""

import pytest

from keras_matrix.diagnosis.clues import is_library

LR = "ValueError: Argument(s) not recognized: {'lr': 0.0010000000474974513}"
CAUSE = "\nThe above exception was the direct cause of the following exception:\n\n"
CONTEXT = "\nDuring handling of the above exception, another exception occurred:\n\n"
IN_KERAS_3_10 = [
    "keras/src/saving/saving_api.py:189 load_model",
    "keras/src/saving/saving_lib.py:370 load_model",
]
NOISE = (
    "2025-05-22 12:26:32.517572: E external/local_xla/xla/stream_executor/cuda/cuda_platform.cc:51] "
    "failed call to cuInit: INTERNAL: CUDA error: Failed call to cuInit: UNKNOWN ERROR (303)\n"
)


@pytest.mark.parametrize(
    ("error", "modes"),
    [
        ("ValueError: Unknown layer: 'TFOpLambda'. Please ensure", ["tensorflow-op-layers"]),
        ("ValueError: Unknown layer: 'PatchEncoder'. Please ensure", ["custom-layer-not-given"]),
        ("TypeError: Could not locate class 'Block'. Make sure", ["custom-layer-not-given"]),
        ("TypeError: Could not locate function 'dice_loss'. Make sure", ["custom-loss-not-given"]),
        ("keras_shims.errors.CannotRepair: The layer 'f' holds Python code.", ["lambda-needs-repair"]),
        ("keras_shims.errors.CannotRepair: It is odd (ValueError: Unknown layer: X).", ["unknown"]),
        ("ValueError: bad marshal data (unknown type code)", ["lambda-from-another-python"]),
        ("KeyboardInterrupt", ["unknown"]),
    ],
)
def test_errors_in_loading(error, modes, traceback, explain):
    assert explain(traceback(error, *IN_KERAS_3_10))["modes"] == modes


@pytest.mark.parametrize(
    "error",
    [
        "KeyError: 0",
        "TypeError: 'str' object is not callable",
        "TypeError: '>' not supported between instances of 'NoneType' and 'int'",
        "TypeError: string indices must be integers",
        "TypeError: object of type 'bool' has no len()",
        "TypeError: pop expected at most 1 argument, got 2",
        "TypeError: Reader.__init__() got an unexpected keyword argument 'name'",
        "TypeError: Reader.__init__() got an unexpected keyword argument 'dtype'",
        "TypeError: Interface.__init__() got an unexpected keyword argument 'fn'",
        "TypeError: Reader.__init__() missing 1 required positional argument: 'units'",
        "TypeError: expected str, bytes or os.PathLike object, not NoneType",
        "ValueError: File format not supported: filepath=model.tflite. Keras 3 only supports V3",
    ],
)
def test_a_common_message_from_other_code_is_unknown(error, traceback, explain):
    for log in (traceback(error, "pandas/core/frame.py:10 get"), error):
        found = explain(log)
        assert (found["modes"], found["remedies"], found["cell"]) == (["unknown"], [], None)


@pytest.mark.parametrize(
    ("frame", "step"),
    [
        ("keras/src/saving/saving_api.py:189 load_model", "while a model was loading"),
        ("keras/src/backend/tensorflow/trainer.py:500 predict", "while a model ran"),
        ("gradio/blocks.py:10 <module>", "as `gradio` was imported"),
        ("pandas/core/frame.py:10 get", "keras-matrix app YOUR_FOLDER"),
    ],
)
def test_an_unknown_error_gets_a_next_step_that_suits_where_it_was_raised(frame, step, traceback, explain):
    assert step in explain(traceback("OddError: no", frame, call="start()"))["next_step"]


def test_weights_that_do_not_fit_are_another_architecture_only_outside_load_model(traceback, explain):
    error = "ValueError: You are trying to load a weight file containing 1 layers into a model with 0 layers."
    reading = "keras/engine/saving.py:1030 load_weights_from_hdf5_group"
    by_code = traceback(error, "keras/engine/network.py:1166 load_weights", reading, call="m.load_weights(p)")
    assert explain(by_code)["modes"][0] == "other-architecture"
    whole = traceback(error, "keras/engine/saving.py:419 load_model", reading)
    assert "other-architecture" not in explain(whole)["modes"]


def test_a_learning_rate_that_was_typed_is_told_from_one_that_was_saved(explain):
    assert explain("ValueError: Argument(s) not recognized: {'lr': 0.001}")["modes"][0] == "keras2-code"
    assert explain(LR)["modes"] == ["optimizer-lr"]


def test_a_telling_message_needs_no_traceback_but_one_from_other_code_rules_it_out(traceback, explain):
    error = "AttributeError: 'str' object has no attribute 'decode'"
    assert explain(error)["modes"] == ["h5py3-under-old-keras"]
    assert explain(traceback(error, "jwt/api.py:10 encode"))["modes"] == ["unknown"]


def test_a_release_without_the_fault_rules_the_mode_out(deployment, traceback, explain):
    error = deployment("rescaling-channels").splitlines()[-1]
    found = explain(traceback(error, *IN_KERAS_3_10))
    assert found["modes"] == ["unknown"]
    assert found["resembles"] == {
        "other-architecture": "is raised in a part of Keras that this log does not show",
        "rescaling-channels": "happens only in Keras 3.11 or later, before 3.12",
    }


def test_a_message_with_several_causes_gets_a_list_and_what_tells_them_apart(deployment, explain):
    found = explain(deployment("windows-weight-paths"))
    conditions = {one["mode"]: one["conditions"] for one in found["candidates"]}
    assert found["modes"][0] == "windows-weight-paths"
    assert conditions == {
        "windows-weight-paths": ["the model is a `.keras` archive that Keras 2 saved on Windows"],
        "keras-2.13-weight-paths": ["it was saved by Keras before 2.15"],
        "shared-layer-copied": ["two of its nested models share a layer"],
    }


def test_a_file_that_is_not_found_may_be_missing_or_may_be_something_else(traceback, explain):
    error = "ValueError: File not found: filepath=a b.keras. Please ensure the file is an accessible "
    error += ".keras zip file."
    found = explain(traceback(error, call="load_model(path)"))
    assert found["modes"][0] == "missing-file"
    assert sorted(found["modes"][1:]) == ["hdf5-named-keras", "lfs-pointer", "truncated-file"]
    assert found["model"] == "a b.keras"


def test_python_3_9_leaves_the_class_out_of_its_message(traceback, explain):
    error = (
        "TypeError: Error when deserializing class 'SpatialDropout1D' using config={'trainable': True}.\n\n"
        "Exception encountered: __init__() got an unexpected keyword argument 'trainable'"
    )
    assert explain(traceback(error))["modes"] == ["layer-without-kwargs"]


def test_a_filtered_traceback_from_fit(sample, explain):
    assert explain(sample("filtered"))["modes"] == ["h5-optimizer-unusable"]
    in_own_code = sample("filtered").replace(
        "from None\n", 'from None\n  File "/app/a.py", line 2, in call\n'
    )
    assert explain(in_own_code)["modes"] == ["unknown"]


def test_the_last_error_decides(deployment, explain):
    first, second = deployment("optimizer-lr"), deployment("rescaling-channels")
    for between in ("Restarting\n", CONTEXT, CAUSE):
        assert explain(first + between + second)["modes"] == ["rescaling-channels"]
    assert explain(first + "Restarting\n" + second)["keras"] == ["3.11.0", "3.11.1", "3.11.2"]


@pytest.mark.parametrize("link", [CAUSE, CONTEXT])
def test_an_app_that_only_rewords_an_error_passes_its_mode_on(link, deployment, traceback, explain):
    reworded = traceback("RuntimeError: No model", call='raise RuntimeError("No model")')
    found = explain(deployment("optimizer-lr") + link + reworded)
    assert (found["modes"], found["keras"][-1]) == (["optimizer-lr"], "3.9.2")


@pytest.mark.parametrize(
    "earlier", ["{traceback}" + CONTEXT, "{traceback}Going on\n", f"Could not load: {LR}\n"]
)
def test_an_error_that_was_handled_is_only_evidence(earlier, deployment, traceback, explain):
    fatal = traceback("NameError: name 'model' is not defined", call="model.predict(x)")
    found = explain(earlier.replace("{traceback}", deployment("optimizer-lr")) + fatal)
    assert (found["modes"], found["earlier"]) == (["unknown"], ["optimizer-lr"])


@pytest.mark.parametrize(
    "log", [LR, f"{NOISE}Error loading model: {LR[12:]}\nRunning on port 7860\n", LR[12:]]
)
def test_a_message_without_its_traceback(log, explain):
    found = explain(log)
    assert (found["modes"], found["keras"]) == (["optimizer-lr"], [])
    assert found["error"].endswith(LR[12:])


@pytest.mark.parametrize(
    "log",
    [
        "Segmentation fault (core dumped)",
        "runtime error\n\nExit code: 137. Reason: \n\nContainer logs:",
        'Fatal Python error: Aborted\n\nThread 0x1 (most recent call first):\n  File "a.py", line 1 in f',
        "2025-05-22 12:26:32.5: F tensorflow/core/platform/env.cc:9] Check failed: ret == 0",
        "ERROR:root:the database is gone",
        'Traceback (most recent call last):\n  File "/app/app.py", line 7, in <module>',
    ],
)
def test_other_deaths_are_unknown_and_not_fine(log, explain):
    assert explain(NOISE + log)["modes"] == ["unknown"]


def test_noise_and_warnings_alone_are_no_error(explain):
    log = (
        f"{NOISE}/lib/saving_lib.py:648: UserWarning: A total of 1 objects could not be loaded."
        "\n\nLayer 'dense' expected 2 variables, but received 0 variables during loading.\n"
        "  warnings.warn(msg)\n"
        "WARNING:absl:Error in loading the saved optimizer state.\nMean Absolute Error: 0.25\n"
    )
    for form in (log, " ".join(log.split())):
        found = explain(form)
        assert (found["modes"], found["error"], found["noise"]) == ([], None, ["cuinit-303"])
        assert found["warnings"] == ["optimizer-state-dropped", "weights-skipped"]


def test_a_dump_that_pushed_its_error_out_is_never_called_fine(traceback, explain, as_a_space):
    dump = "{'class_name': 'Dense', 'config': {'units': 4}}, " * 100
    error = f"TypeError: Could not locate class 'Model'. Full object config: {{'layers': [{dump}]"
    signed = traceback(error + "}, 'keras_version': '2.2.4', 'backend': 'tensorflow'}")
    assert explain(as_a_space(signed))["modes"][0] == "json-without-modules"
    assert explain(traceback(error)[-2048:])["modes"] == ["unknown"]


def test_a_path_that_a_space_cut_is_not_taken_for_the_apps_own_code(explain):
    rest = '", line 740, in perform\n    raise it\nValueError: Dimension mismatch; shapes are (*, 1)\n'
    assert explain(f"emwise.py{rest}")["modes"] == ["keras1-shared-axes-omitted"]
    assert explain(f'  File "/app/emwise.py{rest}')["modes"] == ["unknown"]


def test_jax_goes_on_after_the_traceback_of_its_gpu_plugin(explain):
    found = explain(
        "Jax plugin configuration error: Exception when calling jax_plugins.xla_cuda12.initialize()\n"
        'Traceback (most recent call last):\n  File "/lib/jax/_src/xla_bridge.py", line 520, in discover\n'
        "RuntimeError: operation cuInit(0) failed\n"
    )
    assert (found["modes"], list(found["noise"])) == ([], ["jax-plugin"])


@pytest.mark.parametrize("environment", ["app", "keras", "tensorflow"])
def test_an_environments_name_does_not_make_its_packages_part_of_keras(diagnosis_of, environment):
    frames = "".join(
        f'  File "/conda/envs/{environment}/lib/python3.10/site-packages/{file}", line 16, in <module>\n'
        for file in ("flask/helpers.py", "keras/layers.py")
    )
    error = diagnosis_of(f"Traceback (most recent call last):\n{frames}KeyError: 0\n").error
    assert list(map(is_library, error.frames)) == [False, True]
    assert error.places.splitlines()[0] == "site-packages/flask/helpers.py <module>"


@pytest.mark.parametrize(("folder", "is_hinted"), [("C:\\Python310\\Lib", True), ("/usr/lib/python3", False)])
def test_a_windows_path_hints_at_the_fault_of_windows(diagnosis_of, folder, is_hinted):
    found = diagnosis_of(
        f'  File "{folder}/site-packages/keras/saving.py", line 1, in load_model\n'
        "ValueError: Layer 'dense' expected 2 variables, but received 0 variables during loading.\n"
    )
    hinted = {one.mode: one.is_hinted for one in found.matches.fitting}
    assert hinted["posix-archive-on-windows"] is is_hinted
