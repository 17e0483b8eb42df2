"""The result page, in headless Chromium."""

import shutil
from itertools import product

import pytest
from playwright.sync_api import expect, sync_playwright

from keras_matrix.reports.changes import changes_between, compared_fields

pytestmark = pytest.mark.browser

PAIR = "mlp/k2.15/h5/k3.16"
LAYERS = [
    {"layer": "dense", "max_abs_diff": 0, "times_allowed": 0},
    {"layer": "gate", "within": "inner", "max_abs_diff": 0.5, "times_allowed": 100},
]
MODES = {"old-name": {"title": "A title", "cause": "The `name` changed.", "remedy": "Rename it."}}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    page, trouble = context.new_page(), []
    page.on("pageerror", trouble.append)
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))
    yield page
    context.close()
    assert trouble == []


@pytest.fixture(scope="module")
def url(tmp_path_factory, result, write_results, hostile):
    error = {
        "type": "ValueError",
        "message": hostile,
        "frames": [{"file": "a.py", "line": 7, "function": "f"}],
    }
    cells = [
        result(f"{PAIR}/stock", "fail", modes=["old-name"], reason=hostile, error=error, unexpected=True),
        result(f"{PAIR}/shim", max_abs_diff=1.25e-7),
        result(
            f"{PAIR}/fix",
            "wrong",
            max_abs_diff=0.5,
            first_difference="gate",
            layer_differences=LAYERS,
            not_compared=["the layers `a`"],
        ),
        result("mlp/k2.15/h5/k2.15/stock"),
        result("cnn/k2.15/h5/k3.9.2/stock", "error", reason="the disk is full"),
    ]
    before = [
        cells[0].model_copy(update={"modes": ["other"]}),
        result(f"{PAIR}/shim", "fail"),
        result(f"{PAIR}/fix"),
    ]
    earlier = write_results(tmp_path_factory.mktemp("earlier"), before).read()
    environments = {"k3.16": {"keras": "3.16.0", "tensorflow": "2.22.0"}}
    path = tmp_path_factory.mktemp("results")
    folder = write_results(path, cells, lambda _: hostile, modes=MODES, environments=environments)
    folder.write(folder.read(), changes_between(compared_fields(earlier), compared_fields(folder.read())))
    # Alone in another folder: it must need nothing beside it.
    return type(path)(shutil.copy(folder.page, tmp_path_factory.mktemp("alone"))).as_uri()


def rows(page):
    return page.locator("main tbody tr")


def test_the_grid_tells_verdicts_apart_in_text_and_leads_to_the_treatments_side_by_side(page, url):
    page.goto(url)
    expect(page.locator(".grids h2")).to_have_text(["stock", "shim", "fix"])
    expect(page.locator(".grids td a")).to_have_text(["1P", "1E", "1F!", "1P", "1W"])
    expect(page.locator(".grids thead").first.locator("th")).to_have_text(
        ["saver \\ loader", "k2.15", "k3.9.2", "k3.16"]
    )
    page.get_by_role("link", name="1W").click()
    expect(rows(page).locator(".verdict")).to_have_text(["fail", "pass", "wrong"])


def test_a_declared_treatment_has_a_grid_of_its_own(page, tmp_path, result, write_results):
    folder = write_results(tmp_path, [result(f"{PAIR}/my-shim", "wrong"), result(f"{PAIR}/stock")])
    page.goto(folder.page.as_uri())
    expect(page.locator(".grids h2")).to_have_text(["stock", "my-shim"])
    expect(page.locator(".grids td a")).to_have_text(["1P", "1W"])


def test_a_gates_page_opens_on_its_models(page, tmp_path, result, write_results, hostile):
    cells = [
        result("mine/k2.15/h5/k3.16/stock", "fail", reason=hostile, unexpected=True),
        result("mine/k2.15/h5/k3.16/fix"),
        result("yours/k2.15/h5/k3.16/stock"),
    ]
    page.goto(write_results(tmp_path, cells, models=["mine", "yours"]).page.as_uri())
    expect(rows(page).locator(".verdict")).to_have_text(["fail (unexpected)", "pass"])
    expect(rows(page).first).to_contain_text("Run keras-matrix fix MODEL --for ENV -o COPY.")
    page.get_by_label("model", exact=True).select_option("yours")
    expect(rows(page).locator("th")).to_have_text(["yours"])
    rows(page).get_by_role("link", name="pass").click()
    expect(page.locator("#log")).to_have_text("the log of yours/k2.15/h5/k3.16/stock")


def test_filters_live_in_the_url(page, url):
    page.goto(f"{url}#view=cells")
    expect(rows(page)).to_have_count(3)
    page.get_by_label("loader").select_option("k2.15")
    expect(rows(page)).to_have_count(1)
    assert page.url.endswith("#view=cells&loader=k2.15")
    page.reload()
    expect(page.get_by_label("loader")).to_have_value("k2.15")
    expect(rows(page)).to_have_count(1)
    page.go_back()
    expect(rows(page)).to_have_count(3)
    page.get_by_label("Search").press_sequentially("disk is")
    expect(rows(page).locator("th")).to_have_text(["cnn"])


def test_a_cell_shows_its_evidence_as_text_and_a_command_to_copy(page, url):
    page.goto(f"{url}#cell={PAIR}/stock")
    expect(page.locator("#error")).to_contain_text("a.py:7 f\nValueError: </script><img src=x")
    expect(page.locator("#log")).to_contain_text("]]> &amp; \\| `` ` [link](page)")
    assert (page.locator("img").count(), page.title()) == (0, "keras-matrix: default")
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == f"keras-matrix cell {PAIR}/stock"
    page.locator("dialog").get_by_role("link", name="wrong").click()
    expect(page.locator("dialog dl")).to_contain_text("Largest difference from the saver0.500")
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(f"{url}#cell={PAIR}/fix")
    expect(page.locator("dialog")).to_be_hidden()


def test_a_mode_has_its_cause_remedy_and_versions(page, url):
    page.goto(f"{url}#view=modes")
    for text in (
        "The name changed.",
        "Rename it.",
        "Affectsk3.16 (Keras 3.16.0, TensorFlow 2.22.0)",
        "stock ink2.15",
    ):
        expect(page.locator(".mode")).to_contain_text(text)


def test_changes_and_infrastructure_errors_stand_apart(page, url):
    page.goto(f"{url}#view=changes")
    expect(rows(page).locator("th")).to_have_text(["regressed", "fixed", "fails differently", "new", "new"])
    expect(page.locator("#headline")).to_contain_text(
        "1 unexpected; 1 not judged because the infrastructure failed"
    )
    page.get_by_role("link", name="Infrastructure (1 error)").click()
    expect(rows(page).first).to_contain_text("the disk is full")


def test_20_000_cells_draw_one_page_at_a_time(page, tmp_path, result, write_results):
    names = product(range(67), range(5), range(20), ["stock", "shim", "fix"])
    cells = [result(f"r{r}/s{s}/h5/l{loader}/{treatment}") for r, s, loader, treatment in names]
    folder = write_results(tmp_path, cells)
    page.goto(f"{folder.page.as_uri()}#view=cells&page=67&cell={cells[-1].id}")
    expect(page.locator("#log")).to_have_text(f"the log of {cells[-1].id}")
    expect(page.locator(".pages").first).to_contain_text("Page 67 of 67, 6700 rows")
    assert page.locator("*").count() < 3000


def test_a_wrong_cell_names_its_first_layer_and_plots_them_all(page, url):
    page.goto(f"{url}#view=cells&cell={PAIR}/fix")
    expect(page.locator("dialog dl")).to_contain_text("First layer that differsgate")
    expect(page.locator("dialog dl")).to_contain_text("Not comparedthe layers a")
    agrees, differs = (page.locator(f"#layers .{kind}") for kind in ("agrees", "differs"))
    expect(differs).to_have_attribute("title", "inner/gate: off by 0.500")
    assert differs.bounding_box()["height"] > 10 * agrees.bounding_box()["height"] > 0
