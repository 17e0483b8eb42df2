"""One crash gives one diagnosis, however its log reached us."""

import html
import json
import re
from dataclasses import replace

import pytest

from keras_matrix.diagnosis.wording import as_text

RELEASES = ["3.8.0", "3.9.0", "3.9.1", "3.9.2"]
CHATTER = "INFO:     10.0.0.7:5123 - GET /health 200 OK\n"


def prefixed(prefix):
    return lambda log: "".join(
        prefix.format(n=n, odd=n * 7) + line for n, line in enumerate(log.splitlines(True))
    )


def docker_json(log):
    lines = log.splitlines(keepends=True)
    return "\n".join(
        json.dumps({"log": line, "stream": "stderr", "time": "2025-05-22T12:26:28Z"}) for line in lines
    )


def notebook(log):
    output = {"output_type": "error", "ename": "TypeError", "traceback": log.splitlines()}
    cell = {"cell_type": "code", "outputs": [output], "source": ["try:\n", "    load_model('old.h5')\n"]}
    return json.dumps({"cells": [cell], "nbformat": 4}, indent=1)


def on_windows(log):
    site = "C:\\Users\\Zoë Smith\\AppData\\Local\\Programs\\Python\\Python310\\Lib\\site-packages"
    return re.sub(
        r"/usr/local/lib/python3.10/site-packages([\w/]+)", lambda m: site + m[1].replace("/", "\\"), log
    )


FORMS = {
    "as printed": str,
    "one line": lambda log: " ".join(log.split()),
    "no indentation": lambda log: re.sub(r"(?m)^ +", "", log),
    "blank lines between": lambda log: log.replace("\n", "\n\n"),
    "CRLF": lambda log: log.replace("\n", "\r\n"),
    "CR": lambda log: log.replace("\n", "\r"),
    "UTF-8 with a mark": lambda log: log.encode("utf-8-sig"),
    "UTF-16": lambda log: log.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 BE": lambda log: log.encode("utf-16-be"),
    "UTF-16 cut at an odd byte": lambda log: log.encode("utf-16")[41:],
    "UTF-32": lambda log: log.encode("utf-32"),
    "Latin-1": lambda log: f"Démarrage à 12h\n{log}".encode("latin-1"),
    "Windows": on_windows,
    "Windows, in its code page": lambda log: on_windows(log).replace("\n", "\r\n").encode("cp1252"),
    "Windows, as JSON": lambda log: json.dumps({"error": on_windows(log)}),
    "colours": lambda log: re.sub(r'("/[^"]+"|\w+Error)', "\x1b[1;35m\\1\x1b[0m", log),
    "colours without their escape": lambda log: re.sub(r'("/[^"]+"|\w+Error)', "[0;31m\\1[0m", log),
    "carets": lambda log: re.sub(r"(?m)^(    \S.*)$", r"\1\n    ~~~~~~^^^^^^^^", log),
    "docker logs -t": prefixed("2025-05-22T12:26:28.{n:09}Z "),
    "docker logs -t, on one line": lambda log: " ".join(
        prefixed("2025-05-22T12:26:28.{n:09}Z ")(log).split()
    ),
    "compose": prefixed("web-1  | "),
    "BuildKit": prefixed("#14 {odd}.{n:03} "),
    "containerd": prefixed("2025-05-22T12:26:28.{n:09}+02:00 stderr F "),
    "kubectl --prefix": prefixed("[pod/api-7d4b9c-x2x8q/app] "),
    "journal": prefixed("May 22 12:26:{n:02} host python[812]: "),
    "Heroku": prefixed("2025-05-22T12:26:28.{n:06}+00:00 app[web.1]: "),
    "gh run view --log": prefixed("test\tRun pytest\t2025-05-22T12:26:28.{n:07}Z "),
    "a quoted reply": prefixed("> "),
    "a Markdown fence": lambda log: f"It fails:\n```python\n{log}```\nAny idea?\n",
    "a forum's quotes": lambda log: re.sub(r'"([^"\n]*)"', "\u201c\\1\u201d", log).replace("'", "\u2019"),
    "no-break spaces": lambda log: log.replace(" ", "\xa0"),
    "HTML": lambda log: f"<pre>{html.escape(log)}</pre>",
    "Docker's JSON lines": docker_json,
    "a JSON record": lambda log: json.dumps({"severity": "ERROR", "textPayload": log}),
    "a JSON record that was cut": lambda log: json.dumps({"textPayload": log})[60:],
    "a Python repr": lambda log: f"stderr={log.encode()!r}",
    "a CSV export": lambda log: '"' + log.replace('"', '""').replace('""dw.h5""', "'dw.h5'") + '"',
    "a notebook file": notebook,
    "more lines after it": lambda log: log + CHATTER * 50,
    "within 30 MB": lambda log: CHATTER * 300_000 + log + CHATTER * 300_000,
    "zeros before it": lambda log: "\0" * 500 + log,
    "restarted, and cut halfway": lambda log: log * 3 + log[: log.index("ValueError:")],
    "a destructor fails after it": lambda log: (
        f"{log}Exception ignored in: <function Pool.__del__ at 0x7f>\nTraceback (most recent call last):\n"
        "  File \"/app/pool.py\", line 3, in __del__\nTypeError: 'NoneType' object is not callable\n"
    ),
    "JAX finds no GPU after it": lambda log: (
        f"{log}Jax plugin configuration error: Exception when calling jax_plugins.xla_cuda12.initialize()\n"
        'Traceback (most recent call last):\n  File "/app/jax/_src/xla_bridge.py", line 520, in discover\n'
        "RuntimeError: operation cuInit(0) failed\n"
    ),
    "gunicorn gives up after it": lambda log: (
        f'{log}Traceback (most recent call last):\n  File "/app/gunicorn/arbiter.py", line 530, in reap\n'
        "    raise HaltServer(reason)\ngunicorn.errors.HaltServer: <HaltServer 'Worker failed to boot.' 3>\n"
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_diagnosis(form, sample, explain):
    plain, found = explain(sample("python")), explain(FORMS[form](sample("python")))
    assert (found["modes"], found["python"], found["model"]) == (["depthwise-groups"], "3.10", "dw.h5")
    assert "3.9.2" in found["keras"]
    assert [found[key] for key in ("keras", "remedies")] == [plain[key] for key in ("keras", "remedies")]
    assert found["error"].startswith(plain["error"])


@pytest.mark.parametrize("name", ["ipython-7", "ipython-8", "rich"])
@pytest.mark.parametrize("form", ["as printed", "CRLF", "UTF-16", "a notebook file"])
def test_notebooks_and_rich_give_the_frames_that_python_does(name, form, sample, diagnosis_of):
    def keras_frames(diagnosis):
        frames = diagnosis.error.frames[1:]
        return [(frame.file.rpartition("site-packages/")[2], frame.line, frame.function) for frame in frames]

    found, plain = diagnosis_of(FORMS[form](sample(name))), diagnosis_of(sample("python"))
    assert (found.error.type, keras_frames(found)) == ("TypeError", keras_frames(plain))
    assert (found.modes, found.clues.keras, found.clues.model) == (plain.modes, plain.clues.keras, "dw.h5")


def test_richs_box_may_be_cut_within_a_character(sample, diagnosis_of):
    log = sample("rich").encode()
    assert diagnosis_of(log[1:]).error.frames == diagnosis_of(log).error.frames


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_path_keeps_its_accents(encoding, sample, explain):
    log = CHATTER * 9000 + sample("python").replace("dw.h5", "modèle.h5")
    assert explain(log.encode(encoding))["model"] == "modèle.h5"


def test_pytests_listings_are_not_taken_for_the_error(sample, explain):
    other = "        raise ValueError('No model config found in the file')\n>"
    found, plain = explain(sample("pytest").replace("\n>", f"\n{other}")), explain(sample("python"))
    assert [found[key] for key in ("modes", "error", "model")] == [plain["modes"], plain["error"], "dw.h5"]
    assert "3.9.2" in found["keras"]


def test_a_gap_among_the_releases_is_shown(deployment, diagnosis_of, knowledge):
    found = diagnosis_of(deployment("optimizer-lr"))
    clues = replace(found.clues, tensorflow=["2.17.0", "2.17.1", "2.18.0", "2.18.1", "2.20.0"])
    assert "TensorFlow 2.17.0 to 2.18.1 or 2.20.0;" in as_text(replace(found, clues=clues), knowledge, 110)


def test_colab_may_hide_the_frames(explain):
    log = """\
---------------------------------------------------------------------------
ValueError                                Traceback (most recent call last)
/tmp/ipython-input-3.py in <cell line: 0>()
      1 first = load_model('/content/first.h5')
----> 2 second = load_model('/content/drive/My Drive/second.h5')
      3 third = load_model('/content/third.h5')

9 frames
/usr/local/lib/python3.11/dist-packages/keras/src/optimizers/base_optimizer.py in __init__(self, **kwargs)
     88             ValueError: No model config found in the file, says this comment
     89         if kwargs:
---> 90             raise ValueError(f"Argument(s) not recognized: {kwargs}")
     91

ValueError: Argument(s) not recognized: {'lr': 0.001}"""
    found = explain(log)
    assert (found["modes"], found["python"]) == (["optimizer-lr"], "3.11")
    assert found["model"] == "/content/drive/My Drive/second.h5"
    assert set(RELEASES) <= set(found["keras"])


def test_a_cut_at_any_byte_keeps_the_mode_and_never_excludes_the_release(deployment, diagnosis_of):
    log = " ".join(deployment("optimizer-lr").split())
    for start in range(0, log.rindex("Argument(s)"), 7):
        found = diagnosis_of(log[start:])
        assert found.modes == ["optimizer-lr"], start
        assert not found.clues.keras or set(RELEASES) <= set(found.clues.keras), start


def test_an_error_after_a_dump_of_megabytes_is_found(traceback, explain):
    dump = "{'class_name': 'Dense', 'config': {'units': 4}}, " * 60_000
    cause = "Exception encountered: Unrecognized keyword arguments passed to LSTM: {'time_major': False}"
    log = traceback(f"TypeError: It could not be deserialized properly. config=[{dump}].\n\n{cause}")
    assert explain(CHATTER * 20_000 + log + CHATTER * 20_000)["modes"] == ["rnn-removed-arguments"]


@pytest.mark.parametrize(
    ("site", "python"),
    [
        ("/opt/conda/envs/py39/lib/python3.9/site-packages", "3.9"),
        ("/usr/local/lib/python3.12/dist-packages", "3.12"),
        ("/home/user/.pyenv/versions/3.10.13/lib/python3.10/site-packages", "3.10"),
        ("/Users/a/Library/Python/3.9/lib/python/site-packages", "3.9"),
        ("C:\\Python311\\Lib\\site-packages", "3.11"),
        ("D:\\work\\.venv\\Lib\\site-packages", None),
    ],
)
def test_paths_give_python(site, python, deployment, explain):
    assert explain(deployment("optimizer-lr", site=site))["python"] == python


@pytest.mark.parametrize("banner", ["Traceback:", "Traceback (most recent call last)"])
def test_a_page_may_show_the_message_before_the_frames(banner, deployment, explain):
    *frames, message = deployment("optimizer-lr").rpartition("most recent call last):\n")[2].splitlines()
    found = explain("\n".join([message, "", banner, *frames]))
    assert (found["modes"], found["error"], found["keras"]) == (["optimizer-lr"], message, RELEASES)


def test_where_the_last_traceback_is_cut_short_the_error_before_it_decides(traceback, explain):
    warning = "A module that was compiled using NumPy 1.x cannot be run in\nNumPy 2.1.3 as it may crash.\n\n"
    assert explain(warning + traceback("", "pandas/core/api.py:1 <module>").rstrip())["modes"] == [
        "numpy-abi"
    ]
