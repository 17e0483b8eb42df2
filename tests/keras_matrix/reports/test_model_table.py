"""The row that stands for a model, in a folder's report and in a gate's."""

from pathlib import Path

import pytest
from rich.console import Console

from keras_matrix.errors import BAD_INPUT
from keras_matrix.inspection import Members
from keras_matrix.reports.model_table import ModelRow, row_for, show_rows
from keras_matrix.reports.portfolio_report import PortfolioResults, show_portfolio
from keras_matrix.reports.terminal import standard_output
from keras_matrix.schemas.results import EnvironmentResult, ModeText
from keras_matrix.trials.portfolio import TriedModel
from keras_matrix.trials.trial import ReferenceDescription, TrialResults

PAIR = "mine/k2.15/h5/k3.16"
MODES = {"gate": ModeText(title="A gate changed", cause="", remedy="")}
ENVIRONMENTS = {"k3.16": EnvironmentResult(title="Keras 3.16.0")}
KNOWN = {"expected": {"verdict": "wrong", "modes": []}}


@pytest.mark.parametrize(
    ("stock", "fields", "fix", "verdict", "advice", "is_accepted"),
    [
        ("pass", {}, "refused", "pass", "Nothing.", True),
        ("wrong", {}, "pass", "wrong", "Run `keras-matrix fix MODEL --for ENV -o COPY`", False),
        ("fail", {}, "wrong", "fail", "No repair is proven", False),
        ("fail", {}, "unverified", "fail", "No repair is proven", False),
        ("degraded", {}, "degraded", "degraded", "what it lost", True),
        ("unverified", {}, "unverified", "unverified", "--allow-unverified", False),
        ("wrong", KNOWN, "pass", "wrong (known)", "keras-matrix fix", True),
        ("pass", KNOWN | {"unexpected": True}, "pass", "pass (unexpected)", "--update-expected", False),
        ("pass", {}, "error", "not tried", "says nothing about the model", False),
        ("error", {"stage": BAD_INPUT}, "error", "bad input", "Correct this", False),
    ],
)
def test_a_row_says_what_to_do(result, stock, fields, fix, verdict, advice, is_accepted):
    cells = [result(f"{PAIR}/stock", stock, **fields), result(f"{PAIR}/fix", fix)]
    row = row_for("mine", cells, MODES, ENVIRONMENTS)
    assert (row.target, row.verdict, row.is_accepted) == ("Keras 3.16.0", verdict, is_accepted)
    assert advice in row.advice


@pytest.mark.parametrize(("fields", "mark"), [({"unexpected": True}, "unexpected"), (KNOWN, "known")])
def test_a_pass_does_not_hide_another_treatments_trouble_in_a_gate(result, fields, mark):
    cells = [result(f"{PAIR}/stock"), result(f"{PAIR}/shim", "wrong", modes=["gate"], **fields)]
    row = row_for("mine", cells, MODES, {})
    assert (row.verdict, row.cause) == (f"wrong with keras_shims ({mark})", "A gate changed (gate).")


def test_a_folders_report_keeps_each_reason_for_doubt(result, capsys):
    def entry(name, verdict, lost_at_save):
        results = TrialResults.model_construct(
            cells=[result(f"{PAIR}/stock", verdict)],
            blockers={PAIR.split("/")[-1]: []},
            lost_at_save=lost_at_save,
            reference=ReferenceDescription.model_construct(cautions=[]),
            modes=MODES,
            environments=ENVIRONMENTS,
        )
        return TriedModel(path=name, exit_code=0, results=results)

    entries = [entry("a.h5", "pass", ["gate"]), entry("b.h5", "unverified", [])]
    entries.append(TriedModel(path="c.h5", exit_code=2, error="it is cut"))
    whole = PortfolioResults.of(Path("models"), Members([], [Path("models/all.zip")], None), entries)
    show_portfolio(whole, "load", standard_output())
    said = " ".join(capsys.readouterr().out.split())
    assert "2 of the 3 models in models load. For 1 of those, the predictions are not proven" in said
    assert ("all.zip" in said, "It is cut." in said, whole.exit_code) == (True, True, 2)
    assert ("A gate changed" in whole.rows[0].cause, "read its warning" in whole.rows[0].advice) == (
        True,
        True,
    )


@pytest.mark.parametrize(("width", "is_whole"), [(120, True), (60, False)])
def test_a_long_name_stays_on_one_line_where_there_is_room(capsys, width, is_whole):
    name = "autoencoder_with_attention_v2.keras"
    show_rows(
        [ModelRow(name, "", "degraded as a fixed copy", "Why. " * 40, "Do. " * 20, True)],
        Console(width=width),
    )
    shown = capsys.readouterr().out
    assert (name in shown, shown.count("Why."), shown.count("Do.")) == (is_whole, 40, 20)
