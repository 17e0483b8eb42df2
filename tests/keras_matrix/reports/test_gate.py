"""What a gate says of a user's models, and what it leaves in its folder."""

import json
import os
import re
from xml.etree import ElementTree

import h5py
import pytest

from keras_matrix.errors import BAD_INPUT
from keras_matrix.reports.gate import accept_unverified, exit_code_of_run, model_rows
from keras_matrix.reports.terminal import show_results, standard_output
from keras_matrix.reports.text import json_text

CELL = "mine/k2.15/h5/k3.16/stock"


def test_each_model_is_named_with_its_verdict(tmp_path, result, write_results, capsys):
    cells = [result(CELL), result("yours/k2.15/h5/k3.16/stock", "wrong", unexpected=True)]
    folder = write_results(tmp_path, cells, models=["mine", "yours"])
    show_results(folder.read(), standard_output())
    for text in (capsys.readouterr().out, (tmp_path / "summary.md").read_text()):
        words = " ".join(re.findall(r"[\w.]+", text))
        assert re.search(r"mine (k3.16 )?pass Nothing. yours (k3.16 )?wrong unexpected", words)
        assert "1P" not in words


@pytest.mark.parametrize(
    ("verdict", "fields", "code"),
    [
        ("unverified", {}, 0),
        ("unverified", {"expected": {"verdict": "pass", "modes": []}}, 0),
        ("unverified", {"expected": {"verdict": "fail", "modes": ["optimizer-lr"]}}, 1),
        ("unverified", {"flaky": True}, 1),
        ("wrong", {}, 1),
    ],
)
def test_allowing_unverified_allows_nothing_else(result, verdict, fields, code):
    accept_unverified(cells := [result(CELL, verdict, unexpected=True, **fields)])
    assert exit_code_of_run(cells) == code


@pytest.mark.parametrize(("other", "code"), [("pass", 2), ("wrong", 2), ("skip", 2), ("error", 3)])
def test_bad_input_outranks_a_surprise_but_not_the_infrastructure(result, other, code):
    cells = [result(CELL, "error", stage=BAD_INPUT), result(CELL, other, unexpected=other == "wrong")]
    assert exit_code_of_run(cells) == code


def test_bad_models_are_each_reported_and_replace_the_last_runs_verdicts(folder, result, write_results):
    write_results(folder.path / "results", [result(CELL)])
    with h5py.File(folder.path / "code.h5", "w") as file:
        code = {"name": "own", "batch_input_shape": [None, 2], "function": ["4wEAAAA=", None, None]}
        layers = [{"class_name": "Lambda", "config": code | {"function_type": "lambda"}}]
        file.attrs["model_config"] = json.dumps({"class_name": "Sequential", "config": {"layers": layers}})
        file.attrs.update(keras_version="2.15.0", backend="tensorflow")
        file.create_group("model_weights").attrs["layer_names"] = []
    rule = {"models": "*", "loaders": "k3.16", "treatments": "stock"}
    folder.declare([rule], models={"gone": "gone.h5", "code": "code.h5"})
    done = folder.run("run", "--runtime", "local", KERAS_MATRIX_CACHE=str(folder.path / "cache"))
    assert done.returncode == 2, done.stderr
    assert "2 not tried because of bad input" in done.stdout
    code, gone = ElementTree.parse(folder.path / "results/junit.xml").findall("*/testcase/error")
    assert ("--trust" in code.get("message"), "gone.h5" in gone.get("message")) == (True, True)
    assert not (folder.path / "cache/layers").exists()
    again = folder.run("cell", "gone/unknown/unknown/k3.16/stock")
    assert (again.returncode, "gone.h5" in again.stderr) == (2, True)
    assert folder.run("run", "gone", "--runtime", "local", "--trust").stdout.count("matrix.yaml:") == 1
    assert (
        ElementTree.parse(folder.path / "results/junit.xml")
        .find("*/testcase/error")
        .text.endswith(" --trust")
    )


def test_a_run_that_cannot_start_leaves_no_verdicts_for_ci(folder, result, write_results):
    results = write_results(folder.path / "results", [result(CELL)])
    folder.write("matrix.yaml", "schema: [")
    assert folder.run("run").returncode == 2
    assert set(os.listdir(results.path)) == {"index.html", "logs", "results.json"}


def test_the_last_page_is_kept_until_there_is_a_new_one(tmp_path, result, write_results):
    folder = write_results(tmp_path, [result(CELL)])
    page = folder.page.read_text()
    folder.clear()
    folder.clear()  # The run after a stopped one.
    assert (tmp_path / "index.previous-run.html").read_text() == page
    write_results(tmp_path, [result(CELL)])
    assert [path.name for path in tmp_path.glob("*.html")] == ["index.html"]


def test_json_holds_a_path_that_is_not_utf_8(result):
    path = b"mod\xe8les/m.h5".decode("utf-8", "surrogateescape")
    written = json.loads(json_text(result(CELL, reason=path)).encode())
    assert written == json.loads(json_text(result(CELL))) | {"reason": path}


def test_models_are_listed_by_their_numbers(tmp_path, result, write_results):
    names = ["model-1", "model-2", "model-10"]
    cells = [result(CELL.replace("mine", name)) for name in sorted(names)]
    assert [row.model for row in model_rows(write_results(tmp_path, cells, models=names).read())] == names
